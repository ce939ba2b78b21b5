"""Where a process saves its profile."""

import os
import re

# Lines of "pid:path". Children inherit it, and so learn which files are their ancestors'.
CLAIMS_VARIABLE = "OPPROF_OUTPUT_CLAIMS"

RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


class Output:
    """The `output` flag, pinned to the folder that was current when it took effect."""

    def __init__(self, pattern: str) -> None:
        from opprof.profile import check_output_path

        self.pattern = pattern
        self._folder = os.getcwd()
        check_output_path(self.path())
        others = [claim for claim in _claims() if not claim.startswith(f"{os.getpid()}:")]
        os.environ[CLAIMS_VARIABLE] = "\n".join([*others, f"{os.getpid()}:{self.path()}"])

    def path(self) -> str:
        """With `%p` and `%r` filled in. Where that is an ancestor's file, the process id is added."""
        pid = str(os.getpid())
        fields = {"%p": pid, "%r": _rank(), "%%": "%"}
        name = re.sub("%[pr%]", lambda field: fields[field[0]], os.path.expanduser(self.pattern))
        path = os.path.join(self._folder, name)
        for claim in _claims():
            owner, _, claimed = claim.partition(":")
            if owner != pid and os.path.realpath(claimed) == os.path.realpath(path):
                stem, extension = os.path.splitext(path)
                return f"{stem}.{pid}{extension}"
        return path


def _claims() -> list[str]:
    return os.environ.get(CLAIMS_VARIABLE, "").splitlines()


def _rank() -> str:
    ranks = (os.environ.get(variable, "") for variable in RANK_VARIABLES)
    return next((rank for rank in ranks if rank.isdigit()), "0")
