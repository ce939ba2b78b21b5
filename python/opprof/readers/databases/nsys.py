"""The schema of `nsys export --type sqlite`. A table with no rows may be absent."""

from opprof.model import units
from opprof.model.imported import API, COPY, KERNEL, RANGE
from opprof.readers.databases.database import Database
from opprof.readers.databases.schema import KernelTable, Schema
from opprof.readers.gpu.activity import GRAPH

_KERNELS, _COPIES, _MEMSETS, _GRAPHS, _CALLS = (
    f"CUPTI_ACTIVITY_KIND_{kind}" for kind in ("KERNEL", "MEMCPY", "MEMSET", "GRAPH_TRACE", "RUNTIME")
)
_RANGES, _GPUS = "NVTX_EVENTS", "TARGET_INFO_GPU"
# The waits that this lists are API calls too.
_REPEATED = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"
# By copyKind, as `nsys stats` names them.
_COPY_KINDS = """
    Unknown Host-to-Device Device-to-Host Host-to-Array Array-to-Host Array-to-Array Array-to-Device
    Device-to-Array Device-to-Device Host-to-Host Peer-to-Peer Unified_Host-to-Device Unified_Device-to-Host
    Unified_Device-to-Device
""".split()  # noqa: SIM905
_GRAPH_ADVICE = "Record with --cuda-graph-trace=node to see the kernels in CUDA graphs."


def is_nsys(database: Database) -> bool:
    return "StringIds" in database.tables


def nsys_schema(database: Database) -> Schema:
    has_graphs = database.has_rows(_GRAPHS)
    notes = [f"Graphs count as busy time, but are in no row. {_GRAPH_ADVICE}"] if has_graphs else []
    others = database.tables - {_KERNELS, _COPIES, _MEMSETS, _GRAPHS, _CALLS, _RANGES, _REPEATED}
    if unread := sorted(
        t for t in others if {"start", "end"} <= database.columns(t) and database.has_rows(t)
    ):
        notes.append(f"Not read, and in no total: the rows of {units.listed(unread, 12)}.")
    kernels = KernelTable(_KERNELS, "demangledName", "deviceId", "SELECT id, value FROM StringIds")
    return Schema(
        file_kind="Nsight Systems' database",
        kernel_tables=[kernels] if _KERNELS in database.stored_tables else [],
        device_work=_device_work(database),
        host_spans=_host_spans(database),
        gpu_names=f"SELECT name FROM {_GPUS}" if "name" in database.columns(_GPUS) else None,
        if_no_kernels=_GRAPH_ADVICE if has_graphs else "Record with `nsys profile --trace=cuda,nvtx`.",
        notes=notes,
    )


def _text(column: str) -> str:
    return f"(SELECT value FROM StringIds WHERE StringIds.id = {column})"


def _process(global_id: str) -> str:
    """A global id packs a process's and a thread's id, in 24 bits each."""
    return f"({global_id} >> 24 & 0xFFFFFF)"


def _device_work(database: Database) -> list[tuple[str, str]]:
    kind, source, target = database.optional(_COPIES, "copyKind", "srcKind", "dstKind")
    cases = " ".join(f"WHEN {n} THEN '{name.replace('_', ' ')}'" for n, name in enumerate(_COPY_KINDS))
    copy_name = f"""'[CUDA memcpy ' || CASE {kind} {cases} ELSE 'Unknown' END
        || CASE WHEN {kind} IN (1, 2) AND 0 IN ({source}, {target}) THEN ', pageable]' ELSE ']' END"""
    queries = []
    for table, row_kind, name in (
        (_KERNELS, KERNEL, _text("demangledName")),
        (_COPIES, COPY, copy_name),
        (_MEMSETS, COPY, "'[CUDA memset]'"),
        (_GRAPHS, GRAPH, "'[CUDA graph]'"),
    ):
        if table in database.tables:
            stream, process, link = database.optional(table, "streamId", "globalPid", "correlationId")
            columns = f'start, "end", {name}, deviceId, {stream}, {_process(process)}, {link}'
            queries.append((row_kind, f"SELECT {columns} FROM {table}"))
    return queries


def _host_spans(database: Database) -> list[tuple[str, str]]:
    thread = f"{_process('globalTid')}, globalTid & 0xFFFFFF"
    queries = []
    if _RANGES in database.tables:
        text, text_id = database.optional(_RANGES, "text", "textId")
        # A mark has no end.
        name = f"coalesce({text}, {_text(text_id)})"
        queries.append(
            (RANGE, f'SELECT start, "end", {name}, {thread}, NULL FROM {_RANGES} WHERE "end" IS NOT NULL')
        )
    if _CALLS in database.tables:
        queries.append(
            (API, f'SELECT start, "end", {_text("nameId")}, {thread}, correlationId FROM {_CALLS}')
        )
    return queries
