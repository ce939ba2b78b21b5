"""The schema of rocprofv3's database. Its tables' names end in a UUID, so it is read through its views."""

from opprof.model import units
from opprof.model.imported import API, COPY, KERNEL, RANGE
from opprof.readers.databases.database import Database
from opprof.readers.databases.schema import TOTALS, Schema
from opprof.readers.gpu.activity import COUNTERS_NOTE

_DISPATCHES, _SYMBOLS, _AGENTS = "rocpd_kernel_dispatch", "rocpd_info_kernel_symbol", "rocpd_info_agent"
_UNREAD = {
    "rocpd_pmc_event": "counters",
    "rocpd_memory_allocate": "allocations",
    "rocpd_sample": "marks and samples",
}


def is_rocpd(database: Database) -> bool:
    return "kernels" in database.tables and any(table.startswith("rocpd_") for table in database.tables)


def rocpd_schema(database: Database) -> Schema:
    unread = [noun for table, noun in _UNREAD.items() if database.has_rows(table)]
    # rocprof-sys keeps its samples of the whole system there too, and runs kernels as they come.
    has_counters = "counters" in unread and database.has_rows("counters_collection")
    notes = [f"Not read: the file's {units.listed(unread)}."] if unread else []
    has_tables = {_DISPATCHES, _SYMBOLS, _AGENTS} <= database.tables
    has_names = {"product_name", "type"} <= database.columns(_AGENTS)
    return Schema(
        file_kind="rocprofv3's database",
        kernel_table=_DISPATCHES if has_tables else "kernels",
        # The view joins seven tables for each kernel, which takes several times as long.
        kernel_totals=f"""SELECT
            (SELECT display_name FROM {_SYMBOLS} S WHERE S.id = kernel_id AND S.guid = K.guid),
            (SELECT logical_index FROM {_AGENTS} A WHERE A.id = agent_id AND A.guid = K.guid), {TOTALS}
            FROM (SELECT kernel_id, agent_id, guid, "end" - start AS d FROM {_DISPATCHES}) K WHERE {{where}}
            GROUP BY kernel_id, agent_id, guid"""
        if has_tables
        else f"""SELECT name, agent_log_index, {TOTALS} FROM (SELECT *, "end" - start AS d FROM kernels)
            WHERE {{where}} GROUP BY 1, 2""",
        device_work=_device_work(database),
        host_spans=_host_spans(database),
        gpu_names=f"SELECT product_name FROM {_AGENTS} WHERE type = 'GPU'" if has_names else None,
        if_no_kernels="Run rocprofv3 with --kernel-trace.",
        notes=[*notes, COUNTERS_NOTE] if has_counters else notes,
        has_timeline=not has_counters,
    )


def _device_work(database: Database) -> list[tuple[str, str]]:
    """A kernel or copy has the `stack_id` of the API call that launched it."""
    devices = {"kernels": (KERNEL, database.optional("kernels", "agent_log_index")[0])}
    if "memory_copies" in database.tables:
        gpu = "CASE dst_agent_type WHEN 'GPU' THEN dst_agent_log_index ELSE src_agent_log_index END"
        devices["memory_copies"] = COPY, gpu
    queries = []
    for view, (kind, device) in devices.items():
        stream, queue, process, link = database.optional(view, "stream_id", "queue_id", "pid", "stack_id")
        columns = f'start, "end", name, {device}, coalesce({stream}, {queue}), {process}, {link}'
        queries.append((kind, f"SELECT {columns} FROM {view}"))
    return queries


def _host_spans(database: Database) -> list[tuple[str, str]]:
    if "regions" not in database.tables:
        return []
    process, thread, link, data = database.optional("regions", "pid", "tid", "stack_id", "extdata")
    # A range is named after the function that opened it, and its own name is in its data.
    message = f"coalesce(CASE WHEN json_valid({data}) THEN json_extract({data}, '$.message') END, name)"
    is_range = "coalesce(category, '') LIKE 'MARKER_CORE%'"
    return [
        (kind, f'SELECT start, "end", {name}, {process}, {thread}, {link} FROM regions WHERE {condition}')
        for kind, name, condition in ((RANGE, message, is_range), (API, "name", f"NOT {is_range}"))
    ]
