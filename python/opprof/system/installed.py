"""Where the compiled parts of the package lie."""

import os

from opprof.errors import OpprofError

GGML_PRELOAD = "libopprof_ggml_preload.so"


def installed(name: str) -> str:
    # An editable install keeps them apart from the sources, beside the extension.
    from opprof import _native

    path = os.path.join(os.path.dirname(os.path.abspath(_native.__file__)), name)
    if not os.path.exists(path):
        raise OpprofError(f"{path} is missing. Install opprof again.")
    return path
