"""Reads a database as a trace or, if it is large, only sums its kernels."""

import re
from collections.abc import Iterator
from typing import Any

from opprof.errors import ProfileFileError
from opprof.model.contents import Contents
from opprof.model.imported import API, KERNEL
from opprof.readers import foreign_files
from opprof.readers.databases.database import Database, open_database
from opprof.readers.databases.nsys import is_nsys, nsys_schema
from opprof.readers.databases.range_names import op_or_scope
from opprof.readers.databases.rocpd import is_rocpd, rocpd_schema
from opprof.readers.databases.schema import Schema, name_of
from opprof.readers.databases.totals import kernel_totals
from opprof.readers.io.numbers import MAX_NUMBER
from opprof.readers.io.sorted_spool import SortedSpool
from opprof.readers.io.source import Source
from opprof.readers.request import OPS, Request, imported_contents
from opprof.readers.traces.trace import BAD_TIMES, Trace

MOST_KERNELS_IN_CONTEXT = 200_000
_API_VERSION = re.compile(r"_v\d{4,5}$")
_TABLE_ALONE = (
    f"The file has over {MOST_KERNELS_IN_CONTEXT:,} kernels, so only their totals were read. For their "
    "scopes and the GPU's waits, which take longer, add --context (in Python, context=True)."
)


def read_database(source: Source, request: Request) -> Contents:
    with open_database(source) as database:
        if is_nsys(database):
            schema = nsys_schema(database)
        elif is_rocpd(database):
            schema = rocpd_schema(database)
        else:
            raise source.error(foreign_files.advice_on_database(source, database.tables))
        source.warnings += schema.notes
        if request.ops is None or OPS[request.ops] == KERNEL:
            kinds = _kinds(database, schema)
            if KERNEL not in kinds:
                raise _no_kernels(source, schema, kinds)
            tables = schema.kernel_tables
            if not request.context and any(
                database.has_rows(t.table, MOST_KERNELS_IN_CONTEXT) for t in tables
            ):
                records = [record for table in tables for record in kernel_totals(database, table)]
                return imported_contents(
                    source, schema.file_kind, KERNEL, kinds, records, notes=[_TABLE_ALONE]
                )
        with SortedSpool() as spool:
            trace = Trace(source, request, spool)
            _add_events(trace, database, schema)
            return trace.contents(schema.file_kind)


def _no_kernels(source: Source, schema: Schema, kinds: set[str]) -> ProfileFileError:
    others = " or ".join(f"--ops {name}" for name, kind in OPS.items() if kind in kinds)
    return source.error(
        f"{schema.file_kind} has no kernels. {schema.if_no_kernels}"
        + (f" For what it does have, give {others}." if others else "")
    )


def _kinds(database: Database, schema: Schema) -> set[str]:
    queries = (*schema.device_work, *schema.host_spans)
    return {kind for kind, query in queries if list(database.rows(f"{query} LIMIT 1"))}


def _add_events(trace: Trace, database: Database, schema: Schema) -> None:
    trace.on_device.has_timeline = schema.has_timeline
    if schema.gpu_names:
        trace.name_gpus(name for (name,) in database.rows(schema.gpu_names))
    for kind, query in schema.device_work:
        for start_ns, end_ns, name, device, stream, process, correlation in _timed(database, query):
            link = _link(process, correlation)
            trace.add_device_work(
                kind, name_of(name), device, (stream, process), start_ns, end_ns, link, link
            )
    for kind, query in schema.host_spans:
        for start_ns, end_ns, name, process, thread, correlation in _timed(database, query):
            times = (process, thread), start_ns, end_ns, _link(process, correlation)
            if kind == API:
                trace.add_api_call(_API_VERSION.sub("", name_of(name)), *times)
            elif isinstance(span := op_or_scope(name_of(name)), str):
                trace.add_range(span, *times)
            else:
                trace.add_op(span, *times)


def _timed(database: Database, query: str) -> Iterator[Any]:
    for row in database.rows(query):
        if type(row[0]) is type(row[1]) is int and -MAX_NUMBER <= row[0] <= row[1] <= MAX_NUMBER:
            yield row
        else:
            database.source.warn(BAD_TIMES)


def _link(process: object, correlation: object) -> int | None:
    """Each process counts its calls from 1."""
    if type(correlation) is not int or not correlation:
        return None
    return (process & 0x7FFFFF if type(process) is int else 0) << 40 | correlation & (1 << 40) - 1
