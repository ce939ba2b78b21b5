"""The `models` section: what one process's PyTorch models did as a whole."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from opprof.model.file.checks import MAX_NUMBER, Range
from opprof.model.frozen import FrozenDict
from opprof.model.limits import Count
from opprof.model.record import Frame

# Labels of a record: the class of its innermost layer, and its part in generating text.
MODULE, STAGE = "module", "stage"

Signed = Annotated[int, Range(least=-MAX_NUMBER)]


class Step(NamedTuple):
    """One training step, or in a long run `count` neighbours. `data_ns` is the part spent in a loader."""

    count: Count  # type: ignore[assignment]  # It hides `tuple.count`.
    wall_ns: float
    data_ns: float


@dataclass(frozen=True)
class Generation:
    """A pass is timed up to the next. So the last has no time, and `decode_ns` is that of `timed_tokens`."""

    models: tuple[str, ...] = ()
    prompts: int = 0
    prompt_tokens: int = 0
    prefill_ns: float = 0
    decoded_tokens: int = 0
    timed_tokens: int = 0
    decode_ns: float = 0
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def prefill_tokens_per_second(self) -> float | None:
        return self.prompt_tokens * 1e9 / self.prefill_ns if self.prefill_ns else None

    @property
    def decode_tokens_per_second(self) -> float | None:
        return self.timed_tokens * 1e9 / self.decode_ns if self.decode_ns else None


@dataclass(frozen=True)
class Loader:
    """What one line took from `DataLoader`s. `loop_ns` runs from its first batch to its last."""

    batches: int
    wait_ns: float
    longest_wait_ns: float
    loop_ns: float
    has_workers: bool = False
    stack: tuple[Frame, ...] = ()
    library_frame: Frame | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class Graph:
    """The autograd nodes that a model made. Outside training, the stack is that of the model's caller."""

    model: str
    is_training: bool
    nodes: int
    stack: tuple[Frame, ...] = ()
    library_frame: Frame | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class Argument:
    """A tensor if it has a `shape`. With no field at all it is `None`."""

    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None
    dtype: str | None = None
    is_on_host: bool | None = None
    has_gradient: bool | None = None
    integers: tuple[Signed, ...] | None = None
    integer: Signed | None = None
    number: float | None = None
    switch: bool | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class Specimen:
    """One line's calls of an op with arguments of these shapes."""

    op: str
    calls: int
    arguments: tuple[Argument, ...]
    stack: tuple[Frame, ...] = ()
    library_frame: Frame | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class ModelRun:
    thread: int | None = None  # The one that started the profiler, which stands for its process.
    steps: tuple[Step, ...] = ()
    generation: Generation | None = None
    loaders: tuple[Loader, ...] = ()
    graphs: tuple[Graph, ...] = ()
    specimens: tuple[Specimen, ...] = ()
    emulated_dtypes: tuple[str, ...] = ()  # Those in use for which the CPU has no arithmetic.
    extra: FrozenDict = field(default_factory=FrozenDict)
