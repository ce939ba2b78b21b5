"""What the program's process and the trials' process send each other. Code travels as source text."""

from dataclasses import dataclass, field

from opprof.model.rewrite import Changes
from opprof.trials.capture import Values

# The name to which an expression's value, or what is returned, is assigned.
RESULT = "result_"
OUT_OF_TIME = "the time for trials ran out"


@dataclass
class Settings:
    pool_threads: dict[str, int] = field(default_factory=dict)
    torch_threads: int | None = None
    has_grad: bool = True
    default_dtype: str | None = None
    autocast_dtype: str | None = None


@dataclass(frozen=True)
class Unit:
    """Code to time, and its replacement."""

    original: str
    rewrite: str


@dataclass(frozen=True)
class Candidate:
    # The whole lines first, then ever smaller parts of them. The first that can be run is timed.
    units: tuple[Unit, ...]
    changes: Changes
    imports: str = ""
    once: str = ""
    after: str = ""
    iterables: tuple[str, ...] = ()  # Those of the `for` loops that `once` is put before.
    # For a variable of which the program reads only parts, as `order[:10]`: its name, and those expressions.
    parts_read: tuple[tuple[str, str], ...] = ()
    written: tuple[str, ...] = ()  # The kept values whose elements the lines may write.
    only_overwrites: bool = False  # They do not read those.
    setup: str | None = None  # For an experiment, in place of kept values.

    @property
    def all_code(self) -> str:
        sides = [text for unit in self.units for text in (unit.original, unit.rewrite)]
        return "\n".join([*sides, self.once, self.after, *self.iterables, *dict(self.parts_read).values()])


@dataclass(frozen=True)
class Job:
    """One finding's candidates. The bytes of the values' spans follow it."""

    candidates: tuple[Candidate, ...]
    values: Values
    settings: Settings
    modules: tuple[str, ...]  # Those that it needs and that the program has loaded, so at no cost.
    calls: float
    fresh_pages: bool  # Whether the program's run may have paid for page faults.
    seconds: float  # To aim for.
    most_seconds: float
    most_bytes: int


@dataclass(frozen=True)
class Times:
    """Of one run, as medians of interleaved rounds."""

    original_ns: float
    rewrite_ns: float
    original_faults: float
    won_share: float  # Of the rounds.
    rounds: int


@dataclass(frozen=True)
class Measured:
    unit: int
    max_error: float | None
    warm: Times  # With an allocator that keeps its pages.
    fresh: Times | None  # With one that hands them back.
    import_ns: float
    once_ns: float
    trips: float | None  # How many runs share one `once`, if that is known.


@dataclass(frozen=True)
class Failed:
    reason: str  # A clause.
    is_refuted: bool = False  # It ran, and was wrong or slower.
    is_broken: bool = False  # It raised, so its code must not be shown.
