"""On a real GPU: opprof's event times against those of `cupyx.profiler.benchmark`.

That starts each run on an idle device, as `sync` does, so both hold the launch's latency. Reruns are queued
behind a hold and leave it out, so their ratio is given without a target.
"""

import statistics
from functools import partial
from typing import NamedTuple

from harness import BenchmarkError, Estimate, Row, format_ns, interleave, paired_ratio, ratio_row, scaled

from opprof import profiler

CALLS = 50
LEAST_NS = 20_000
TOLERANCE = 0.05

# A statement on two square float32 arrays, and their side.
CASES = {
    "add 4096": ("a + b", 4096),
    "add 8192": ("a + b", 8192),
    "exp in place": ("cp.exp(a, out=b)", 8192),
    "sum": ("a.sum()", 8192),
    "matmul": ("a @ b", 2048),
    "fft": ("cp.fft.rfft(a)", 4096),
    "sort": ("cp.sort(a)", 1024),
}


class Comparison(NamedTuple):
    reference_ns: float
    control: Estimate
    synchronised: Estimate
    rerun: Estimate


def why_no_gpu() -> str | None:
    try:
        import cupy

        cupy.empty(1)
    except (ImportError, RuntimeError) as error:
        return f"it needs CuPy and a GPU ({type(error).__name__})"
    return None


def compare(case: str, rounds: int, side: int | None = None) -> Comparison:
    import cupy
    from cupyx.profiler import benchmark

    statement, usual_side = CASES[case]
    a, b = cupy.random.random((2, side or usual_side, side or usual_side), dtype="f4")
    run = eval(f"lambda: {statement}", {"cp": cupy, "a": a, "b": b})

    def reference_ns() -> float:
        return float(benchmark(run, n_repeat=CALLS, n_warmup=3).gpu_times.mean()) * 1e9

    def opprof_ns(calls: int, **flags: int) -> float:
        with profiler.profile(gpu_timer="events", **flags):
            for _ in range(calls):
                run()
        ops = profiler.result().ops
        if [(op.runs, op.device == "cpu") for op in ops] != [(CALLS, False)]:
            raise BenchmarkError(f"{case} was recorded as {ops}")
        return ops[0].avg_ns

    variants = {
        "control": reference_ns,
        "baseline": reference_ns,
        "synchronised": partial(opprof_ns, CALLS, sync=1),
        "rerun": partial(opprof_ns, 1, warmup=3, rerun=CALLS - 1),
    }
    samples = interleave(variants, rounds)
    ratios = (paired_ratio(samples, name) for name in Comparison._fields[1:])
    return Comparison(statistics.median(samples["baseline"]), *ratios)


def rows_of(case: str, found: Comparison) -> list[Row]:
    label = f"{case} ({format_ns(found.reference_ns)})"
    verdict = found.synchronised.verdict(1 - TOLERANCE, 1 + TOLERANCE)
    judged = (f"within {TOLERANCE:.0%}", verdict) if found.reference_ns > LEAST_NS else ()
    return [
        ratio_row(f"{label}: sync", found.synchronised, found.control, *judged),
        ratio_row(f"{label}: reruns", found.rerun),
    ]


def measure(effort: float) -> list[Row]:
    if reason := why_no_gpu():
        return [Row("against cupyx.profiler.benchmark", "not run", verdict=reason)]
    import cupy

    model = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    rows = [row for case in CASES for row in rows_of(case, compare(case, scaled(10, effort)))]
    return [Row("GPU", f"{model}, CuPy {cupy.__version__}"), *rows]
