"""The marks that qualify a row's figures, as formulas. Each follows analysis/table/caveats.py."""

from operator import attrgetter
from typing import NamedTuple

from opprof.analysis.table import caveats
from opprof.model import units
from opprof.model.record import Record
from opprof.render.html import formulas as f
from opprof.render.html.formulas import Formula
from opprof.render.html.op_figures import IS_MOSTLY_LAUNCH, SHARE_NS, OpFigures

_GIL_NS = f.total(f.counter("gil_ns"))
_WARM = f.some(attrgetter("warm_calls"))
_ONCE = f.some(attrgetter("once"))
_RAISED = f.some(f.counter("failed_calls"))
_EARLINESS = f.most(lambda record: -(record.first_at_ns or 0))


def marks_of(figures: OpFigures, slow_first: "SlowFirst") -> dict[str, Formula]:
    """The condition for each, in the order in which they are shown."""
    return {
        "w": _WARM,
        "o": _ONCE,
        "r": figures.is_relay,
        "f": slow_first.is_found,
        "l": IS_MOSTLY_LAUNCH,
        "g": f.when(_GIL_NS, f.at_least(_GIL_NS, f.times(caveats.GIL_SHARE, SHARE_NS))),
        "x": _RAISED,
    }


def in_earliest(formula: Formula) -> Formula:
    """Over the one record that ran first."""
    return f.in_best(attrgetter("first_at_ns"), _EARLINESS, formula)


class SlowFirst(NamedTuple):
    is_found: Formula
    phrase: Formula


def slow_first_of(figures: OpFigures) -> SlowFirst:
    """A first execution is held against the rest of its record, or else against the records like it."""
    warmed_up = bool(figures.contents.flags.get("warmup"))
    likenesses: dict[object, int] = {}

    def likeness(record: Record) -> int:
        return likenesses.setdefault(caveats.likeness(record), len(likenesses))

    def first_ns(record: Record) -> float | None:
        return None if figures.is_group and record.relay else caveats.judged_first_ns(record) or None

    def rest_ns(record: Record) -> float | None:
        return caveats.mean_rest_ns(record, first, warmed_up) if (first := first_ns(record)) else None

    def own_excess_ns(record: Record) -> float | None:
        first, rest = first_ns(record), rest_ns(record)
        return (
            first - rest if first and rest is not None and first >= caveats.SLOW_FIRST_RATIO * rest else None
        )

    def lone_first_ns(record: Record) -> float | None:
        return first_ns(record) if rest_ns(record) is None else None

    def in_later(field: f.RecordField) -> Formula:
        return f.minus(f.total(field), f.known_or(in_earliest(f.first(field)), 0))

    calls = in_later(lambda record: None if caveats.comparable_ns(record) is None else record.calls)
    others_ns = f.when(f.at_least(calls, 2), f.over(in_later(caveats.comparable_ns), calls))
    lone_ns = in_earliest(f.first(lone_first_ns))
    is_slow = f.at_least(lone_ns, f.times(caveats.SLOW_FIRST_RATIO, others_ns))
    lone_excess_ns = f.known_or(f.when(is_slow, f.minus(lone_ns, others_ns)), 0)
    worst_own_ns = f.known_or(f.most(own_excess_ns), 0)
    excess_ns = f.larger(lone_excess_ns, worst_own_ns)

    def phrase(first: Formula, rest: Formula) -> Formula:
        return f.plus(
            f.worded(units.duration, first), ", then ", f.worded(units.duration, rest), " on average"
        )

    own_phrase = f.in_best(own_excess_ns, worst_own_ns, phrase(f.first(first_ns), f.first(rest_ns)))
    worst_phrase = f.when(f.above(lone_excess_ns, worst_own_ns), phrase(lone_ns, others_ns), own_phrase)
    least_ns = f.smaller(
        f.times(0.01, f.over_filtered(SHARE_NS)), f.larger(1e6, f.times(0.1, figures.time_ns))
    )
    # The first test only saves work.
    is_found = f.when(
        f.above(f.most(first_ns), least_ns), f.above(f.in_best(likeness, excess_ns, excess_ns), least_ns)
    )
    named = f.plus(worst_phrase, ", for ", f.first(attrgetter("name"))) if figures.is_group else worst_phrase
    return SlowFirst(is_found, f.when(is_found, f.in_best(likeness, excess_ns, named)))
