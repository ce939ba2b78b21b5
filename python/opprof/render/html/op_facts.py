"""What the page tells of a selection beside its rows."""

from operator import attrgetter

from opprof.analysis.traits import is_unmodelled
from opprof.model import units
from opprof.render.html import formulas as f
from opprof.render.html.formulas import Column, Formula
from opprof.render.html.limits import STEADY
from opprof.render.html.op_figures import CALLS, SHARE_NS, OpFigures, if_known
from opprof.render.html.op_marks import SlowFirst, in_earliest

_NAMED = 6

_IS_CALLED = attrgetter("calls")
SPREAD = f.among(_IS_CALLED, if_known("histogram", f.merged_histogram))


def facts_of(figures: OpFigures, slow_first: SlowFirst) -> list[Column]:
    """Those of the timed runs are left out for a group, whose ops have nothing in common."""
    time_ns = figures.time_ns
    share = f.worded(units.percent, figures.values["share_ns"])
    compile_ns = f.total(f.counter("compile_ns"))
    is_sized_only = f.some(is_unmodelled)
    read, written = f.total(attrgetter("bytes_in")), f.total(attrgetter("bytes_out"))
    paid_ns = f.when(f.some(attrgetter("warm_calls")), if_known("program_ns"))
    steady_ns = f.when(f.differ(STEADY.text, f.worded(units.duration, time_ns)), STEADY.value)
    return [
        f.words("Time", f.plus(f.worded(units.duration, time_ns), ", ", share, "% of all ops")),
        f.figure("Its own time", f.when(f.above(time_ns, SHARE_NS), SHARE_NS), units.duration),
        f.figure("The program paid", paid_ns, units.duration),
        f.figure("Steady", steady_ns, units.duration, meaning=STEADY.meaning),
        f.figure("Calls", CALLS, units.count),
        *([] if figures.is_group else _run_facts(figures)),
        f.words("Slow first", slow_first.phrase),
        f.words(
            "Compilation",
            f.when(compile_ns, f.plus(f.worded(units.duration, compile_ns), ", not in its time")),
        ),
        f.words("Category", f.listing(attrgetter("category"), time_ns, _NAMED)),
        f.words("Library", f.listing(attrgetter("library"), time_ns, _NAMED)),
        f.words("Called in", f.listing(attrgetter("library_source"), time_ns, _NAMED)),
        f.figure("Bytes read", f.unless(is_sized_only, read), units.size),
        f.figure("Bytes written", f.unless(is_sized_only, written), units.size),
        f.figure("Operands", f.when(is_sized_only, read), units.size),
        f.figure("Results", f.when(is_sized_only, written), units.size),
    ]


def _run_facts(figures: OpFigures) -> list[Column]:
    runs, sum_ns, squares = map(if_known, ("runs", "run_sum_ns", "run_sum_squares"))
    deviations = f.larger(0, f.minus(squares, f.over(f.times(sum_ns, sum_ns), runs)))
    stddev_ns = f.when(f.at_least(runs, 2), f.root(f.over(deviations, f.minus(runs, 1))))
    first_ns = f.first(attrgetter("first_ns"))
    is_ordered = f.unless(f.some(lambda record: record.first_at_ns is None), 1)
    first_ns = f.when(is_ordered, in_earliest(first_ns), f.unless(f.above(f.total(lambda _: 1), 1), first_ns))

    def quantile(fraction: float) -> Formula:
        value = f.quantile(SPREAD, fraction)
        value = f.larger(value, f.known_or(figures.values["min_ns"], value))
        return f.smaller(value, f.known_or(figures.values["max_ns"], value))

    return [
        f.figure("Timed runs", runs, units.count),
        f.figure("Median", quantile(0.5), units.duration),
        f.figure("99th percentile", quantile(0.99), units.duration),
        f.figure("Standard deviation", stddev_ns, units.duration),
        f.figure("First execution", f.among(_IS_CALLED, first_ns), units.duration),
    ]
