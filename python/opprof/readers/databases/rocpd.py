"""The schema of rocprofv3's database. Its tables' names end in a UUID, and its views hide that."""

from opprof.model import units
from opprof.model.imported import API, COPY, KERNEL, RANGE
from opprof.readers.databases.database import Database, quoted
from opprof.readers.databases.schema import KernelTable, Schema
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
    has_names = {"product_name", "type"} <= database.columns(_AGENTS)
    return Schema(
        file_kind="rocprofv3's database",
        kernel_tables=_kernel_tables(database),
        device_work=_device_work(database),
        host_spans=_host_spans(database),
        gpu_names=f"SELECT product_name FROM {_AGENTS} WHERE type = 'GPU'" if has_names else None,
        if_no_kernels="Run rocprofv3 with --kernel-trace.",
        notes=[*notes, COUNTERS_NOTE] if has_counters else notes,
        has_timeline=not has_counters,
    )


def _kernel_tables(database: Database) -> list[KernelTable]:
    """One for each process. The view `kernels` joins eight tables for each row, which is far slower."""
    uuids = [t.removeprefix(_DISPATCHES) for t in sorted(database.stored_tables) if t.startswith(_DISPATCHES)]
    return [
        KernelTable(
            _DISPATCHES + uuid,
            "kernel_id",
            "agent_id",
            f"SELECT id, display_name FROM {quoted(_SYMBOLS + uuid)}",
            f"SELECT id, logical_index FROM {quoted(_AGENTS + uuid)}",
        )
        for uuid in uuids
    ]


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
