"""The table of a large Nsight Systems or rocprofv3 database, against one GROUP BY over it in sqlite3.

At full effort each database has 5 million kernels. The figure for memory is its growth from a fifth of that.
"""

import contextlib
import sqlite3
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import (
    BenchmarkError,
    Row,
    call_in_fresh_process,
    figure_row,
    interleave,
    paired_ratio,
    peak_resident_mib,
    ratio_row,
)

KERNELS = 5_000_000
# opprof reads a smaller database as a trace, so even the fifth must be larger than that.
LEAST_KERNELS = 1_050_000
NAMES, ROUNDS = 300, 4
TIME_TARGET, MEMORY_TARGET = 2, 1.2

_NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {})".format
_NAME = "'void kernel_' || i || '<float, 128>(float*, float const*, int)'"
_TIMES = "155000000000 + i * 9000, 155000001000 + i * 9000 + i * 7919 % 7000"
_GUID = "'00000096-88a3-78a3-98ca-18ea8b796f0d'"


def nsys_script(kernels: int) -> str:
    sizes = ", ".join(f"{part}{axis} INT" for part in ("grid", "block", "cluster") for axis in "XYZ")
    return f"""
        CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
        {_NUMBERS(NAMES)} INSERT INTO StringIds SELECT i, {_NAME} FROM n;
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start INT, "end" INT, deviceId INT, contextId INT,
            streamId INT, correlationId INT, globalPid INT, demangledName INT, shortName INT, {sizes});
        {_NUMBERS(kernels)} INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT {_TIMES}, i % 2, 1, 7, i,
            281476838981632, i / 2 * 31 % {NAMES}, 0, 512, 4, 1, 256, 1, 1, 0, 0, 0 FROM n;"""


def rocpd_script(kernels: int) -> str:
    return f"""
        CREATE TABLE rocpd_info_agent_1 (id INTEGER PRIMARY KEY, guid TEXT, logical_index INT);
        INSERT INTO rocpd_info_agent_1 VALUES (0, {_GUID}, 1), (1, {_GUID}, 2);
        CREATE TABLE rocpd_info_kernel_symbol_1 (id INTEGER PRIMARY KEY, guid TEXT, display_name TEXT);
        {_NUMBERS(NAMES)} INSERT INTO rocpd_info_kernel_symbol_1 SELECT i, {_GUID}, {_NAME} FROM n;
        CREATE TABLE rocpd_kernel_dispatch_1 (id INTEGER PRIMARY KEY, guid TEXT, agent_id INT, kernel_id INT,
            start INT, "end" INT);
        {_NUMBERS(kernels)} INSERT INTO rocpd_kernel_dispatch_1
            SELECT i, {_GUID}, i % 2, i / 2 * 31 % {NAMES}, {_TIMES} FROM n;
        CREATE VIEW kernels AS SELECT start, "end", display_name AS name
            FROM rocpd_kernel_dispatch_1 JOIN rocpd_info_kernel_symbol_1 S ON S.id = kernel_id;"""


# The baseline is the cheapest such query: it groups by the name's id, and joins nothing.
_GROUP_BY = 'SELECT {0}, count(*), sum("end" - start) FROM {1} GROUP BY {0}'.format
TOOLS = {
    "Nsight Systems": (nsys_script, _GROUP_BY("demangledName", "CUPTI_ACTIVITY_KIND_KERNEL")),
    "rocprofv3": (rocpd_script, _GROUP_BY("kernel_id", "rocpd_kernel_dispatch_1")),
}


def read(path: str, query: str | None) -> dict[str, float]:
    """With the query, or else with opprof. Imports are not timed."""
    import opprof.profile
    import opprof.readers.databases.reader

    start_s = time.perf_counter()
    if query is None:
        total_ns = sum(op.total_ns for op in opprof.load(path).ops)
    else:
        with contextlib.closing(sqlite3.connect(path)) as database:
            total_ns = sum(row[2] for row in database.execute(query))
    seconds = time.perf_counter() - start_s
    return {"seconds": seconds, "peak_mib": peak_resident_mib(), "total_ns": total_ns}


def write(path: Path, script: str) -> None:
    path.unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {script}")


def rows_for(tool: str, path: Path, kernels: int) -> list[Row]:
    script, query = TOOLS[tool]
    run = partial(call_in_fresh_process, "readers.vendor_databases", "read", str(path))
    write(path, script(kernels // 5))
    small_mib = run(None)["peak_mib"]
    write(path, script(kernels))
    last_runs = {}

    def seconds(name: str) -> float:
        last_runs[name] = run(query if name == "baseline" else None)
        return float(last_runs[name]["seconds"])

    ratio = paired_ratio(
        interleave({n: partial(seconds, n) for n in ("baseline", "opprof")}, ROUNDS), "opprof"
    )
    if last_runs["opprof"]["total_ns"] != last_runs["baseline"]["total_ns"]:
        raise BenchmarkError("opprof and sqlite3 give different totals")
    peak_mib = last_runs["opprof"]["peak_mib"]
    growth = f"  peak memory over that for a fifth of them ({peak_mib:.0f} of {small_mib:.0f} MiB)"
    return [
        ratio_row(f"{tool}, {kernels:,} kernels: time over one GROUP BY's", ratio, at_most=TIME_TARGET),
        figure_row(growth, peak_mib / small_mib, ".2f", "×", at_most=MEMORY_TARGET),
    ]


def measure(effort: float) -> list[Row]:
    kernels = max(LEAST_KERNELS, int(KERNELS * min(1, effort)))
    with tempfile.TemporaryDirectory() as folder:
        return [row for tool in TOOLS for row in rows_for(tool, Path(folder, "input"), kernels)]
