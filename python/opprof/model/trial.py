"""The section `trials`: what came of trying each finding's fixes."""

from dataclasses import dataclass, field
from typing import Annotated

from opprof.model.file.checks import Range
from opprof.model.finding import Edit
from opprof.model.frozen import FrozenDict

WON, LOST, BROKEN, UNTRIED = "won", "lost", "broken", "untried"


@dataclass(frozen=True)
class Trial:
    """`kind`, `op` and `source` name the finding. docs/reference/file-format.md describes the rest."""

    kind: str
    op: str
    outcome: str
    source: str | None = None
    reason: str | None = None

    library_source: str | None = None
    evidence: str = ""
    advice: str = ""
    code: str | None = None
    edits: tuple[Edit, ...] = ()
    # The lines that were run. An experiment ran none.
    first_line: int | None = None
    last_line: int | None = None
    # The program's time there. A part of the profile, or a sum of several, saves in proportion.
    program_ns: float = 0
    saving_ns: float = 0
    original_ns: float = 0
    rewrite_ns: float = 0
    once_ns: float = 0
    changes: str = "rounding"
    max_error: Annotated[float, Range(tiny=0)] | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.kind, self.op, self.source
