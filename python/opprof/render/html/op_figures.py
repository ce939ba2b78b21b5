"""The figures of an `Op`, as formulas. Each gives what analysis/table/ops.py gives for the same records."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from opprof.analysis.launches import launch_ns_of
from opprof.analysis.table.columns import FIGURES, PARTIAL
from opprof.analysis.table.columns import Column as TerminalColumn
from opprof.analysis.table.ops import PeekRates
from opprof.analysis.table.view import LONGEST_HANDING_ON_NS
from opprof.analysis.traits import is_unmodelled
from opprof.model.contents import Contents
from opprof.model.imported import work_origin
from opprof.model.record import HOST_DEVICE, Record
from opprof.render.html import formulas as f
from opprof.render.html.formulas import Column, Formula, RecordField
from opprof.render.html.limits import LimitFigures

Amount = Callable[[Record], float | None]

# A running sum would be false once the rows are sorted, and Rate only repeats another column.
LEFT_OUT = ("Cum%", "Rate")
# Those that a narrow window can best do without.
_LAST = ("MinTime", "MaxTime", "Input", "Output")


def is_working(record: Record) -> bool:
    """A record with no calls, such as a helper thread's, only carries counters."""
    return bool(record.calls or record.total_ns)


def _modelled(amount_of: Amount) -> Amount:
    return lambda record: None if is_unmodelled(record) else amount_of(record)


def _traffic(record: Record) -> float | None:
    return None if record.bytes_in is None or record.bytes_out is None else record.bytes_in + record.bytes_out


def if_known(attribute: str, combined: Callable[[RecordField], Formula] = f.total) -> Formula:
    """Unknown unless every record knows it."""
    value_of = attrgetter(attribute)
    return f.unless(f.some(lambda record: value_of(record) is None), combined(value_of))


class _Work(NamedTuple):
    """What a rate is of."""

    amount: Formula
    is_known: RecordField
    is_partial: Formula

    @classmethod
    def of(cls, amount_of: Amount) -> "_Work":
        def is_known(record: Record) -> bool:
            return is_working(record) and amount_of(record) is not None

        is_partial = f.some(lambda record: is_working(record) and amount_of(record) is None)
        return cls(f.among(is_known, f.total(amount_of)), is_known, is_partial)


CALLS = f.total(attrgetter("calls"))
SHARE_NS = f.total(attrgetter("share_ns"))
TOTAL_NS = f.total(attrgetter("total_ns"))
# In a group, the timed runs of an op that calls others say nothing of its own time.
CALLS_OTHERS = f.some(lambda record: is_working(record) and record.share_ns != record.total_ns)
_LAUNCH_NS = f.total(launch_ns_of)
IS_MOSTLY_LAUNCH = f.when(_LAUNCH_NS, f.at_least(f.times(2, _LAUNCH_NS), SHARE_NS))

_RATES = {
    "bytes_in_per_second": _Work.of(_modelled(attrgetter("bytes_in"))),
    "bytes_out_per_second": _Work.of(_modelled(attrgetter("bytes_out"))),
    "bytes_per_second": _Work.of(_modelled(_traffic)),
    "flops_per_second": _Work.of(attrgetter("flops")),
}
_SELF_NS = f.among(is_working, if_known("self_ns"))
_MIN_NS = f.among(is_working, if_known("min_ns", f.least))
_MAX_NS = f.among(is_working, if_known("max_ns", f.most))
_HAS_NO_RATE = f.when(f.some(lambda record: record.device != HOST_DEVICE), IS_MOSTLY_LAUNCH)
_NOT_ALL_RELAYS = f.some(lambda record: is_working(record) and not record.relay)
_SOME_MODELLED = f.some(lambda record: is_working(record) and not is_unmodelled(record))


class OpFigures:
    """A group's time is its ops' own. An op's time includes the ops that it calls."""

    def __init__(self, contents: Contents, limits: LimitFigures, is_group: bool) -> None:
        self.contents, self.is_group = contents, is_group
        self.time_ns = SHARE_NS if is_group else TOTAL_NS
        hands_on = 0 if is_group else f.unless(_SOME_MODELLED, f.above(TOTAL_NS, f.times(2, SHARE_NS)))
        self.is_relay = f.when(_NOT_ALL_RELAYS, hands_on, 1)
        does_work = f.above(_SELF_NS, f.larger(f.over(TOTAL_NS, 2), f.times(CALLS, LONGEST_HANDING_ON_NS)))
        self.only_hands_on = self.is_relay if is_group else f.unless(does_work, self.is_relay)

        average_ns = f.over(self.time_ns, CALLS)
        self.values: dict[str, Formula] = {
            "calls": CALLS,
            "total_ns": self.time_ns,
            "share_ns": f.over(SHARE_NS, f.over_all(SHARE_NS)),
            "self_ns": _SELF_NS,
            "host_ns": f.total(f.counter("host_ns")),
            "avg_ns": average_ns,
            "min_ns": self.of_runs(f.smaller(_MIN_NS, f.known_or(average_ns, _MIN_NS))),
            "max_ns": self.of_runs(f.larger(_MAX_NS, f.known_or(average_ns, _MAX_NS))),
            "headroom_ns": limits.headroom_ns,
            "judged_roofline": limits.share,
        }
        self._texts = {"judged_roofline": limits.text}
        self._signs = {"headroom_ns": f.sign(PARTIAL, limits.is_partial)}
        self._adds = {"self_ns": f.above(self.time_ns, f.times(2, SHARE_NS))}
        for name, (amount, is_known, is_partial) in _RATES.items():
            self._add_rate(name, f.unless(_HAS_NO_RATE, amount), f.among(is_known, self.time_ns), is_partial)
        self._add_peek()

    def of_runs(self, value: Formula) -> Formula:
        """For a figure of the timed runs."""
        return f.unless(CALLS_OTHERS, value) if self.is_group else value

    def columns(self) -> list[Column]:
        shown = [c for c in FIGURES if c.title not in LEFT_OUT and c.exists(self.contents)]
        return [self._column(column) for column in sorted(shown, key=lambda c: c.title in _LAST)]

    def _column(self, column: TerminalColumn) -> Column:
        name = column.attribute
        return Column(
            column.title,
            self.values[name],
            self._texts.get(name) or f.worded(column.to_text, self.values[name]),
            self._signs.get(name, ""),
            meaning=column.meaning.replace("modelled", work_origin(self.contents)),
            adds=self._adds.get(name, 1),
        )

    def _add_rate(self, name: str, amount: Formula, time_ns: Formula, is_partial: Formula) -> None:
        self.values[name] = f.over(f.times(amount, 10**9), time_ns)
        self._signs[name] = f.sign(PARTIAL, is_partial)

    def _add_peek(self) -> None:
        """Each record's traffic is copied at the rate of its own size class."""
        rates: PeekRates = {
            (rate.device, rate.size_class): rate.bytes_per_second for rate in self.contents.peek
        }
        traffic_of = _modelled(_traffic)

        def copy_ns(record: Record) -> float | None:
            amount, rate = traffic_of(record), rates.get((record.device, record.size_class))
            return amount * 10**9 / rate if amount and rate and is_working(record) else None

        self._add_rate(
            "peek_bytes_per_second",
            f.among(copy_ns, _RATES["bytes_per_second"].amount),
            f.total(copy_ns),
            f.some(lambda record: is_working(record) and traffic_of(record) != 0 and not copy_ns(record)),
        )
