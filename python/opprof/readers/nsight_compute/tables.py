"""`ncu --csv`: a row for each launch and metric, its summary for each kernel, or the raw page."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from opprof.model.contents import Contents
from opprof.readers.gpu.timed_calls import gpu_name
from opprof.readers.io.row import Row
from opprof.readers.io.source import Source
from opprof.readers.io.table import Table
from opprof.readers.nsight_compute.metrics import TIMES, Launch, is_wanted, launch_contents, scale_of
from opprof.readers.request import Request

_MISSING = ("", "n/a", "nan", "(!) n/a", "(!) nan", "no data")
_LAUNCH_COLUMNS = ("ID", "Process ID", "Kernel Name", "Block Size", "Grid Size")
_GPU_NAME = "device__attribute_display_name"


def is_header(keys: Sequence[str]) -> bool:
    """A raw page has a column for each metric."""
    is_raw = {"id", "processid", "kernelname"} <= set(keys) or "gputimedurationsum" in keys
    return len(keys) > 1 and (is_raw or {"metricname", "metricunit"} <= set(keys))


def read_ncu_tables(source: Source, tables: Iterable[Table], request: Request) -> Contents:
    meta: dict[str, Any] = {}

    def launches() -> Iterator[Launch]:
        for table in tables:
            if not is_header(table.keys):
                source.warn(f"Not read, as it is not Nsight Compute's: the table at line {table.line}.")
                for _ in table.rows():
                    pass
            else:
                yield from (
                    _raw_page(table, meta) if table.find("Metric Name") is None else _by_metric(table, meta)
                )

    return launch_contents(source, launches(), request, meta)


def _by_metric(table: Table, meta: dict[str, Any]) -> Iterable[Launch]:
    metric_column, unit = table.require("Metric Name"), table.require("Metric Unit")
    value, calls = table.require("Metric Value", "Average"), table.find("Invocations")
    if calls is None:
        table.require("ID")
    name, device = table.require("Kernel Name"), table.find("Device")
    identity, extremes = [*map(table.find, _LAUNCH_COLUMNS)], (table.find("Minimum"), table.find("Maximum"))
    # A spreadsheet may have sorted the rows, so a launch's need not be together.
    launches: dict[tuple[str, ...], Launch] = {}
    for row in table.rows(least_cells=max(metric_column, unit, value, name) + 1):
        key = gpu_name(row.text(device)), *map(row.text, identity)
        launch = launches.get(key) or Launch(row.name(name), row.text(device))
        launches[key], metric = launch, row.text(metric_column).lower()
        if calls is not None:
            launch.calls = row.whole(calls)
        if metric == _GPU_NAME:
            meta["gpu"] = row.text(value)
        elif is_wanted(metric) and (number := _number(row, value, metric, row.text(unit))) is not None:
            launch.metrics[metric] = number
            if metric in TIMES:
                launch.least_ns, launch.most_ns = (_number(row, c, metric, row.text(unit)) for c in extremes)
    return launches.values()


def _raw_page(table: Table, meta: dict[str, Any]) -> Iterator[Launch]:
    name, device, gpu = table.require("Kernel Name"), table.find("Device"), table.find(_GPU_NAME)
    # The report's window writes each unit in the header, as in `gpu__time_duration.sum [us]`.
    titles = [title.lower().removesuffix("]").partition(" [") for title in table.titles]
    metrics = {column: metric for column, (metric, _, _) in enumerate(titles) if is_wanted(metric)}
    metric_units = [unit for _, _, unit in titles]
    for row in table.rows(least_filled=1):
        if not row.text(name) and not any(row.text(column)[:1].isdigit() for column in metrics):
            # The command line writes them in a row below the header.
            metric_units = row.cells
            continue
        numbers = {metric: _number(row, c, metric, metric_units[c]) for c, metric in metrics.items()}
        if row.text(gpu):
            meta["gpu"] = row.text(gpu)
        yield Launch(row.name(name), row.text(device), 1, {m: n for m, n in numbers.items() if n is not None})


def _number(row: Row, column: int | None, metric: str, unit: str) -> Decimal | None:
    if column is None or row.text(column).lower() in _MISSING:
        return None
    scale = scale_of(metric, unit)
    if scale is None:
        raise row.error(column, f"and {metric} has the unit {unit[:40]!r}, which opprof does not know.")
    return row.number(column, is_whole=scale == 1) * scale
