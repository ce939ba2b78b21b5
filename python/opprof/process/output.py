"""Where a process saves its profile. The rules are in csrc/settings/output_path.h."""

import os
from typing import TYPE_CHECKING

from opprof.process.identity import identity
from opprof.system.files import make_folder

if TYPE_CHECKING:
    from opprof import _native

# Children inherit it, and so learn which files are their ancestors'.
CLAIMS_VARIABLE = b"OPPROF_OUTPUT_CLAIMS"


class Output:
    """The `output` flag, pinned to the folder that was current when it took effect."""

    def __init__(self, pattern: str, current_folder: bytes | None = None) -> None:
        from opprof import _native
        from opprof.profile import check_output_path

        self.pattern = pattern
        self._folder = current_folder or os.getcwdb()
        self._claim = b""
        if self._rules().is_folder():
            make_folder(os.fsdecode(self._rules().filled()))
        self._claimed_path = self.path()
        check_output_path(self._claimed_path)
        self._claim = _native.with_claim(b"", os.fsencode(self._claimed_path))
        self.claim()

    def for_worker(self) -> "Output":
        """In a worker that was handed its parent's. A fork server's variables may be older than that."""
        os.environb[CLAIMS_VARIABLE] = self._claims()
        return Output(self.pattern, self._folder)

    def claim(self) -> None:
        """Keeps children from saving to this file."""
        from opprof import _native

        claims = os.environb.get(CLAIMS_VARIABLE, b"")
        os.environb[CLAIMS_VARIABLE] = _native.with_claim(claims, os.fsencode(self._claimed_path))

    def path(self, pid: int | None = None) -> str:
        """With `%p` and `%r` filled in. Where that is another process's file, the rank or the id is added."""
        return os.fsdecode(self._rules(pid).path(self._claims()))

    def path_of_child(self, pid: int) -> str:
        from opprof import _native

        path = os.fsencode(self.path(pid))
        return os.fsdecode(path if self.names_the_pid() else _native.with_suffix(path, str(pid)))

    def names_the_pid(self) -> bool:
        return self._rules().has_field("p")

    def _claims(self) -> bytes:
        """A forked child knows its parent's claim even if the program has cleared the variables."""
        return b" ".join([self._claim, os.environb.get(CLAIMS_VARIABLE, b"")])

    def _rules(self, pid: int | None = None) -> "_native.Output":
        from opprof import _native

        process = pid or os.getpid(), *identity.job_rank(), identity.is_one_of_many()
        return _native.Output(os.fsencode(self.pattern), self._folder, *process)


def output_of(pattern: object) -> Output | None:
    return Output(pattern) if isinstance(pattern, str) else None
