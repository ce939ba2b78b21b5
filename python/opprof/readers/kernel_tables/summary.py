"""Tables with a row for each kernel: rocprof's statistics and nsys's summaries."""

import re
from typing import Any

from opprof.model.record import Record
from opprof.readers.gpu.durations import MAX_ROWS, figures_of, row_record
from opprof.readers.gpu.timed_calls import gpu_name
from opprof.readers.io.row import Row
from opprof.readers.io.table import Table
from opprof.readers.kernel_tables import kernel_columns as columns
from opprof.readers.kernel_tables.kernel_columns import TimeColumn, time_column

# rocprofv3's domain_stats.csv has one such row for all kernels together.
_WHOLE_DOMAIN = re.compile(r"KERNEL_DISPATCH|[A-Z]+_API|MEMORY_(COPY|ALLOCATION)|SCRATCH_MEMORY")


def read_summary(table: Table, calls_column: int, total: TimeColumn) -> dict[str, list[Record]]:
    """Its records, by kind."""
    names = columns.name_columns(table)
    device, domain = table.find(*columns.DEVICE), table.find(*columns.DOMAIN)
    spread = [
        time_column(table, c, total.unit_ns) for c in (columns.MINIMUM, columns.MAXIMUM, columns.DEVIATION)
    ]
    rows: list[tuple[str, str, str, dict[str, Any]]] = []
    for row in table.rows():
        name = row.name(*names)
        if _WHOLE_DOMAIN.fullmatch(name):
            if domain is not None:
                continue
            raise row.error(names[0], "a whole domain. The kernels are in kernel_stats.csv.")
        if len(rows) >= MAX_ROWS:
            raise table.source.error(f"the table has more than {MAX_ROWS:,} rows, the limit.", row.line)
        if name.endswith("…"):
            table.source.warn(
                "nsys cut long names short, so a row may hold several kernels. --format csv keeps them."
            )
        figures = _figures(
            row.whole(calls_column), total.read_ns(row), *(_optional_ns(row, c) for c in spread)
        )
        rows.append((name, row.text(domain), gpu_name(row.text(device)), figures))

    table_kind = columns.kind_by_columns(table) or columns.kind_by_names([name for name, *_ in rows])
    records: dict[str, list[Record]] = {}
    for name, domain_name, gpu, figures in rows:
        kind = columns.kind_of_row(name, domain_name, table_kind)
        records.setdefault(kind, []).append(row_record(kind, name, gpu, figures))
    return records


def _optional_ns(row: Row, time: TimeColumn | None) -> float | None:
    if time is None or row.cells[time.column].lower() in ("", "nan", "-nan"):
        return None
    # Some files end without a line end, and no total depends on these cells.
    row = row._replace(ends_open=False)
    is_deviation = row.header.keys[time.column].startswith(columns.DEVIATION)
    return float(row.number(time.column) * time.unit_ns) if is_deviation else time.read_ns(row)


def _figures(
    calls: int, total_ns: int, min_ns: float | None, max_ns: float | None, deviation_ns: float | None
) -> dict[str, Any]:
    squares = None
    if calls and deviation_ns is not None and deviation_ns <= total_ns:
        squares = deviation_ns**2 * (calls - 1) + total_ns**2 / calls
    return {**figures_of(calls, total_ns), "min_ns": min_ns, "max_ns": max_ns, "run_sum_squares": squares}
