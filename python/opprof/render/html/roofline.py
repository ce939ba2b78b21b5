"""The roofline's points and limits, for the page to draw."""

from collections.abc import Sequence
from typing import Any

from opprof.analysis.roofline.evaluator import done_flops, working_set_bytes
from opprof.analysis.traits import traffic_bytes
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.op import Op
from opprof.model.roofline import RooflinePoint
from opprof.render.roofs import bandwidth_curves, level_rates, peak_rates, plotted_ops
from opprof.render.text.details import name_and_kind
from opprof.system.messages import printable


def rooflines(contents: Contents, ops: Sequence[Op]) -> list[dict[str, Any]]:
    costliest = sorted(ops, key=lambda op: -op.share_ns)
    return [
        {
            "title": printable(f"{limits.device}: {limits.name}" if limits.name else limits.device),
            "ops": [_series(op, points) for op, points in plotted],
            "curves": list(bandwidth_curves(limits).items()),
            "caches": [[printable(cache.name), cache.size_bytes] for cache in limits.caches],
            "levels": [[printable(name), rate] for name, rate in level_rates(limits).items()],
            "peaks": [[name, rate] for name, rate in peak_rates(limits).items()],
        }
        for limits in (contents.limits.devices if contents.limits else ())
        if (plotted := plotted_ops(costliest, limits.device))
    ]


def _series(op: Op, points: Sequence[RooflinePoint]) -> dict[str, Any]:
    name = printable(name_and_kind(op))
    return {"name": name, "points": [_point(name, point) for point in points]}


def _point(name: str, point: RooflinePoint) -> dict[str, Any]:
    moved_bytes, flops = traffic_bytes(point.record), done_flops(point.record)
    rate = moved_bytes / point.time_ns * 1e9
    tip = [
        name,
        printable(point.record.source or ""),
        f"{units.duration(point.time_ns)}, at {units.byte_rate(rate)}",
        f"{units.percent(point.share)}% of its limit, which is {point.limit_name}",
    ]
    return {
        "ns": point.time_ns,
        "isLoose": point.is_loose,
        "bandwidth": [working_set_bytes(point.record), rate],
        "arithmetic": [flops / moved_bytes, flops / point.time_ns * 1e9] if flops else None,
        "tip": "\n".join(filter(None, tip)),
    }
