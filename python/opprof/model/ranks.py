"""How a job's time is spread over its ranks. `None` always means unknown."""

from dataclasses import dataclass
from typing import Literal

from opprof.model.processes import Absence

Evidence = Literal["compute", "collectives", "tasks", "wall"]


@dataclass(frozen=True)
class Rank:
    """Sums over the rank's `runs`. `rank` is a number, or a text for what is no rank, such as `"main"`."""

    rank: int | str
    host: str | None
    worker: str | None
    runs: int
    calls: float
    compute_ns: float
    collective_ns: float | None  # None if no collective was recorded in any rank.
    task_ns: float | None
    wall_ns: float | None


@dataclass(frozen=True)
class Spread:
    """Over the numbered ranks, for one run."""

    min_ns: float
    median_ns: float
    max_ns: float


@dataclass(frozen=True)
class OpExcess:
    name: str
    source: str | None
    excess_ns: float  # Over the mean of the other ranks, for one run.


@dataclass(frozen=True)
class Straggler:
    """`own_ns` and the others' median are of the figure that `evidence` names, for one run."""

    rank: int
    evidence: Evidence
    own_ns: float
    others_ns: float
    ops: tuple[OpExcess, ...] = ()


@dataclass(frozen=True)
class Ranks:
    ranks: tuple[Rank, ...]
    compute: Spread | None
    collectives: Spread | None
    straggler: Straggler | None
    missing: tuple[Absence, ...]
    runs: int
    notes: tuple[str, ...]
