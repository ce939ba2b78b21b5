"""The roofline plot. Ops with no arithmetic have no place on it, so bandwidth against size is beside it."""

import os
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from opprof.analysis.roofline.evaluator import done_flops, working_set_bytes
from opprof.analysis.table.columns import NO_LIMITS
from opprof.analysis.traits import traffic_bytes
from opprof.errors import UsageError
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import work_origin
from opprof.model.limits import DeviceLimits
from opprof.model.op import Op
from opprof.render.plots.canvas import drawing, label
from opprof.render.roofs import Plotted, bandwidth_curves, level_rates, peak_rates, plotted_ops
from opprof.render.text.details import name_and_kind
from opprof.render.text.heading import limit_notes, selection_lines

_MARKERS = "osD^v"
_ROOF = {"color": "0.35", "linewidth": 1}
_ROOF_TEXT = {"color": "0.3", "fontsize": "x-small", "textcoords": "offset points"}


def plot_roofline(contents: Contents, ops: Sequence[Op], path: str | os.PathLike[str]) -> None:
    if contents.limits is None:
        raise UsageError(f"cannot draw the roofline: {NO_LIMITS}")
    devices, origin = contents.limits.devices, work_origin(contents)
    rows = [(limits, plotted) for limits in devices if (plotted := plotted_ops(ops, limits.device))]
    if not rows:
        raise UsageError("cannot draw the roofline: no op of this profile has known bytes and a limit.")
    with drawing(path, 13, 5.2 * len(rows)) as figure:
        if notes := [
            *(f"{title}: {words}." for title, words in selection_lines(contents)),
            *limit_notes(contents),
        ]:
            figure.supxlabel(textwrap.fill(label(" ".join(notes), 1000), 170), fontsize="small")
        for part, (limits, plotted) in zip(
            figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True
        ):
            arithmetic, bandwidth = part.subplots(1, 2)
            part.suptitle(label(f"{limits.device}: {limits.name}" if limits.name else limits.device))
            _draw_ops(arithmetic, bandwidth, plotted)
            _draw_roofs(arithmetic, limits, origin)
            _draw_curves(bandwidth, limits, origin)
            legend = bandwidth.legend(
                loc="upper left", bbox_to_anchor=(1.01, 1), title="area: time; hollow: limit out of reach"
            )
            legend.get_title().set_fontsize("small")


def _draw_ops(arithmetic: Any, bandwidth: Any, plotted: Plotted) -> None:
    longest_ns = max(points[0].time_ns for _, points in plotted)
    for index, (op, points) in enumerate(plotted):
        colour, marker = f"C{index}", _MARKERS[index % len(_MARKERS)]
        for point in points:
            moved_bytes, flops = traffic_bytes(point.record), done_flops(point.record)
            style = {
                "s": 15 + 220 * point.time_ns / longest_ns,
                "marker": marker,
                "edgecolors": colour,
                "facecolors": "none" if point.is_loose else colour,
                "alpha": 0.8,
                "zorder": 3,
            }
            bandwidth.scatter(working_set_bytes(point.record), moved_bytes / point.time_ns * 1e9, **style)
            if flops:
                arithmetic.scatter(flops / moved_bytes, flops / point.time_ns * 1e9, **style)
        name = label(name_and_kind(op), 30)
        bandwidth.plot([], [], marker, color=colour, label=f"{name}, {units.duration(op.share_ns)}")


def _draw_roofs(axes: Any, limits: DeviceLimits, origin: str) -> None:
    _set_axes(axes, f"{origin} operations for each byte", f"{origin} operations", units.op_rate)
    left, right = axes.get_xlim() if axes.collections else (1, 1)
    left, right = min(left / 2, 0.01), max(right * 30, 300)
    axes.set_xlim(left, right)
    peaks, rates = peak_rates(limits), level_rates(limits)
    for name, peak in peaks.items():
        axes.plot([peak / max(rates.values()) if rates else left, right], [peak, peak], **_ROOF)
        text = f"{name}: {units.op_rate(peak)}"
        axes.annotate(text, (right, peak), (-2, 2), ha="right", **_ROOF_TEXT)
    for rate in rates.values():
        ridge = max(peaks.values()) / rate if peaks else right
        axes.plot([left, ridge], [left * rate, ridge * rate], **_ROOF)
    # The slopes lie too close for a label each, so they are listed in the empty corner.
    listed = "\n".join(f"{label(name)}: {units.byte_rate(rate)}" for name, rate in rates.items())
    axes.annotate(
        f"slopes, from the left\n{listed}", (1, 0), (-4, 4), "axes fraction", ha="right", **_ROOF_TEXT
    )


def _draw_curves(axes: Any, limits: DeviceLimits, origin: str) -> None:
    _set_axes(axes, "bytes that one call touches", f"{origin} bytes read and written", units.byte_rate)
    axes.xaxis.set_major_formatter(lambda value, _: _short(units.size(value)))
    for (name, points), line in zip(bandwidth_curves(limits).items(), ("-", "--"), strict=False):
        axes.plot(*zip(*points, strict=True), linestyle=line, label=name, **_ROOF)
    for cache in limits.caches:
        axes.axvline(cache.size_bytes, color="0.75", linewidth=0.8, linestyle=":")
        place = (cache.size_bytes, 0)
        axes.annotate(label(cache.name), place, (-2, 3), ("data", "axes fraction"), ha="right", **_ROOF_TEXT)


def _set_axes(axes: Any, across: str, up: str, rate_text: Callable[[float], str]) -> None:
    axes.set(xscale="log", yscale="log", xlabel=across, ylabel=f"{up}, over measured time")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(lambda value, _: _short(rate_text(value)))
    axes.tick_params(which="minor", labelleft=False, labelbottom=False)
    axes.grid(True)


def _short(figure: str) -> str:
    return re.sub(r"\.0+ ", " ", figure)
