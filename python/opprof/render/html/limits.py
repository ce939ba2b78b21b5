"""Each record against the machine's limits, and formulas that give what `Roofline` gives for several."""

from collections.abc import Callable
from operator import attrgetter

from opprof.analysis.roofline.evaluator import evaluator_of
from opprof.analysis.table.caveats import steady_ns
from opprof.analysis.traits import is_unmodelled, traffic_bytes
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.record import Record
from opprof.model.roofline import LEAST_JUDGED_SHARE, OVERHEAD, RooflinePoint
from opprof.render.html import formulas as f
from opprof.render.html.dataset import Dimension
from opprof.render.html.formulas import Formula, RecordField

ON_ROOFLINE, PLOTTED = "roofline", "plotted"
STEADY = f.figure(
    "Steady",
    f.total(steady_ns),
    units.duration,
    meaning="what the program paid, less a slow first execution's excess and any calls that raised or waited "
    "for the GIL; findings go by it",
)


def _is_kernel(record: Record) -> bool:
    return record.calls > 0 and not record.relay


class LimitFigures:
    """A row is judged by its records whose work is fully modelled, if they hold enough of its time."""

    def __init__(self, contents: Contents) -> None:
        evaluator = evaluator_of(contents)
        rooflines = map(evaluator, zip(contents.records)) if evaluator else ()
        self._points = {id(point.record): point for found in rooflines if found for point in found.points}

        def judged(value_of: Callable[[RooflinePoint], object]) -> RecordField:
            return self.field(lambda point: None if point.is_loose else value_of(point))

        def is_enough(part_ns: Formula, whole_ns: Formula) -> Formula:
            return f.at_least(part_ns, f.times(LEAST_JUDGED_SHARE, f.known_or(whole_ns, 0)))

        self.placed_ns = f.total(self.field(lambda point: point.time_ns))
        judged_ns = f.total(judged(lambda point: point.time_ns))
        is_placed = is_enough(
            f.total(self.field(lambda point: point.record.share_ns)),
            f.among(_is_kernel, f.total(attrgetter("share_ns"))),
        )
        is_judged = f.when(is_placed, is_enough(judged_ns, self.placed_ns))

        self.time_ns = f.when(is_judged, judged_ns)
        self.share = f.over(f.total(judged(lambda point: point.limit_ns)), self.time_ns)
        self.headroom_ns = f.when(is_judged, f.total(judged(lambda point: point.headroom_ns)))
        self.name = f.costliest(judged(lambda point: point.limit_name), judged_ns)
        percent = f.when(f.above(0.005, self.share), "<1", f.rounded(f.times(self.share, 100), 0))
        self.text = f.plus(self.name, " ", percent, "%")
        is_tight = judged(bool)
        self.is_partial = f.some(lambda record: _is_kernel(record) and not is_tight(record))

    def dimensions(self) -> list[Dimension]:
        if not self._points:
            return []
        name_of = self.field(lambda point: None if point.is_loose else point.limit_name)
        return [
            Dimension("limit", lambda r: name_of(r) or "(no limit)"),
            Dimension(ON_ROOFLINE, self._standing),
        ]

    def field(self, value_of: Callable[[RooflinePoint], object]) -> RecordField:
        """Unknown for a record that has no place against the limits."""
        return lambda record: value_of(point) if (point := self._points.get(id(record))) else None

    def _standing(self, record: Record) -> str | None:
        """Whether it has a place on a plot, and if not, why."""
        if (point := self._points.get(id(record))) is not None:
            if point.bound == OVERHEAD:
                return "bound by the call's overhead"
            return PLOTTED if traffic_bytes(record) and point.level != "link" else "without traffic in memory"
        if not record.calls:
            return None
        if record.relay:
            return "only handing work on"
        if is_unmodelled(record) or (record.bytes_in, record.bytes_out, record.flops) == (None,) * 3:
            return "without a cost model"
        return "not judged"
