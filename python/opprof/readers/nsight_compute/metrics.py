"""Turns each launch's metrics into a record: its time, and its bytes and operations if they were counted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.gpu_peaks import TF32
from opprof.model.imported import KERNEL, MEASURED_WORK
from opprof.model.record import Record
from opprof.readers.gpu.durations import MAX_ROWS, Durations, figures_of, row_record
from opprof.readers.gpu.timed_calls import gpu_name
from opprof.readers.io.numbers import MAX_NUMBER
from opprof.readers.io.source import Source
from opprof.readers.request import Request, imported_contents

# Metrics' names are in small letters here. Some files give the time under both names.
TIMES = ("gpu__time_duration.sum", "duration", "gpu__time_duration.avg")
_READ, _WRITTEN, _MOVED = "dram__bytes_read.sum", "dram__bytes_write.sum", "dram__bytes.sum"
_CYCLES = ("smsp__cycles_elapsed.avg", "sm__cycles_elapsed.avg")
_INSTRUCTION = re.compile(r"sm(?:sp)?__sass_thread_inst_executed_op_([dfh])(add|mul|fma)_pred_on\.sum")
_TENSOR = re.compile(r"sm(?:sp)?__ops_path_tensor_src_([a-z\d_]+?)(?:_dst_([a-z\d]+))?\.sum")
_PER_CYCLE, _PER_SECOND = ".per_cycle_elapsed", ".per_second"
_USES_TENSOR_CORES = re.compile(
    r"(?<!f)mma(?!_gemm_f32f32_f32f32)|tensorop|nvjet|flash|fmha|[sh]1?688|[sh]884|16816"
)
_DTYPES = {"d": "float64", "f": "float32", "h": "float16", "fp64": "float64", "fp16": "float16"}
_DTYPES |= {"bf16": "bfloat16", "tf32": TF32, "fp8": "float8"}

# Times become ns, and rates are for each second.
_SECONDS_NS = {"n": 1, "u": 10**3, "m": 10**6, "": 10**9}
_TIME_UNIT = re.compile(r"([num]?)s(?:ec(?:ond)?s?)?")
_PREFIXES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_SCALED_UNIT = re.compile(r"([kmgt]?)(?:bytes?|b|hz)")
_NOTE = (
    "Nsight Compute times each kernel alone, by default at base clocks and with cold caches, "
    "so the program's own times may differ."
)


def is_wanted(metric: str) -> bool:
    stem = metric.removesuffix(_PER_CYCLE).removesuffix(_PER_SECOND)
    if stem in _CYCLES:
        return True
    is_count = _INSTRUCTION.fullmatch(stem) or (_TENSOR.fullmatch(stem) and "sparsity" not in stem)
    return metric in (*TIMES, _READ, _WRITTEN, _MOVED) or bool(is_count and not metric.endswith(_PER_SECOND))


def scale_of(metric: str, unit: str) -> Decimal | None:
    """What a value is multiplied by; None if the unit does not fit the metric."""
    unit = unit.lower().replace("µ", "u").replace("μ", "u")
    if metric in TIMES:
        return Decimal(_SECONDS_NS[match[1]]) if (match := _TIME_UNIT.fullmatch(unit)) else None
    if match := _SCALED_UNIT.fullmatch(unit):
        return Decimal(_PREFIXES[match[1]])
    if metric.endswith(_PER_SECOND):
        match = _TIME_UNIT.fullmatch(unit.removeprefix("cycle/"))
        return Decimal(10**9) / _SECONDS_NS[match[1]] if match else None
    return None if metric.startswith("dram") else Decimal(1)


@dataclass
class Launch:
    """One launch, or in a summary the average of `calls` of them."""

    name: str
    device: str
    calls: int = 1
    metrics: dict[str, Decimal] = field(default_factory=dict)
    least_ns: Decimal | None = None
    most_ns: Decimal | None = None


def launch_contents(
    source: Source, launches: Iterable[Launch], request: Request, meta: Mapping[str, Any]
) -> Contents:
    """`meta` is read after the launches."""
    rows: dict[tuple[object, ...], int] = {}
    summaries: list[Record] = []
    durations, untimed = Durations(), 0
    sums: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for launch in launches:
        time_ns = next((launch.metrics[name] for name in TIMES if name in launch.metrics), None)
        if time_ns is None:
            untimed += launch.calls
            continue
        amounts, dtypes = _work(launch, time_ns)
        if max([round(time_ns), *amounts.values()]) * launch.calls > MAX_NUMBER:
            raise OverflowError
        # Launches of one size share a record, so that each size is held against its own limit.
        size_class = max(0, (amounts.get("bytes_in", 0) + amounts.get("bytes_out", 0)).bit_length() - 1)
        key = launch.name, gpu_name(launch.device), dtypes, size_class, tuple(amounts)
        if len(rows) + len(summaries) >= MAX_ROWS:
            raise source.error(f"it has more than {MAX_ROWS:,} different kernels, the limit.")
        if launch.calls == 1:
            row = rows.setdefault(key, len(rows))
            durations.add(row, round(time_ns))
            sums[row].update(amounts)
        else:
            figures = figures_of(launch.calls, round(time_ns * launch.calls))
            if launch.least_ns is not None and launch.most_ns is not None:
                figures |= {"min_ns": round(launch.least_ns), "max_ns": round(launch.most_ns)}
            summaries.append(
                _record(key, figures, {name: each * launch.calls for name, each in amounts.items()})
            )
    records = [*(_record(key, durations.figures(row), sums[row]) for key, row in rows.items()), *summaries]
    if untimed and not records:
        raise source.error(
            "its kernels have no times. Run ncu with --metrics gpu__time_duration.sum as well."
        )
    if untimed:
        source.warn(f"Launches without a time were left out: {untimed:,}.")
    kinds = [KERNEL] if records else []
    kind = request.choose(source, kinds)
    meta = {**meta, MEASURED_WORK: True}
    return imported_contents(source, "Nsight Compute", kind, kinds, records, meta=meta, notes=[_NOTE])


def _record(key: tuple[Any, ...], figures: dict[str, Any], amounts: Mapping[str, int]) -> Record:
    name, device, dtypes, size_class, _ = key
    fields: dict[str, Any] = {**figures, **amounts, "dtypes": dtypes}
    if "dram_bytes" in fields:
        fields["counters"] = FrozenDict(dram_bytes=fields.pop("dram_bytes"))
    return row_record(KERNEL, name, device, fields | ({"size_class": size_class} if size_class else {}))


def _work(launch: Launch, time_ns: Decimal) -> tuple[dict[str, int], tuple[str, ...] | None]:
    """The amounts of one call that are known, and the type in which most operations were done."""
    metrics = launch.metrics
    names = {"bytes_in": _READ, "bytes_out": _WRITTEN, "dram_bytes": _MOVED}
    amounts = {name: round(metrics[metric]) for name, metric in names.items() if metric in metrics}
    flops = _flops(launch, time_ns)
    if not flops:
        return amounts, None
    amounts["flops"] = round(sum(flops.values()))
    return amounts, (max(flops, key=flops.__getitem__),) if amounts["flops"] else None


def _flops(launch: Launch, time_ns: Decimal) -> dict[str, Decimal]:
    """By type. Empty if the counters that were collected may have missed the kernel's work."""
    metrics = dict(launch.metrics)
    cycles = [metrics[name] for name in _CYCLES if name in metrics] + [
        metrics[name + _PER_SECOND] * time_ns / 10**9 for name in _CYCLES if name + _PER_SECOND in metrics
    ]
    for name, value in launch.metrics.items():
        if cycles and name.endswith(_PER_CYCLE):
            metrics.setdefault(name.removesuffix(_PER_CYCLE), value * cycles[0])

    counts: defaultdict[str, dict[str | None, Decimal]] = defaultdict(dict)
    tensor: defaultdict[str, dict[str | None, Decimal]] = defaultdict(dict)
    for name, value in metrics.items():
        if match := _INSTRUCTION.fullmatch(name) or _TENSOR.fullmatch(name):
            (counts if match.re is _INSTRUCTION else tensor)[match[1]][match[2]] = value
    flops: defaultdict[str, Decimal] = defaultdict(Decimal)
    for source_type, by_target in tensor.items():
        # The metric that names no target type is the sum of those that do.
        if total := by_target.get(None, sum(by_target.values(), Decimal())):
            flops[_DTYPES.get(source_type, source_type)] += total
    if not flops and _USES_TENSOR_CORES.search(launch.name):
        return {}
    complete = {precision: each for precision, each in counts.items() if len(each) == 3}
    for precision, each in complete.items():
        # A half-precision instruction works on two numbers.
        flops[_DTYPES[precision]] += (each["add"] + each["mul"] + 2 * each["fma"]) * (1 + (precision == "h"))
    return flops if any(flops.values()) or len(complete) == 3 else {}
