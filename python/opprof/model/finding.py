"""A `Finding`: a change that should save time."""

from dataclasses import dataclass

from opprof.model import units


@dataclass(frozen=True)
class Finding:
    """docs/findings.md describes the attributes and each kind."""

    kind: str
    op: str
    source: str | None
    saving_ns: float
    evidence: str
    advice: str
    library_source: str | None = None

    @property
    def message(self) -> str:
        return f"{self.evidence} {self.advice}"

    def __str__(self) -> str:
        saving = units.duration(self.saving_ns)
        inside = f" (in {self.library_source})" if self.library_source else ""
        return f"{self.source or self.op}{inside}: {self.kind}, about {saving} to save. {self.message}"
