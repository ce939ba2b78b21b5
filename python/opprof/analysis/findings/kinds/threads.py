"""Large products that run on fewer threads than there are CPUs for them, or on more."""

from collections.abc import Iterator, Sequence

from opprof.analysis.findings.estimates import REACHED, streaming_ns
from opprof.analysis.findings.search import Claim, Search
from opprof.analysis.findings.sites import Site, costliest_first
from opprof.analysis.traits import TORCH, threads_of
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.processes import process_metas
from opprof.model.record import HOST_DEVICE
from opprof.model.rewrite import Experiment

# A thread count is set on purpose more often than not, so only a large loss is worth a word.
LEAST_SHARE = 0.2
# What each thread must have to do in a call, to be worth waking.
LEAST_FLOPS_PER_THREAD = 2e7
LEAST_SPEEDUP = 1.5
MOST_EXPERIMENT_FLOPS = 4e9

_PEAKS = {"float32": "float32", "float64": "float64", "complex64": "float32", "complex128": "float64"}


def find(search: Search) -> Iterator[Finding]:
    limits = search.contents.limits.of(HOST_DEVICE) if search.contents.limits else None
    sites = [
        site
        for site in search.sites_with_scipy
        if site.record.category in ("gemm", "convolution", "linalg")
        and site.counter("pool_calls")
        and search.is_free(site)
    ]
    sites = [
        site for site in sites if site.record.flops and _PEAKS.keys() >= set((site.record.dtypes or ())[:1])
    ]
    if limits is None or not sites:
        return
    callers = _callers(search, sites)
    share = max(1, limits.threads // callers)
    for is_many in (True, False):
        savings = {id(site): _saving_ns(site, share, limits.threads, callers, is_many) for site in sites}
        slow, saving_ns = costliest_first([s for s in sites if savings[id(s)] > 0]), sum(savings.values())
        if saving_ns >= LEAST_SHARE * search.profile_ns and (
            claim := search.claim(slow, saving_ns, is_direct=True)
        ):
            yield _finding(claim, share, limits.threads, callers)


def _callers(search: Search, sites: Sequence[Site]) -> int:
    """How many processes or threads may be making such calls at once."""
    metas = process_metas(search.contents)
    hosts = len({str(meta.get("host")) for meta in metas}) or 1
    threads = {site.record.thread for site in sites}
    if len(metas) == 1 and (
        metas[0].get("worker") is not None or metas[0].get("world_size") or metas[0].get("workers")
    ):
        # It has fellows that this profile does not show.
        return max(2, len(threads))
    counts = sum(thread.count for thread in search.contents.threads if thread.id in threads)
    return max(1, counts // hosts, len(threads) // hosts)


def _saving_ns(site: Site, share: int, cpus: int, callers: int, is_many: bool) -> float:
    record, limits, had = site.record, site.limits, threads_of(site.record) or 1
    dtype = _PEAKS.get((record.dtypes or ("",))[0], "float64")
    one, every = (limits and limits.flops_per_second(dtype, threads) for threads in (1, None))
    flops = record.flops or 0
    if not one or not every:
        return 0
    if is_many:
        # A factorisation's proper time is less well known than a product's.
        slack = 1 if record.category == "gemm" else 4
        moving_ns = streaming_ns(site, site.traffic_bytes, record.calls) or 0
        proper_ns = (slack * flops / (REACHED * one) * 1e9 + moving_ns) * max(1, callers / cpus)
        return site.typical_ns - proper_ns if had > share and site.typical_ns > 2 * proper_ns else 0
    useful = min(cpus, flops / record.calls / LEAST_FLOPS_PER_THREAD)
    speedup = 0.9 * every / one * useful / cpus / had
    is_busy = flops / (one * had) * 1e9 >= 0.25 * site.typical_ns
    return site.typical_ns * (1 - 1 / speedup) if callers == 1 and is_busy and speedup >= LEAST_SPEEDUP else 0


def _finding(claim: Claim, share: int, cpus: int, callers: int) -> Finding:
    site = claim.first
    had = threads_of(site.record) or 1
    rivals = f", for each of {callers} callers" if callers > 1 else ""
    if site.library == TORCH:
        setting = f"Call torch.set_num_threads({share}), or set OMP_NUM_THREADS={share}"
    else:
        setting = (
            f"Set OMP_NUM_THREADS, and OPENBLAS_NUM_THREADS or MKL_NUM_THREADS if you use them, "
            f"to {share} before the program starts, or call threadpoolctl.threadpool_limits({share})"
        )
    return claim.finding(
        "threads",
        f"{claim.op_usage} on {units.counted(had, 'thread')}{rivals}, "
        f"with {units.counted(cpus, 'CPU')} to run on.{claim.elsewhere}",
        f"{setting}{', unless other work needs the CPUs' * (had < share)}. The last bits may differ.",
        experiment=_experiment(claim, had, share) if callers == 1 else None,
    )


def _experiment(claim: Claim, had: int, wanted: int) -> Experiment | None:
    site = claim.first
    arrays = site.operands.arrays[-2:]
    if (
        site.op not in ("matmul", "addmm")
        or len(arrays) != 2
        or (site.record.flops or 0) > MOST_EXPERIMENT_FLOPS * site.record.calls
    ):
        return None
    if site.library == TORCH:
        setup = [
            "import torch",
            *(
                f"{x} = torch.rand({a.shape}, dtype=torch.{a.dtype_name})"
                for x, a in zip("ab", arrays, strict=True)
            ),
        ]
        run = "torch.set_num_threads({})\nresult = a @ b"
    else:
        setup = ["import numpy as np, threadpoolctl", "pools = threadpoolctl.ThreadpoolController()"]
        setup += [
            f"{x} = np.random.random({a.shape}).astype(np.{a.dtype_name})"
            for x, a in zip("ab", arrays, strict=True)
        ]
        run = "with pools.limit(limits={}):\n    result = a @ b"
    return Experiment("\n".join(setup), run.format(had), run.format(wanted), claim.time_ns)
