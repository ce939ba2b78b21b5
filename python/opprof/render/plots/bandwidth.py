"""Bandwidth against size: a figure for each pattern, and a line for each series."""

import math
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from opprof.errors import OpprofError, UsageError
from opprof.model.limits import READ_SHARES, Cache
from opprof.model.sweep import Series, Sweep
from opprof.model.units import binary_size
from opprof.render.plots.canvas import label, new_figure, plot_style, save_figure, save_pages
from opprof.system.files import make_folder

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 36
_LEGEND_ROWS = 22
_MOST_LEGEND_COLUMNS = 4
_MARKERS = "os^Dv<>PX*"
_DASHES = ("-", "--", ":", "-.")


def save_plot(sweep: Sweep, path: str) -> None:
    """A PDF gets a page for each pattern, and an image a panel for each."""
    patterns = _patterns(sweep)
    is_pdf = path.lower().endswith(".pdf")
    if len(patterns) > MOST_PANELS and not is_pdf:
        raise UsageError(
            f"{len(patterns)} patterns do not fit an image of {MOST_PANELS} panels. Give a .pdf or a folder."
        )
    with plot_style():
        if is_pdf:
            save_pages((_figure(sweep, [series]) for series in patterns), path)
        else:
            save_figure(_figure(sweep, patterns), path)


def save_plots(sweep: Sweep, folder: str, extension: str) -> None:
    """A file for each pattern, named after it."""
    patterns = _patterns(sweep)
    make_folder(folder)
    taken: set[str] = set()
    with plot_style():
        for series in patterns:
            stem = name = re.sub(r"[^A-Za-z0-9_]+", "-", series[0].pattern).strip("-")[:120] or "pattern"
            # Some file systems ignore case.
            while name.lower() in taken:
                name = f"{stem}-{len(taken)}" if name == stem else f"{name}-"
            taken.add(name.lower())
            save_figure(_figure(sweep, [series]), os.path.join(folder, f"{name}.{extension}"))


def _patterns(sweep: Sweep) -> list[list[Series]]:
    if not (patterns := list(sweep.by_pattern().values())):
        raise OpprofError("no benchmark gives bytes or bytes_per_second, so there is no bandwidth to plot.")
    return patterns


def _figure(sweep: Sweep, patterns: Sequence[Sequence[Series]]) -> "Figure":
    columns = math.ceil(math.sqrt(len(patterns) / 1.5)) if len(patterns) > 1 else 1
    rows = math.ceil(len(patterns) / columns)
    legend_inches = max(_legend_columns(series) * _legend_inches(series) for series in patterns)
    figure = new_figure((6.5 + legend_inches) * columns, 4.8 * rows)
    cpu = sweep.limits.of("cpu") if sweep.limits else None
    for index, series in enumerate(patterns):
        caches = cpu.caches if cpu and series[0].pattern in READ_SHARES else ()
        _draw(figure.add_subplot(rows, columns, index + 1), series, caches)
    return figure


def _legend_columns(found: Sequence[Series]) -> int:
    return min(math.ceil(len(found) / _LEGEND_ROWS), _MOST_LEGEND_COLUMNS)


def _legend_inches(found: Sequence[Series]) -> float:
    return 0.6 + 0.07 * max(len(label(series.label)) for series in found)


def _draw(axes: "Axes", found: Sequence[Series], caches: Sequence[Cache]) -> None:
    lines = [
        axes.errorbar(
            [point.bytes or 0 for point in series.sized_points],
            [(point.mean_bytes_per_second or 0) / 1e9 for point in series.sized_points],
            [_gigabytes(point.stddev_bytes_per_second) for point in series.sized_points],
            color=f"C{index % 10}",
            marker=_MARKERS[index // 10 % len(_MARKERS)],
            linestyle=_DASHES[index // 10 % len(_DASHES)],
            markersize=3.5,
            linewidth=1.2,
            capsize=2,
        )
        for index, series in enumerate(found)
    ]
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda size, _: binary_size(size))
    # A copy within a GPU would flatten all the lines between GPUs.
    peaks = [max(point.mean_bytes_per_second or 0 for point in series.sized_points) for series in found]
    if max(peaks) > 8 * min(peaks):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(lambda rate, _: f"{rate:g}")
    else:
        axes.set_ylim(bottom=0)
    axes.set(title=label(found[0].pattern), xlabel="Size", ylabel="GB/s (mean ± standard deviation)")
    axes.grid(True)
    low, high = axes.get_xlim()
    for cache in caches:
        if low < cache.size_bytes < high:
            axes.axvline(cache.size_bytes, color="0.5", linewidth=0.8, linestyle=":")
            place = axes.get_xaxis_transform()
            axes.text(
                cache.size_bytes,
                1,
                label(cache.name) + " ",
                transform=place,
                ha="right",
                va="top",
                color="0.4",
            )
    if any(series.label for series in found):
        shown = found[: _LEGEND_ROWS * _MOST_LEGEND_COLUMNS]
        axes.legend(
            lines[: len(shown)],
            [label(series.label) for series in shown],
            title=f"the first {len(shown)} of {len(found)}" if len(shown) < len(found) else None,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=_legend_columns(found),
            labelspacing=0.3,
        )


def _gigabytes(rate: float | None) -> float:
    # No bar is drawn for NaN, where 0 would claim a perfect measurement.
    return math.nan if rate is None else rate / 1e9
