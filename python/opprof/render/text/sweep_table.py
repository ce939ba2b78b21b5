"""A sweep as terminal tables: a row for each size, and a column for each series."""

from collections.abc import Iterator, Sequence

from opprof.model import units
from opprof.model.limits import READ_SHARES, DeviceLimits
from opprof.model.sweep import Point, Series, Sweep
from opprof.model.units import binary_size
from opprof.render.text.escaping import cut_middle, width_of
from opprof.render.text.grid import Table, table_lines
from opprof.render.text.screen import Screen

_GAP = "  "


def sweep_lines(sweep: Sweep, screen: Screen) -> Iterator[str]:
    blocks = [list(_rates(title, columns, screen)) for title, columns in _tables(sweep).items()]
    blocks.append(list(_times([p for s in sweep.series for p in s.points if p.bytes is None], screen)))
    blocks += [list(_limits(device, screen)) for device in (sweep.limits.devices if sweep.limits else ())]
    for index, block in enumerate(filter(None, blocks)):
        yield from [""] * bool(index) + block


def _tables(sweep: Sweep) -> dict[str, list[tuple[str, Series]]]:
    """The processor's patterns are compared with each other; a transfer, between pairs of devices."""
    tables: dict[str, list[tuple[str, Series]]] = {}
    for pattern, found in sweep.by_pattern().items():
        for series in found:
            if pattern in READ_SHARES and len(series.ids) == 1 and series.ids[0].startswith("threads:"):
                tables.setdefault(series.label, []).append((pattern, series))
            else:
                tables.setdefault(pattern, []).append((series.label or "GB/s", series))
    return tables


def _rates(title: str, named: Sequence[tuple[str, Series]], screen: Screen) -> Iterator[str]:
    # Two benchmarks of a series may move the same number of bytes, and each keeps its row.
    rows = [_rows(series) for _, series in named]
    keys = sorted({key for row in rows for key in row})
    first = _justified(["Size", *(binary_size(size) for size, _ in keys)])
    room = screen.width - len(first[0])
    sign = screen.glyph("±")
    columns = []
    for (name, _), row in zip(named, rows, strict=True):
        head = cut_middle(screen.text(name), room - len(_GAP), screen.glyph("…"))
        columns.append(_justified([head, *_rate_cells([row.get(key) for key in keys], sign)]))

    yield from _title(f"{title}: GB/s, mean {sign} standard deviation", screen)
    while columns:
        shown = [columns.pop(0)]
        while columns and sum(width_of(column[0]) + len(_GAP) for column in (*shown, columns[0])) <= room:
            shown.append(columns.pop(0))
        yield from _grid([first, *shown], screen)
        yield from [""] * bool(columns)


def _rows(series: Series) -> dict[tuple[int, int], Point]:
    rows: dict[tuple[int, int], Point] = {}
    repeat, previous = 0, None
    for point in series.sized_points:
        repeat, previous = repeat + 1 if point.bytes == previous else 0, point.bytes
        rows[point.bytes or 0, repeat] = point
    return rows


def _rate_cells(points: Sequence[Point | None], sign: str) -> list[str]:
    pairs = []
    for point in points:
        if point is None or point.mean_bytes_per_second is None:
            pairs.append((units.UNKNOWN, ""))
            continue
        mean, spread = point.mean_bytes_per_second / 1e9, point.stddev_bytes_per_second
        decimals = sum(mean < bound for bound in (99.95, 9.995, 0.9995, 0.09995, 0.009995, 0.0009995))
        pairs.append(
            (f"{mean:.{decimals}f}", "" if spread is None else f" {sign} {spread / 1e9:.{decimals}f}")
        )
    width = max(len(spread) for _, spread in pairs)
    return [mean + spread.ljust(width) for mean, spread in pairs]


def _times(points: Sequence[Point], screen: Screen) -> Iterator[str]:
    if not points:
        return
    columns = {
        "Name": [point.name.replace("/manual_time", "") for point in points],
        "Mean": [units.duration(point.mean_ns) for point in points],
        "StdDev": [units.duration(point.stddev_ns) for point in points],
        "Runs": [units.count(point.repetitions) for point in points],
    }
    yield from _title("Times of the benchmarks that give no byte count", screen)
    yield from table_lines(Table(columns=columns, texts=["Name"], required=columns), screen)[0]


def _limits(device: DeviceLimits, screen: Screen) -> Iterator[str]:
    facts = [
        device.name,
        device.instructions,
        *(f"{c.name} {binary_size(c.size_bytes)}" for c in device.caches),
    ]
    yield from _title(f"{device.device}: {', '.join(filter(None, facts))}", screen)
    for dtype in dict.fromkeys(peak.dtype for peak in device.arithmetic):
        peaks = [
            f"{units.op_rate(peak.flops_per_second)} on {units.counted(peak.threads, 'thread')}"
            for peak in device.arithmetic
            if peak.dtype == dtype
        ]
        yield from screen.paragraph("  ", f"Peak {dtype}: {', '.join(peaks)}")
    costs = {"": device.fresh_ns_per_byte, " with huge pages": device.fresh_huge_ns_per_byte}
    if fresh := [f"{units.duration(cost * 2**20)} a MiB{how}" for how, cost in costs.items() if cost]:
        yield from screen.paragraph("  ", f"Fresh pages: {', '.join(fresh)}")


def _title(text: str, screen: Screen) -> list[str]:
    return [screen.paint(line, "bold") for line in screen.paragraph("", text)]


def _justified(cells: Sequence[str]) -> list[str]:
    width = max(map(width_of, cells))
    return [" " * (width - width_of(cell)) + cell for cell in cells]


def _grid(columns: Sequence[Sequence[str]], screen: Screen) -> Iterator[str]:
    head, *rows = (_GAP.join(cells) for cells in zip(*columns, strict=True))
    yield screen.paint(head, "bold")
    yield screen.paint(screen.glyph("─") * width_of(head), "dim")
    yield from (row.rstrip() for row in rows)
