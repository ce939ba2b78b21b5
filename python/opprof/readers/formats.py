"""Tells a file's format by its content, and hands it to the reader for that format."""

import contextlib
import re
from collections.abc import Iterator
from itertools import chain

from opprof.errors import ProfileFileError, UsageError
from opprof.model.contents import Contents
from opprof.model.file.decoding import MAX_FILE_BYTES, read_stream, too_large
from opprof.model.file.reader import read_contents
from opprof.readers import foreign_files
from opprof.readers.io.source import SQLITE_MAGIC, Source, open_source
from opprof.readers.request import Request
from opprof.system.messages import warn

_OWN = re.compile(r'"format"\s*:\s*"opprof"')
_OWN_TRACE = re.compile(r'"dropped_events"\s*:\s*\d+\s*\}\s*,\s*"traceEvents"')
_OBJECT = re.compile(r'\s*\{\s*("|\}|$)')
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_TRACE_KEY = re.compile(r'"(traceEvents|deviceProperties|computeProperties|distributedInfo)"\s*:')
_EVENT_KEY = re.compile(r'"ph"\s*:')
_ONNX_EVENT = re.compile(r'"cat"\s*:\s*"(Session|Node)"')
_XLA_PROCESS = re.compile(r'"name"\s*:\s*"[^"]{0,200}/(host:CPU|device:[A-Z]+:\d+)')
_NCU_SECTION = re.compile(
    r"^[^\S\n]*(Section: \w|Metric Name\s\s+Metric Unit|gpu__time_duration\.sum\s\s)", re.I | re.M
)
_NCU_LAUNCH = re.compile(r", (Context \d+, Stream \d|Invocations \d|\d+ invocations)", re.I)
_ROCPROF_KEY = re.compile(r'"rocprofiler-sdk-tool"\s*:')
_BENCHMARK_KEY = re.compile(r'"benchmarks"\s*:')


def read_file(path: str, request: Request) -> Contents:
    """A cut-off file is announced at once, because a program that loads one may never print its notes."""
    with open_source(path) as source:
        contents = _read(source, request)
    if source.is_cut_off:
        warn(f"{path}: it is cut off; what is whole in it was read.")
    return contents


def _read(source: Source, request: Request) -> Contents:
    head = source.head
    is_object, is_list = _OBJECT.match(head), _LIST_OF_OBJECTS.match(head)
    if not head.strip() or (is_object and _OWN.search(head)):
        return _read_own(source, request)
    if advice := foreign_files.advice_by_content(source):
        raise source.error(advice)
    # The readers are imported as needed, so that our own profiles load at once.
    if source.head_bytes.startswith(SQLITE_MAGIC):
        from opprof.readers.databases.reader import read_database

        return read_database(source, request)
    if is_object and _OWN_TRACE.search(head):
        raise source.error(
            "it is a timeline that opprof exported, not a profile. Open it in Perfetto. "
            "To keep both, record with --record-timeline -o run.json, and convert that."
        )
    if (is_object and _TRACE_KEY.search(head)) or (is_list and _EVENT_KEY.search(head)):
        return _read_trace(source, request)
    if is_object and _ROCPROF_KEY.search(head):
        from opprof.readers.kernel_tables.rocprof_json import read_rocprof_json

        return read_rocprof_json(source, request)
    if is_object and _BENCHMARK_KEY.search(head):
        raise source.error(
            "it is the output of Google Benchmark, not a profile. See 'opprof bandwidth --help'."
        )
    if is_object:
        # A tool that sorts keys may have moved ours beyond the head.
        with _listing_known_formats():
            return _read_own(source, request)
    if is_list:
        from opprof.readers.io.json_table import rewrite_as_csv

        rewrite_as_csv(source)
    elif _NCU_SECTION.search(head.replace("\r", "\n")) and _NCU_LAUNCH.search(head):
        from opprof.readers.nsight_compute.console import read_ncu_console

        return read_ncu_console(source, request)
    return _read_tables(source, request)


@contextlib.contextmanager
def _listing_known_formats() -> Iterator[None]:
    try:
        yield
    except ProfileFileError as error:
        raise ProfileFileError(f"{error} {foreign_files.KNOWN_FORMATS}") from None


def _read_own(source: Source, request: Request) -> Contents:
    if source.size_bytes > MAX_FILE_BYTES:
        raise too_large(source.name)
    contents = read_contents(read_stream(source.data, source.name), source.name)
    if request.ops is not None:
        raise UsageError(f"{source.name} is an opprof profile, which has one set of ops; leave ops out.")
    return contents


def _read_trace(source: Source, request: Request) -> Contents:
    from opprof.readers.traces import chrome, jax_trace, onnx_trace, torch_trace

    dialect: type[chrome.Dialect] = torch_trace.TorchDialect
    if _ONNX_EVENT.search(source.head):
        dialect = onnx_trace.OnnxDialect
    elif _XLA_PROCESS.search(source.head):
        dialect = jax_trace.JaxDialect
    return chrome.read_chrome_trace(source, request, dialect)


def _read_tables(source: Source, request: Request) -> Contents:
    from opprof.readers.io.table import tables_in
    from opprof.readers.kernel_tables import kernel_columns
    from opprof.readers.kernel_tables.tables import read_kernel_tables
    from opprof.readers.llama_cpp import graph_profile
    from opprof.readers.nsight_compute import tables as ncu

    readers = {
        graph_profile.is_header: graph_profile.read_graph_profile,
        ncu.is_header: ncu.read_ncu_tables,
        kernel_columns.is_header: read_kernel_tables,
    }
    tables = tables_in(source, lambda keys: any(is_header(keys) for is_header in readers))
    with _listing_known_formats():
        first = next(tables, None)
    if first is None:
        raise source.error(foreign_files.advice_on_unknown(source))
    read = next(read for is_header, read in readers.items() if is_header(first.keys))
    return read(source, chain([first], tables), request)
