"""A record: what was measured for one op at one line and size. `None` always means unknown."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple

from opprof._native import untrack_tuples
from opprof.model.file.checks import MAX_NUMBER, Range
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.histogram import Histogram

HOST_DEVICE = "cpu"


def _known_line(line: int) -> int | None:
    # CPython gives -1 for an instruction that has no line.
    return None if line < 0 else line


class Frame(NamedTuple):
    """One level of a call stack."""

    file: str
    line: Annotated[int, Range(least=-1), _known_line] | None = None
    function: str | None = None
    package_path: str | None = None  # In an installed package or the standard library: `sklearn/base.py`.
    text: str | None = None  # The line's source text, for the user's lines.
    extra: FrozenDict = EMPTY

    @property
    def source(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    @property
    def package_source(self) -> str:
        """As `source`, but a file in a package is named from that package on."""
        file = self.package_path or self.file
        return file if self.line is None else f"{file}:{self.line}"


class Record(NamedTuple):
    """The fields are the file's keys, which docs/reference/file-format.md describes.

    It is a tuple because a profile holds tens of thousands, and a frozen dataclass is slow to build.
    """

    name: str
    calls: float  # A fraction only in a profile that is an average over steps.
    total_ns: float

    category: str | None = None
    dtypes: tuple[str, ...] | None = None
    layout: str | None = None
    device: str | None = None
    stack: tuple[Frame, ...] = ()
    scope: tuple[str, ...] = ()
    thread: int | None = None
    size_class: int | None = None
    shape: tuple[int, ...] | None = None
    shape_kind: str | None = None
    relay: bool = False
    once: str | None = None
    labels: FrozenDict = EMPTY

    runs: float | None = None
    warm_calls: float | None = None
    self_ns: float | None = None
    program_ns: float | None = None
    first_ns: float | None = None
    first_at_ns: float | None = None
    min_ns: float | None = None
    max_ns: float | None = None
    run_sum_ns: float | None = None
    run_sum_squares: Annotated[float, Range(most=MAX_NUMBER**2)] | None = None
    histogram: Histogram | None = None
    bytes_in: float | None = None
    bytes_out: float | None = None
    flops: float | None = None
    counters: Mapping[str, float] = EMPTY

    library: str | None = None
    library_frame: Frame | None = None  # The line in an installed package that made the call.

    extra: FrozenDict = EMPTY  # Keys that this version does not know, kept for the next save.

    @property
    def share_ns(self) -> float:
        """The time that counts in percentages and totals: self time, or total time if that is unknown."""
        return self.total_ns if self.self_ns is None else self.self_ns

    @property
    def source(self) -> str | None:
        return self.stack[0].source if self.stack else None

    @property
    def library_source(self) -> str | None:
        return None if self.library_frame is None else self.library_frame.package_source


def records_from(fields: Iterable[tuple[Any, ...]]) -> tuple[Record, ...]:
    """Builds many at once. The garbage collector's passes over them would take as long as reading them."""
    records: tuple[Record, ...] = tuple(map(partial(tuple.__new__, Record), fields))
    untrack_tuples(records)
    return records


def shape_text(shape: tuple[int, ...], kind: str | None) -> str:
    """A shape as NumPy prints it, or the sizes of a matmul, attention or a convolution by name."""
    if kind == "mnk" and len(shape) in (3, 4):
        names = ("batch", "m", "n", "k")[-len(shape) :]
        return " ".join(f"{name}={size}" for name, size in zip(names, shape, strict=True))
    if kind == "attention" and len(shape) == 5:
        return "batch={} heads={} q={} kv={} d={}".format(*shape)
    if kind == "conv" and len(shape) in (7, 10, 13):
        rank = (len(shape) + 2) // 3
        images, weight, strides = shape[:rank], shape[rank : 2 * rank], shape[2 * rank :]
        text = "in={} weight={}".format(*("×".join(map(str, sizes)) for sizes in (images, weight)))
        return text if set(strides) == {1} else f"{text} stride={'×'.join(map(str, strides))}"
    return str(shape)
