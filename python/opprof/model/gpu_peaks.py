"""A GPU's limits for a trace, which carries no measured ones: its maker's peaks, or the user's."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opprof.errors import UsageError
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.kernel_names import short_names
from opprof.model.limits import Curve, DeviceLimits, Limits, Peak
from opprof.model.record import HOST_DEVICE

BANDWIDTH, TF32 = "bandwidth", "tf32"
# The values of `Limits.sweep` for limits that no sweep measured.
PUBLISHED, GIVEN = "published", "given"

# Memory in TB/s, then dense TFLOP/s on the fastest units for each type. 0: none, or none published.
_COLUMNS = (BANDWIDTH, "float64", "float32", TF32, "float16", "bfloat16", "float8")
# By a pattern for the driver's name of the GPU. The first match counts.
_GPUS: dict[str, tuple[str, tuple[float, ...]]] = {
    "V100 PCIe": (r"V100.PCIE", (0.9, 7, 14, 0, 112, 0, 0)),
    "V100 SXM2": (r"V100", (0.9, 7.8, 15.7, 0, 125, 0, 0)),
    "T4": (r"T4", (0.32, 0, 8.1, 0, 65, 0, 0)),
    "A10": (r"A10", (0.6, 0, 31.2, 62.5, 125, 125, 0)),
    "A100 40GB": (r"A100.*40GB", (1.555, 19.5, 19.5, 156, 312, 312, 0)),
    "A100 80GB PCIe": (r"A100.*PCIE", (1.935, 19.5, 19.5, 156, 312, 312, 0)),
    "A100 80GB SXM": (r"A100", (2.039, 19.5, 19.5, 156, 312, 312, 0)),
    "L4": (r"L4", (0.3, 0, 30.3, 60, 121, 121, 242)),
    "L40S": (r"L40S", (0.864, 0, 91.6, 183, 362, 362, 733)),
    "H100 PCIe": (r"H100.PCIE", (2, 51, 51, 378, 756, 756, 1513)),
    "H100 SXM": (r"H100(?!.NVL)", (3.35, 67, 67, 494, 989, 989, 1979)),
    "H200 SXM": (r"H200(?!.NVL)", (4.8, 67, 67, 494, 989, 989, 1979)),
    "B200": (r"B200", (7.7, 37, 75, 1100, 2250, 2250, 4500)),
    "MI210": (r"MI210", (1.6, 45.3, 45.3, 0, 181, 181, 0)),
    "MI300A": (r"MI300A", (5.3, 122.6, 122.6, 490.3, 980.6, 980.6, 1961.2)),
    "MI300X": (r"MI300X", (5.3, 163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9)),
    "MI325X": (r"MI325X", (6, 163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9)),
    "MI350X": (r"MI350X", (8, 72.1, 144.2, 0, 2309.6, 2309.6, 4614)),
}
# A slice of a GPU has a part of its peaks.
_PARTITION = re.compile(r"\bMIG\b|GRID")
_PEAK = re.compile(r"(\w+)\s*=\s*([\d.]+(?:e\+?\d+)?)\s*([GTP]?)(?:B|FLOP|FLOPS|OP)?(?:/s)?", re.IGNORECASE)
_PREFIXES = {"": 1, "G": 1e9, "T": 1e12, "P": 1e15}

_WAYS_TO_GIVE_PEAKS = (
    f"Give --gpu with one of {', '.join(_GPUS)}; or its peaks, as in --gpu bandwidth=2TB/s,bfloat16=300T."
)


def with_published_peaks(contents: Contents) -> Contents:
    """Unchanged unless the file names a GPU of the table, and some record has work to hold against it."""
    name, limits = contents.meta.get("gpu") if "imported" in contents.meta else None, contents.limits
    if limits is not None:
        # A saved profile keeps the peaks that were chosen for it.
        name = limits.machine if limits.sweep == PUBLISHED else None
    model = _model_of(name) if isinstance(name, str) else None
    return with_gpu(contents, model) if model and _has_work_on_gpu(contents) else contents


def why_no_roofline(contents: Contents) -> str | None:
    """For another tool's file: what it lacks, and the way out."""
    if "imported" not in contents.meta:
        return None
    if not _has_work_on_gpu(contents):
        return (
            "it gives no GPU kernel's bytes or operations, which a roofline needs. Record with PyTorch's "
            "record_shapes=True, or with ncu --metrics dram__bytes_read.sum,dram__bytes_write.sum."
        )
    if contents.limits is not None:
        return None
    name = contents.meta.get("gpu")
    cause = f"opprof has no published peaks for its GPU, {name!r}." if name else "it does not name its GPU."
    return f"{cause} {_WAYS_TO_GIVE_PEAKS}"


def _has_work_on_gpu(contents: Contents) -> bool:
    return any(r.device != HOST_DEVICE and (r.bytes_in or r.bytes_out or r.flops) for r in contents.records)


def with_gpu(contents: Contents, gpu: str) -> Contents:
    """`gpu` is a GPU's name, or peaks such as `bandwidth=2TB/s,bfloat16=300T`."""
    if "imported" not in contents.meta:
        raise UsageError("a GPU's peaks are for another tool's file; this profile carries measured limits.")
    if "=" in gpu:
        model, origin, peaks = "your GPU", GIVEN, _parsed(gpu)
    elif known := _model_of(gpu):
        peaks = {key: tera * 1e12 for key, tera in zip(_COLUMNS, _GPUS[known][1], strict=True) if tera}
        model, origin = known, PUBLISHED
    else:
        raise UsageError(f"opprof has no published peaks for {gpu!r}. {_WAYS_TO_GIVE_PEAKS}")
    devices = sorted({r.device for r in contents.records if r.device and r.device != HOST_DEVICE})
    limits = tuple(_device_limits(device, model, peaks) for device in devices)
    return replace(contents, limits=Limits(machine=model, devices=limits, sweep=origin))


def peak_notes(contents: Contents, faster: Sequence[str]) -> list[str]:
    """Says which peaks the limits are, unless they were measured. The ops in `faster` beat them."""
    limits = contents.limits
    if limits is None or limits.sweep not in (PUBLISHED, GIVEN) or not limits.devices:
        return []
    gpu = limits.devices[0]
    used = {dtype for record in contents.records if record.flops for dtype in record.dtypes or ()}
    rates = [f"memory {units.byte_rate(curve.at(1))}" for curve in gpu.bandwidth] + [
        f"{peak.dtype} {units.op_rate(peak.flops_per_second)}"
        for peak in gpu.arithmetic
        if any(dtype.startswith(peak.dtype) for dtype in used)
    ]
    whose = (
        f"the published peaks of the {limits.machine}, which real kernels do not reach"
        if limits.sweep == PUBLISHED
        else "the peaks that you gave"
    )
    notes = [f"Limits are {whose}: {', '.join(rates)}."]
    if faster:
        notes.append(
            f"Calls of {units.listed(list(short_names(faster).values()), 3)} beat these peaks, and are not "
            "judged: they found their data in a cache, or did less than their op's sizes say."
        )
    return notes


def published_bandwidth(name: str) -> float | None:
    """In bytes a second, for the driver's name of a GPU."""
    model = _model_of(name)
    return None if model is None else _GPUS[model][1][_COLUMNS.index(BANDWIDTH)] * 1e12


def _model_of(name: str) -> str | None:
    if _PARTITION.search(name):
        return None
    if name in _GPUS:
        return name
    matches = (m for m, (pattern, _) in _GPUS.items() if re.search(rf"\b{pattern}\b", name[:200], re.I))
    return next(matches, None)


def _parsed(text: str) -> dict[str, float]:
    peaks = {}
    for part in text.split(","):
        match = _PEAK.fullmatch(part.strip())
        try:
            rate = float(match[2]) * _PREFIXES[match[3].upper()] if match else math.nan
        except ValueError:
            rate = math.nan
        # The lower bound catches a figure whose prefix was left out.
        if match is None or match[1].lower() not in _COLUMNS or not 1e8 <= rate <= 1e18:
            raise UsageError(
                f"{part.strip()!r} is no peak. Give one of {', '.join(_COLUMNS)}, and a rate for each second "
                "with G, T or P, as in bandwidth=2TB/s,bfloat16=300T."
            )
        peaks[match[1].lower()] = rate
    if BANDWIDTH not in peaks:
        raise UsageError("the peaks need the memory's bandwidth, as in bandwidth=2TB/s,bfloat16=300T.")
    return peaks


def _device_limits(device: str, name: str, peaks: Mapping[str, float]) -> DeviceLimits:
    return DeviceLimits(
        device=device,
        name=name,
        # The same rate at every size; two points give the plot a line.
        bandwidth=(Curve("copy", ((1 << 10, peaks[BANDWIDTH]), (1 << 34, peaks[BANDWIDTH]))),),
        arithmetic=tuple(Peak(dtype, rate) for dtype, rate in peaks.items() if dtype != BANDWIDTH),
    )
