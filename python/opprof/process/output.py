"""Where a process saves its profile."""

import os
import re
import zlib

from opprof.errors import ProfileFileError
from opprof.process.identity import LAUNCHERS, JobRank, identity
from opprof.system.files import TRACE_EXTENSION

# Words of "pid:checksum of a path". Children inherit it, and so learn which files are their ancestors'.
CLAIMS_VARIABLE = "OPPROF_OUTPUT_CLAIMS"
# A variable that grew without end would keep the program from starting others.
MOST_CLAIMS = 256

RANK_VARIABLES = tuple(LAUNCHERS)

_FIELD = re.compile("%[pr%]")


class Output:
    """The `output` flag, pinned to the folder that was current when it took effect."""

    def __init__(self, pattern: str, current_folder: str | None = None) -> None:
        from opprof.profile import check_output_path

        self.pattern = pattern
        self._folder = current_folder or os.getcwd()
        self._claim = ""
        self.is_folder = pattern.endswith(os.sep) or os.path.isdir(self._filled(os.getpid()))
        if self.is_folder:
            _make_folder(self._filled(os.getpid()))
        check_output_path(self.path())
        self._claim = f"{os.getpid()}:{_checksum(self.path())}"
        self.claim()

    def for_worker(self) -> "Output":
        """In a worker that was handed its parent's. A fork server's variables may be older than that."""
        self.claim()
        return Output(self.pattern, self._folder)

    def claim(self) -> None:
        """Keeps children from saving to this file. Of a process's claims, only the latest are kept."""
        claims = [claim for claim in _claims() if claim != self._claim] + [self._claim]
        forgotten = [claim for claim in claims if claim.startswith(f"{os.getpid()}:")][:-MOST_CLAIMS]
        os.environ[CLAIMS_VARIABLE] = " ".join(claim for claim in claims if claim not in forgotten)

    def path(self, pid: int | None = None) -> str:
        """With `%p` and `%r` filled in. Where that is another process's file, the rank or the id is added."""
        path = self._filled(pid or os.getpid())
        place = identity.job_rank()
        if self.is_folder:
            path = os.path.join(path, f"rank{place.rank}.json" if identity.is_one_of_many() else "main.json")
        elif (
            place.has_peers and not self.has_field("%p", "%r") and place.rank != _keeper(self.pattern, place)
        ):
            path = with_suffix(path, f"rank{place.rank}")
        checksum = _checksum(path)
        # A forked child knows its parent's claim even if the program has cleared the variables.
        for claim in (self._claim, *_claims()):
            owner, _, claimed = claim.partition(":")
            if owner != str(os.getpid()) and claimed == checksum:
                return with_suffix(path, str(os.getpid()))
        return path

    def has_field(self, *fields: str) -> bool:
        return any(field in fields for field in _FIELD.findall(self.pattern))

    def _filled(self, pid: int) -> str:
        fields = {"%p": str(pid), "%r": str(identity.job_rank().rank or 0), "%%": "%"}
        name = _FIELD.sub(lambda field: fields[field[0]], os.path.expanduser(self.pattern))
        return os.path.join(self._folder, name)


def output_of(pattern: object) -> Output | None:
    return Output(pattern) if isinstance(pattern, str) else None


def _keeper(pattern: str, place: JobRank) -> int:
    """The one rank that keeps a name which all may have been given. The program may have numbered it."""
    last = int((re.findall("[0-9]{1,9}", pattern) or [0])[-1])
    return last if last < (place.world_size or 0) else 0


def with_suffix(path: str, suffix: str) -> str:
    stem, extension = os.path.splitext(path)
    if path.lower().endswith(TRACE_EXTENSION):
        stem, extension = path[: -len(TRACE_EXTENSION)], path[-len(TRACE_EXTENSION) :]
    return f"{stem}.{suffix}{extension}"


def _make_folder(path: str) -> None:
    try:
        os.makedirs(path, exist_ok=True)
    except OSError as error:
        raise ProfileFileError(f"cannot make the folder {path}: {error.strerror}.") from None


def _claims() -> list[str]:
    return os.environ.get(CLAIMS_VARIABLE, "").split()


def _checksum(path: str) -> str:
    return f"{zlib.crc32(os.fsencode(os.path.realpath(path))):x}"
