"""Files that we recognise and do not read, each with the command that makes one that we do."""

import re
import shlex
from collections.abc import Collection

from opprof.readers.io.source import Source

KNOWN_FORMATS = (
    "opprof reads its own profiles (.json); rocprof's statistics, traces and databases (.csv, .json, .db); "
    "nsys's summaries, traces and exports (.csv, .json, .sqlite); Nsight Compute's CSV and console text; "
    "PyTorch traces, JAX traces and ONNX Runtime's profiles (.json, .json.gz); "
    "and llama.cpp's graph profiler."
)

# {file} stands for the file's name.
_NSYS = (
    "it is an Nsight Systems report. Export it with `nsys export --type sqlite {file}`, "
    "and give the .sqlite file."
)
_NCU = (
    "it is an Nsight Compute report. Export it with `ncu --import {file} --csv --page raw > kernels.csv`, "
    "and give that file."
)
_NVPROF = (
    "it is nvprof's output, which opprof does not read. Record with `nsys profile --export=sqlite`, "
    "and give the .sqlite file."
)
_NVPROF_DATABASE = (
    "it is nvprof's database. Convert it with `nsys import {file}` and `nsys export --type sqlite`, "
    "or record with `nsys profile --export=sqlite`, and give the .sqlite file."
)
_XPLANE = (
    "it is an XPlane file of XLA's profiler. Give the .trace.json.gz file that JAX writes beside it; "
    "create_perfetto_trace=True makes sure of one."
)
_PROTON = (
    "it is a profile of Triton's Proton. Read it with proton-viewer, or record with torch.profiler, "
    "and give that trace."
)
_ROCPROFV3 = (
    "Record with `rocprofv3 --kernel-trace --hip-runtime-trace`, and give its .db or kernel_trace.csv."
)

# Protobuf: a length, perhaps an id, and the name of a plane.
_FIRST_PLANE = rb"(?s)\n.{1,5}?(\x08.{1,10}?)?\x12.(/host:|/device:|Task Environment)"
# Each is matched at the start of the file.
_BY_CONTENT = {
    rb"NVIDIA Tegra Profiler Report": _NSYS,
    rb"NVR\0": _NCU,
    _FIRST_PLANE: _XPLANE,
    rb'\s*\[\s*\{\s*"(children|frame)"\s*:': _PROTON,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": (
        "it is a spreadsheet or an archive. Save the table as CSV, or unpack it."
    ),
    rb"BZh9|\xfd7zXZ|\x28\xb5\x2f\xfd": "it is compressed, and not with gzip. Unpack it first.",
}
_NVPROF_TEXT = re.compile(
    r'^(==\d+== (NVPROF is profiling|Profiling (result|application):)|[ "]*GPU activities[:"])', re.MULTILINE
)
_BY_ENDING = {
    (".nsys-rep", ".qdrep", ".qdstrm"): _NSYS,
    (".ncu-rep", ".ncu-repz", ".nsight-cuprof-report"): _NCU,
    (".xplane.pb",): _XPLANE,
    (".hatchet", ".hatchet_msgpack"): _PROTON,
}
# By tables that only this tool writes.
_BY_TABLES = {
    ("StringTable",): _NVPROF_DATABASE,
    ("rocpd_op",): f"it is a database of rocmProfileData (.rpd), not of rocprofv3. {_ROCPROFV3}",
    ("compute_workload",): (
        "it is rocprof-compute's analysis database. Give the pmc_perf.csv file in the workload's folder."
    ),
    ("A", "top"): "it is the database of rocprof v1. Give the .stats.csv or .csv file beside it.",
}


def advice_by_content(source: Source) -> str | None:
    for pattern, advice in _BY_CONTENT.items():
        if re.match(pattern, source.head_bytes):
            return _naming(advice, source)
    return _NVPROF if _NVPROF_TEXT.search(source.head) else None


def advice_on_unknown(source: Source) -> str:
    """The name counts only once the content has said nothing."""
    for endings, advice in _BY_ENDING.items():
        if source.name.lower().endswith(endings):
            return _naming(advice, source)
    return f"it is in no format that opprof knows. {KNOWN_FORMATS}"


def advice_on_database(source: Source, tables: Collection[str]) -> str:
    for marks, advice in _BY_TABLES.items():
        if all(table in tables for table in marks):
            return _naming(advice, source)
    return (
        "it is a database with a schema that opprof does not know. "
        "It reads those of `nsys export --type sqlite` and of rocprofv3."
    )


def _naming(advice: str, source: Source) -> str:
    return advice.format(file=shlex.quote(source.name))
