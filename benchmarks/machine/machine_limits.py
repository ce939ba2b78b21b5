"""The sweep beside likwid-bench and OpenBLAS, and how long it takes.

likwid-bench gives a mean over its passes, so the probe's mean is used too, and not its best.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
from harness import BenchmarkError, Estimate, Row, figure_row, interleave, paired_ratio, ratio_row, scaled
from threadpoolctl import threadpool_limits

from opprof import _native
from opprof.machine.cpu_sweep import sweep_cpu
from opprof.machine.host import Host, this_host
from opprof.machine.plan import FULL, QUICK, power_above

# Its `stream` is STREAM's triad. These are the widest of its kernels, with and without non-temporal stores.
LIKWID_KERNELS = {
    "AVX-512": {
        "copy": ("copy_mem_avx512", "copy_avx512"),
        "triad": ("stream_mem_avx512", "stream_avx512_fma"),
    },
    "AVX with FMA": {"copy": ("copy_mem_avx", "copy_avx"), "triad": ("stream_mem_avx_fma", "stream_avx_fma")},
}
PASSES = 10
MATRIX_SIDE = 2048
EFFORT = _native.ProbeEffort(PASSES, FULL.sample_ns, 10**10, True)


def likwid_rate(kernel: str, size_bytes: int, threads: int) -> float:
    command = ["likwid-bench", "-t", kernel, "-w", f"N:{size_bytes // 1000}kB:{threads}", "-i", str(PASSES)]
    done = subprocess.run(command, capture_output=True, text=True)
    if not (found := re.search(r"MByte/s:\s+([\d.]+)", done.stdout)):
        raise BenchmarkError(f"{' '.join(command)} gave no rate:\n{done.stderr}")
    return float(found[1]) * 1e6


def probe_rate(probe: _native.CpuProbe, pattern: str, size_bytes: int) -> float:
    samples = probe.bandwidth(getattr(_native.ProbePattern, pattern), size_bytes, EFFORT).samples
    return 1e9 * sum(sample.work for sample in samples) / sum(sample.wall_ns for sample in samples)


def likwid_rows(host: Host, threads: int, effort: float) -> list[Row]:
    size_bytes = power_above(
        FULL.cache_multiple * max((c.total_bytes for c in host.caches), default=32 << 20)
    )
    probe = _native.CpuProbe(host.cpus[:threads], size_bytes)
    kernels = LIKWID_KERNELS.get(probe.instructions, {"copy": ("copy",), "triad": ("stream",)})
    rows = []
    for pattern, names in kernels.items():
        best = max(names, key=lambda name: likwid_rate(name, size_bytes, threads))
        variants = {
            "baseline": partial(likwid_rate, best, size_bytes, threads),
            "opprof": partial(probe_rate, probe, pattern, size_bytes),
        }
        samples = interleave(variants, scaled(6, effort))
        ratio, rate = paired_ratio(samples, "opprof"), statistics.median(samples["baseline"])
        name = f"{pattern}, {size_bytes >> 20} MiB, threads={threads}: {best} ({rate / 1e9:.0f} GB/s)"
        rows.append(ratio_row(name, ratio, at_least=0.95))
    return rows


def matmul_rate(dtype: str, threads: int) -> float:
    a, out = np.ones((MATRIX_SIDE,) * 2, dtype), np.ones((MATRIX_SIDE,) * 2, dtype)
    b, times = a.copy(), []
    with threadpool_limits(threads):
        for _ in range(3):
            start = time.perf_counter()
            np.matmul(a, b, out=out)
            times.append(time.perf_counter() - start)
    return 2 * MATRIX_SIDE**3 / min(times)


def matmul_rows(host: Host, effort: float) -> list[Row]:
    """The quick sweep's peaks, which are what a first report goes by, against the best of three matmuls."""
    ratios: dict[tuple[str, int], list[float]] = {}
    for _ in range(scaled(4, effort)):
        for peak in sweep_cpu(host, QUICK).limits.devices[0].arithmetic:
            rate = matmul_rate(peak.dtype, peak.threads)
            ratios.setdefault((peak.dtype, peak.threads), []).append(peak.flops_per_second / rate)
    rows = []
    for (dtype, threads), values in ratios.items():
        ratio, name = Estimate.of(values), f"peak {dtype}, threads={threads}: OpenBLAS matmul"
        rows.append(ratio_row(name, ratio, at_least=1))
    return rows


def duration_row(name: str, arguments: list[str], rounds: int, target_s: float) -> Row:
    """The whole process, with an empty cache folder."""
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            variables = {**os.environ, "XDG_CACHE_HOME": folder, "OPPROF_LIMITS": ""}
            start = time.perf_counter()
            done = subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, text=True)
            times.append(time.perf_counter() - start)
            if done.returncode != 0 or not any(f.endswith(".json") for f in os.listdir(f"{folder}/opprof")):
                raise BenchmarkError(f"{name} kept no limits:\n{done.stderr}")
    return figure_row(name, Estimate.of(times), ".2f", " s", at_most=target_s)


def measure(effort: float) -> list[Row]:
    host = this_host()
    if shutil.which("likwid-bench"):
        rows = [row for threads in sorted({1, len(host.cpus)}) for row in likwid_rows(host, threads, effort)]
    else:
        rows = [Row("copy and triad beside likwid-bench", "not installed")]
    first = ["-c", "from opprof import machine; machine.limits()"]
    return [
        *rows,
        *matmul_rows(host, effort),
        duration_row("the default sweep", ["-m", "opprof", "bandwidth"], 1, 20),
        duration_row("the quick sweep", first, scaled(4, effort), 2),
    ]
