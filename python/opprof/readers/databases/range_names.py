"""PyTorch's emit_nvtx marks each op as a range, such as `aten::mm, op_id = 7, sizes = [[4, 8], [8, 2]]`."""

import contextlib
import json
import re
from functools import lru_cache

from opprof.readers.traces.calls import Call, describe

_DETAILS = re.compile(r", (?:seq|op_id|stashed seq) = \d")
_SIZES = re.compile(r", sizes = (\[[\[\]\d, ]{0,4000}\])")
# record_function's ranges get the same details.
_OP = re.compile(r"\w+::|[A-Z]\w*Backward\d*$")


def op_or_scope(text: str) -> Call | str:
    details = _DETAILS.search(text)
    if details is None:
        return text
    name, sizes = text[: details.start()], _SIZES.search(text)
    return _call(name, sizes[1] if sizes else "[]") if _OP.match(name) else name


@lru_cache(maxsize=1 << 14)
def _call(name: str, sizes: str) -> Call:
    """The range gives no types, so the op gets its shape and no bytes or operations."""
    types = []
    with contextlib.suppress(ValueError, RecursionError):
        types = ["float" if size else "Scalar" for size in json.loads(sizes)]
    call = describe(name, sizes.encode() if types else b"", json.dumps(types).encode(), b"", b"")
    return Call(name, call.library, call.nesting, shape=call.shape, shape_kind=call.shape_kind)
