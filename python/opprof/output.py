"""Where a process saves its profile."""

import os
import re
import zlib

# Words of "pid:checksum of a path". Children inherit it, and so learn which files are their ancestors'.
CLAIMS_VARIABLE = "OPPROF_OUTPUT_CLAIMS"
# A variable that grew without end would keep the program from starting others.
MOST_CLAIMS = 256

RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


class Output:
    """The `output` flag, pinned to the folder that was current when it took effect."""

    def __init__(self, pattern: str) -> None:
        from opprof.profile import check_output_path

        self.pattern = pattern
        self._folder = os.getcwd()
        self._claim = ""
        check_output_path(self.path())
        self._claim = f"{os.getpid()}:{_checksum(self.path())}"
        self.claim()

    def claim(self) -> None:
        """Keeps children from saving to this file. Of a process's claims, only the latest are kept."""
        claims = [claim for claim in _claims() if claim != self._claim] + [self._claim]
        forgotten = [claim for claim in claims if claim.startswith(f"{os.getpid()}:")][:-MOST_CLAIMS]
        os.environ[CLAIMS_VARIABLE] = " ".join(claim for claim in claims if claim not in forgotten)

    def path(self) -> str:
        """With `%p` and `%r` filled in. Where that is an ancestor's file, the process id is added."""
        pid = str(os.getpid())
        fields = {"%p": pid, "%r": _rank(), "%%": "%"}
        name = re.sub("%[pr%]", lambda field: fields[field[0]], os.path.expanduser(self.pattern))
        path = os.path.join(self._folder, name)
        checksum = _checksum(path)
        # A forked child knows its parent's claim even if the program has cleared the variables.
        for claim in (self._claim, *_claims()):
            owner, _, claimed = claim.partition(":")
            if owner != pid and claimed == checksum:
                stem, extension = os.path.splitext(path)
                return f"{stem}.{pid}{extension}"
        return path


def _claims() -> list[str]:
    return os.environ.get(CLAIMS_VARIABLE, "").split()


def _checksum(path: str) -> str:
    return f"{zlib.crc32(os.fsencode(os.path.realpath(path))):x}"


def _rank() -> str:
    ranks = (os.environ.get(variable, "") for variable in RANK_VARIABLES)
    return next((rank for rank in ranks if rank.isdigit()), "0")
