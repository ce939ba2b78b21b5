"""A `Finding`: a change that should save time."""

from dataclasses import dataclass, field
from typing import NamedTuple

from opprof.model import units
from opprof.model.rewrite import Experiment, Rewrite


class Edit(NamedTuple):
    """`text`, with its indentation, takes the place of `count` lines from `line` on. A count of 0 inserts."""

    line: int
    count: int  # type: ignore[assignment]  # It hides `tuple.count`.
    text: str


@dataclass(frozen=True)
class Finding:
    """docs/reference/findings.md describes the attributes and each kind."""

    kind: str
    op: str
    source: str | None
    saving_ns: float
    evidence: str
    advice: str
    library_source: str | None = None
    measured: bool = False
    code: str | None = None
    max_error: float | None = None
    edits: tuple[Edit, ...] = ()  # `code`, as changes to the file of `source`.
    untried: str | None = None  # Why `try_fixes` left this an estimate, as a sentence.
    # What `try_fixes` tries: the experiment if there is one, or else the rewrites.
    rewrites: tuple[Rewrite, ...] = field(default=(), repr=False, compare=False)
    experiment: Experiment | None = field(default=None, repr=False, compare=False)
    needs_trial: bool = field(default=False, repr=False, compare=False)  # Too unsure to show as an estimate.

    @property
    def message(self) -> str:
        return " ".join(filter(None, (self.evidence, self.advice, self.untried)))

    def pasted_into(self, source_text: str) -> str:
        """The text of the file of `source`, with `edits` made."""
        lines = source_text.replace("\r\n", "\n").split("\n")
        for edit in reversed(sorted(self.edits, key=lambda edit: edit[:2])):  # noqa: C413
            lines[edit.line - 1 : edit.line - 1 + edit.count] = edit.text.split("\n")
        return "\n".join(lines)

    @property
    def summary(self) -> str:
        """All but the code, on one line."""
        saving = units.duration(self.saving_ns)
        saving = f"{saving} to save, measured" if self.measured else f"about {saving} to save"
        inside = f" (in {self.library_source})" if self.library_source else ""
        return f"{self.source or self.op}{inside}: {self.kind}, {saving}. {self.message}"

    def __str__(self) -> str:
        return f"{self.summary}\n{self.code}" if self.code else self.summary
