"""Live bytes over time, and beside them what was alive at the peak."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opprof.analysis.memory.rows import memory_rows
from opprof.errors import UsageError
from opprof.model import units
from opprof.model.memory import Usage
from opprof.render.plots.canvas import drawing, label
from opprof.render.text.memory_table import peak_phrase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DEVICES = 16
_MOST_SITES = 8


def draw_course(devices: Sequence[Usage], path: str | os.PathLike[str]) -> None:
    if not devices:
        raise UsageError("there is no memory over time to draw: no allocations were recorded.")
    shown = sorted(devices, key=lambda usage: -usage.peak_bytes)[:_MOST_DEVICES]
    with drawing(path, 12, 4 * len(shown)) as figure:
        grid = figure.subplots(len(shown), 2, squeeze=False, gridspec_kw={"width_ratios": (5, 2)})
        for usage, (over_time, at_peak) in zip(shown, grid, strict=True):
            _draw_steps(over_time, usage)
            _draw_peak(at_peak, usage)
        if hidden := len(devices) - len(shown):
            figure.supxlabel(f"{units.counted(hidden, 'more device')} not drawn.")


def _draw_steps(axes: "Axes", usage: Usage) -> None:
    axes.set_title(label(f"Live memory: {peak_phrase(usage)}", 80), loc="left")
    if usage.steps and usage.step_ns:
        edges_ns = [float(step * usage.step_ns) for step in range(len(usage.steps) + 1)]
        most, last = ([float(count) for count in counts] for counts in zip(*usage.steps, strict=True))
        each = units.duration(usage.step_ns)
        axes.stairs(most, edges_ns, fill=True, color="#a6cee3", label=f"the most in each {each}")
        axes.stairs(last, edges_ns, baseline=None, color="#1f78b4", linewidth=0.8, label="at its end")
    if usage.peak_at_ns is not None:
        axes.plot(float(usage.peak_at_ns), float(usage.peak_bytes), "o", color="#e31a1c", label="the peak")
        axes.legend(loc="upper left", ncols=3)
    axes.set(xlabel="time since the start", xlim=(0, None), ylim=(0, 1.15 * max(1, usage.peak_bytes)))
    axes.xaxis.set_major_formatter(lambda time_ns, _: units.duration(time_ns) if time_ns else "0")
    axes.yaxis.set_major_formatter(lambda size_bytes, _: units.size(size_bytes))
    axes.grid(axis="y")


def _draw_peak(axes: "Axes", usage: Usage) -> None:
    by = "kind" if any(site.kind for site in usage.sites) else None
    rows = sorted(
        (row for row in memory_rows([usage], by=by) if row.at_peak_bytes), key=lambda row: -row.at_peak_bytes
    )
    names = [
        label(row.name if by else f"{row.name} {os.path.basename(row.source)}", 36)
        for row in rows[:_MOST_SITES]
    ]
    sizes = [float(row.at_peak_bytes) for row in rows[:_MOST_SITES]]
    if others := rows[_MOST_SITES:]:
        names.append(units.counted(len(others), "other"))
        sizes.append(float(sum(row.at_peak_bytes for row in others)))
    bars = axes.barh(range(len(sizes)), sizes, color="#1f78b4")
    axes.bar_label(bars, [units.size(size) for size in sizes], padding=3, fontsize="small")
    axes.set_yticks(range(len(names)), names, fontsize="small")
    axes.set(xticks=[], xlim=(0, 1.3 * max(sizes, default=1)), ylim=(_MOST_SITES + 0.5, -0.5))
    axes.spines["bottom"].set_visible(False)
    axes.set_title("Alive at the peak", loc="left")
