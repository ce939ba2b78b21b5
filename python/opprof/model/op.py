"""An `Op`: one row of the report, summed from records. `None` always means unknown."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from opprof.model import histogram
from opprof.model.frozen import FrozenDict
from opprof.model.record import Frame, Record, shape_text
from opprof.model.roofline import Roofline

SHAPES_KEPT = 10

_ARITHMETIC_CATEGORIES = ("gemm", "convolution", "attention", "linalg", "fft")
# From this many operations for each byte on, any op is better told by its arithmetic than by its traffic.
_HIGH_INTENSITY = 4

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class ShapeShare:
    shape: tuple[int, ...]
    kind: str | None
    count: float
    time_ns: float
    share: float | None

    def __str__(self) -> str:
        return shape_text(self.shape, self.kind)


@dataclass(frozen=True)
class StackShare:
    frames: tuple[Frame, ...]
    count: float
    time_ns: float
    share: float | None


class Op(NamedTuple):
    """docs/reference/profile.md describes each attribute. What no column needs is worked out on demand."""

    name: str
    dtypes: tuple[str, ...] | None
    layout: str | None
    device: str | None
    category: str | None
    relay: bool
    source: str | None
    calls: float
    total_ns: float
    self_ns: float | None
    share_ns: float
    avg_ns: float | None
    min_ns: float | None
    max_ns: float | None
    bytes_in: float | None
    bytes_out: float | None
    flops: float | None
    bytes_in_per_second: float | None
    bytes_out_per_second: float | None
    bytes_per_second: float | None
    flops_per_second: float | None
    peek_bytes_per_second: float | None
    partial: frozenset[str]
    is_group: bool
    records: tuple[Record, ...]
    evaluate_roofline: Callable[[Sequence[Record]], Roofline | None] | None = None

    def __repr__(self) -> str:
        shown = ("name", "dtypes", "layout", "device", "source", "calls", "total_ns")
        return f"Op({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    @property
    def library(self) -> str | None:
        libraries = {record.library for record in self.records}
        return libraries.pop() if len(libraries) == 1 else None

    @property
    def library_source(self) -> str | None:
        """The line in an installed package through which `source` spent most of its time in the op."""
        if not any(record.library_frame for record in self.records):
            return None
        parts = self.split(lambda record: (record.library_source,) if record.source == self.source else None)
        return parts[0][0][0] if parts else None

    @property
    def runs(self) -> float | None:
        return sum_if_known([record.runs for record in self.records])

    @property
    def warm_calls(self) -> float | None:
        return sum_if_known([record.warm_calls for record in self.records])

    @property
    def program_ns(self) -> float | None:
        return sum_if_known([record.program_ns for record in self.records])

    @property
    def first_ns(self) -> float | None:
        called = [record for record in self.records if record.calls]
        if not called or (len(called) > 1 and any(record.first_at_ns is None for record in called)):
            return None
        earliest = min(called, key=lambda record: record.first_at_ns or 0)
        return earliest.first_ns if runs_describe((earliest,), self.is_group) else None

    @property
    def once(self) -> tuple[str, ...]:
        """Why some calls ran once although extra runs were asked for."""
        return tuple(dict.fromkeys(record.once for record in self.records if record.once))

    @property
    def counters(self) -> FrozenDict:
        totals: dict[str, float] = {}
        for record in self.records:
            for name, value in record.counters.items():
                # These only list the operands, for the findings.
                if not name.startswith("operands "):
                    totals[name] = totals.get(name, 0) + value
        return FrozenDict(totals)

    @property
    def host_ns(self) -> float | None:
        """The host's time in launching the calls that ran on another device, or in waiting for them."""
        return self.counters.get("host_ns")

    @property
    def compile_ns(self) -> float | None:
        return self.counters.get("compile_ns")

    @property
    def main_rate(self) -> tuple[str, float] | None:
        """The rate that suits the op, and its attribute: operations for a matmul, bytes for an add."""
        flops, traffic = self.flops_per_second, self.bytes_per_second
        if flops and (self.category in _ARITHMETIC_CATEGORIES or flops >= _HIGH_INTENSITY * (traffic or 0)):
            return "flops_per_second", flops
        return ("bytes_per_second", traffic) if traffic else None

    @property
    def roofline(self) -> Roofline | None:
        return None if self.evaluate_roofline is None else self.evaluate_roofline(self.records)

    @property
    def judged_roofline(self) -> Roofline | None:
        """None also for an op with no model of its work, whose limit no code would reach."""
        return None if (roofline := self.roofline) is None or roofline.is_loose else roofline

    @property
    def headroom_ns(self) -> float | None:
        """The time that the program would save if the op ran at the machine's limit."""
        return None if (roofline := self.judged_roofline) is None else roofline.headroom_ns

    @property
    def op_names(self) -> tuple[str, ...]:
        """The ops in a group, costliest first."""
        return tuple(part[0] for part in self.split(lambda record: record.name))

    @property
    def shapes(self) -> tuple[ShapeShare, ...]:
        parts = self.split(lambda r: None if r.shape is None else (r.shape, r.shape_kind))
        return tuple(ShapeShare(*key, calls, ns, share) for key, calls, ns, share in parts[:SHAPES_KEPT])

    @property
    def stacks(self) -> tuple[StackShare, ...]:
        return tuple(StackShare(*part) for part in self.split(lambda record: record.stack or None))

    @property
    def median_ns(self) -> float | None:
        return self.quantile_ns(0.5)

    @property
    def p99_ns(self) -> float | None:
        return self.quantile_ns(0.99)

    def quantile_ns(self, fraction: float) -> float | None:
        called = [record for record in self.records if record.calls]
        histograms = [record.histogram for record in called if record.histogram is not None]
        if len(histograms) < len(called) or not runs_describe(self.records, self.is_group):
            return None
        value_ns = histogram.quantile_ns(histogram.merge(histograms), fraction)
        if value_ns is not None and self.min_ns is not None:
            value_ns = max(value_ns, self.min_ns)
        if value_ns is not None and self.max_ns is not None:
            value_ns = min(value_ns, self.max_ns)
        return value_ns

    @property
    def stddev_ns(self) -> float | None:
        runs = self.runs
        sum_ns = sum_if_known([record.run_sum_ns for record in self.records])
        squares = sum_if_known([record.run_sum_squares for record in self.records])
        if runs is None or runs < 2 or sum_ns is None or squares is None:
            return None
        if not runs_describe(self.records, self.is_group):
            return None
        return math.sqrt(max(0.0, squares - sum_ns * sum_ns / runs) / (runs - 1))

    def split(self, key_of: Callable[[Record], Key | None]) -> list[tuple[Key, float, float, float | None]]:
        """(key, calls, time, share of this op's time) for each key, costliest first."""
        parts: dict[Key, tuple[float, float]] = {}
        for record in self.records:
            key = key_of(record)
            if key is not None:
                calls, time_ns = parts.get(key, (0, 0))
                parts[key] = (
                    calls + record.calls,
                    time_ns + (record.share_ns if self.is_group else record.total_ns),
                )
        ranked = sorted(parts.items(), key=lambda part: -part[1][1])
        return [
            (key, calls, ns, ns / self.total_ns if self.total_ns else None) for key, (calls, ns) in ranked
        ]


def runs_describe(records: tuple[Record, ...], in_group: bool) -> bool:
    """Whether the timed runs measure the row's time. A relay's include its children; a group's do not."""
    return not in_group or all(record.share_ns == record.total_ns for record in records)


def sum_if_known(values: Sequence[Any]) -> float | None:
    return None if None in values else sum(values)
