"""The report's columns. Each is one entry of `COLUMNS`, from which every format and sort key follows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter
from typing import Any, Literal

from opprof.errors import UsageError
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.op import Op
from opprof.model.roofline import Roofline
from opprof.system.messages import how_to_record

# It goes before a figure that is known for only some of a row's calls.
PARTIAL = "~"

# A terminal keeps columns in order of priority: ALWAYS at any width, and those before SPARE by cutting text.
ALWAYS, SPARE = 0, 10

NO_LIMITS = (
    "this profile does not carry its machine's limits, and is never judged by another machine's. "
    "A profile that opprof records on one machine has them."
)
_NO_PEEK = f"this profile has none. {how_to_record('record_peek')}"
_MODELLED = "modelled work over measured time"


@dataclass(frozen=True)
class Column:
    title: str
    attribute: str  # Of `Op`.
    to_text: Callable[[Any], str]
    priority: int
    meaning: str = ""  # For the legend, after "TITLE is".
    brief_meaning: str = ""  # The same in a few words, for the brief table.
    shown: Literal["always", "in brief", "in detail"] = "always"
    in_rows: Literal["always", "as sort key", "never"] = "always"  # Whether `rows()` and CSV have it.
    exists: Callable[[Contents], bool] = lambda _: True
    why_missing: str = ""
    adds_to: Callable[[Op], bool] = bool  # It is left out unless it tells something new of one of the rows.
    goes_with: str = ""  # When that column was asked for, this one is shown and kept first.
    signs: Callable[[Op], str] | None = None  # By default, PARTIAL if the attribute is in `Op.partial`.
    shares: Callable[[list[float]], Iterable[float]] | None = None  # The times to show as parts of the total.

    @property
    def needs_limits(self) -> bool:
        return self.exists is _has_limits

    def signs_of(self, op: Op) -> str:
        return self.signs(op) if self.signs else PARTIAL * (self.attribute in op.partial)

    def cells(self, ops: Sequence[Op], total_ns: float) -> list[str]:
        values = list(map(attrgetter(self.attribute), ops))
        if self.shares is not None:
            values = [time_ns / total_ns if total_ns else None for time_ns in self.shares(values)]
        return [
            units.UNKNOWN if value is None else self.signs_of(op) + self.to_text(value)
            for op, value in zip(ops, values, strict=True)
        ]


def _has_limits(contents: Contents) -> bool:
    return contents.limits is not None


def _rate_text(rate: tuple[str, float]) -> str:
    attribute, value = rate
    return units.op_rate(value) if attribute == "flops_per_second" else units.byte_rate(value)


def _headroom_signs(op: Op) -> str:
    roofline = op.judged_roofline
    return "" if roofline is None else PARTIAL * roofline.is_partial


def _limit_text(roofline: Roofline) -> str:
    share = "<1" if roofline.share < 0.005 else f"{roofline.share * 100:.0f}"
    return f"{roofline.limit_name} {share:>3}%"


# In the order of display. The names and order of those that `rows()` always has are Jittor's.
NAME, FILE_NAME, *FIGURES = COLUMNS = (
    Column("Name", "name", str, ALWAYS),
    Column("FileName", "source", str, 1),
    Column("Count", "calls", units.count, 3),
    Column("TotalTime", "total_ns", units.duration, ALWAYS),
    Column("%", "share_ns", units.percent, ALWAYS, in_rows="never", shares=list),
    Column("Cum%", "share_ns", units.percent, 11, shown="in detail", in_rows="never", shares=accumulate),
    Column(
        "SelfTime",
        "self_ns",
        units.duration,
        13,
        in_rows="never",
        adds_to=lambda op: 2 * op.share_ns < op.total_ns,
    ),
    Column(
        *("Host", "host_ns", units.duration, 4),
        meaning="the host's time in launching a device's op, or in waiting for it",
        brief_meaning="launching or waiting",
        in_rows="never",
        exists=lambda contents: any(record.counters.get("host_ns") for record in contents.records),
    ),
    Column("AvgTime", "avg_ns", units.duration, 14),
    Column("MinTime", "min_ns", units.duration, 15, shown="in detail"),
    Column("MaxTime", "max_ns", units.duration, 15, shown="in detail"),
    Column("Input", "bytes_in_per_second", units.byte_rate, 16, _MODELLED, "modelled", "in detail"),
    Column("Output", "bytes_out_per_second", units.byte_rate, 16, _MODELLED, "modelled", "in detail"),
    Column(
        "InOut", "bytes_per_second", units.byte_rate, 2, _MODELLED, "modelled", "in detail", goes_with="Peek"
    ),
    Column("Compute", "flops_per_second", units.op_rate, 13, _MODELLED, "modelled", "in detail"),
    Column(
        *("Rate", "main_rate", _rate_text, 2, _MODELLED, "modelled", "in brief"),
        in_rows="never",
        exists=lambda contents: not contents.has_peek,
        signs=lambda op: PARTIAL * (op.main_rate is not None and op.main_rate[0] in op.partial),
    ),
    Column(
        *("Peek", "peek_bytes_per_second", units.byte_rate, ALWAYS),
        meaning="the rate at which memcpy moves the same traffic",
        brief_meaning="memcpy's rate",
        exists=attrgetter("has_peek"),
        why_missing=_NO_PEEK,
    ),
    Column(
        *("Headroom", "headroom_ns", units.duration, 5),
        meaning="the time that running at the machine's limit would save",
        brief_meaning="the time above the machine's limit",
        in_rows="as sort key",
        exists=_has_limits,
        why_missing=NO_LIMITS,
        signs=_headroom_signs,
    ),
    Column(
        *("Limit", "judged_roofline", _limit_text, 12),
        meaning="what bounds the op, and the share of it that the op reaches",
        brief_meaning="the bound and the share of it reached",
        in_rows="never",
        exists=_has_limits,
        goes_with="Headroom",
    ),
)
SORT_COLUMNS = {column.title: column for column in COLUMNS if column.in_rows != "never"}


def title_named(sort_key: object, titles: Sequence[str], table: str) -> str:
    """The title that `sort_key` is, in any letter case."""
    for title in titles:
        if isinstance(sort_key, str) and title.lower() == sort_key.lower():
            return title
    raise UsageError(f"cannot sort the {table} report by {sort_key!r}; give one of {', '.join(titles)}.")


def sorted_ops(ops: Iterable[Op], title: str) -> list[Op]:
    """Largest first and unknown last. Ties keep their order."""
    value_of = _file_and_line if title == FILE_NAME.title else attrgetter(SORT_COLUMNS[title].attribute)
    return sorted(ops, key=lambda op: () if (value := value_of(op)) is None else (value,), reverse=True)


def _file_and_line(op: Op) -> tuple[str, int, str] | None:
    # Of two line numbers, the one with more digits is the larger.
    file, _, line = (op.source or "").rpartition(":")
    return None if op.source is None else (file, len(line), line)
