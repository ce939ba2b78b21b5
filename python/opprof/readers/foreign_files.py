"""Files that we recognise and do not read, each with the command that makes one that we do."""

import re
import shlex

from opprof.readers.io.source import Source

KNOWN_FORMATS = (
    "opprof reads its own profiles (.json); rocprof's statistics and traces (.csv; from rocprofv3 also .json "
    "and the printed summary); nsys's summaries and traces (.csv, .json or printed); "
    "PyTorch traces (.json, .json.gz); and the tables of llama.cpp's graph profiler."
)

_SQLITE = b"SQLite format 3\0"
_NSYS_REPORT = b"NVIDIA Tegra Profiler Report"
_ARCHIVES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_OTHER_COMPRESSION = (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_NSYS_TABLES = re.compile(rb"CUPTI_ACTIVITY_KIND|StringIds|TARGET_INFO")


def advice_by_content(source: Source) -> str | None:
    head = source.head_bytes
    if head.startswith(_NSYS_REPORT):
        return _nsys_advice("report", source)
    if head.startswith(_SQLITE):
        if b"rocpd_" in head:
            return f"it is a rocpd database. Export it with {_rocpd_export(source)}"
        if _NSYS_TABLES.search(head):
            return _nsys_advice("database", source)
        return f"it is a database. If rocprofv3 wrote it, export it with {_rocpd_export(source)}"
    if head.startswith(_ARCHIVES):
        return "it is a spreadsheet or an archive. Save the table as CSV, or unpack it."
    if head.startswith(_OTHER_COMPRESSION):
        return "it is compressed, and not with gzip. Unpack it first."
    return None


def advice_on_unknown(source: Source) -> str:
    """The name counts only once the content has said nothing."""
    if source.name.lower().endswith((".nsys-rep", ".qdrep")):
        return _nsys_advice("report", source)
    return f"it is in no format that opprof knows. {KNOWN_FORMATS}"


def _nsys_advice(noun: str, source: Source) -> str:
    return (
        f"it is an Nsight Systems {noun}. Export its kernels with "
        f"`nsys stats --report cuda_gpu_kern_sum --format csv --output . {shlex.quote(source.name)}`, "
        "and give the .csv file."
    )


def _rocpd_export(source: Source) -> str:
    command = f"rocpd convert -i {shlex.quote(source.name)} --output-format csv"
    return f"`{command}`, and give the kernel_trace.csv file."
