"""`launch`: in a trace, the GPU sits idle because the host has not launched its next kernel."""

import re
from collections.abc import Iterator

from opprof.analysis.findings.search import Search
from opprof.analysis.findings.traced_gpus import worst_gpu
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.imported import GpuTime

LEAST_SHARE = 0.2
# Without launch calls the gaps are the only evidence, so there must be more of it.
LEAST_SHARE_UNCONFIRMED, LEAST_CALLS_UNCONFIRMED = 0.5, 20
# No launch takes this long, so the host was doing something else.
_STALL_NS = 1_000_000

_MANY_GAPS = "Launch less often: replay the step as a CUDA or HIP graph, fuse ops, or use larger batches."
_STALLS = "Shorten that work on the host, or do it ahead of time, while the GPU is busy."
_BLOCKED = (
    "The host is blocked in copies or waits, so make those asynchronous or leave them out. "
    "If they waited for work that the trace lacks, the GPU was not idle."
)
_BLOCKING_CALL = re.compile("Synchronize|Memcpy")
_READBACKS = "Read results back less often: each time, the GPU's queue runs dry."
_TRACING = "Tracing slows the host too, so the gain will be smaller."


def find(search: Search) -> Iterator[Finding]:
    if found := worst_gpu(search.contents, _starved_ns, LEAST_SHARE):
        gpu, others = found
        cause = gpu.host_activity[0] if gpu.host_activity else None
        yield Finding(
            kind="launch",
            op=(cause and (cause.op or cause.name)) or gpu.name,
            source=cause.source if cause else None,
            saving_ns=_starved_ns(gpu),
            evidence=" ".join([*_evidence(gpu), *others]),
            advice=_advice(gpu),
        )


def _starved_ns(gpu: GpuTime) -> float:
    if gpu.host_wait_ns is not None:
        return gpu.host_wait_ns
    is_clear = gpu.share(gpu.long_gaps_ns) >= LEAST_SHARE_UNCONFIRMED
    return gpu.long_gaps_ns or 0 if is_clear and (gpu.calls or 0) >= LEAST_CALLS_UNCONFIRMED else 0


def _evidence(gpu: GpuTime) -> Iterator[str]:
    waited = gpu.phrase(_starved_ns(gpu))
    if gpu.host_wait_ns is None:
        yield f"Nothing runs on {gpu.name} for {waited}, in gaps too long for kernels that were queued."
        yield "The file has no launch calls to confirm that the host is the cause."
        return
    yield f"{gpu.name} waits for the host for {waited}, in {units.counted(gpu.host_waits or 0, 'gap')}."
    if gpu.host_activity:
        cause = gpu.host_activity[0]
        place = f" in {cause.scope.rpartition('/')[2]}" if cause.scope else ""
        yield f"The largest part, {units.duration(cause.time_ns)}, goes to {cause.host_phrase}{place}."
    if _is_mostly_readbacks(gpu):
        yield f"{units.duration(gpu.after_readback_ns)} of the wait follows a copy to the host."


def _is_mostly_readbacks(gpu: GpuTime) -> bool:
    return 4 * (gpu.after_readback_ns or 0) >= _starved_ns(gpu)


def _advice(gpu: GpuTime) -> str:
    confirmed = (gap for gap in gpu.gaps if gap.host or gpu.host_wait_ns is None)
    stalls_ns = sum(gap.duration_ns for gap in confirmed if gap.duration_ns >= _STALL_NS)
    is_stalled = 2 * stalls_ns >= _starved_ns(gpu) or _starved_ns(gpu) >= _STALL_NS * (gpu.calls or 1)
    blocked_ns = sum(each.time_ns for each in gpu.host_activity if _BLOCKING_CALL.search(each.name or ""))
    change = _BLOCKED if 2 * blocked_ns >= _starved_ns(gpu) else _STALLS if is_stalled else _MANY_GAPS
    sentences = [change, _READBACKS * _is_mostly_readbacks(gpu)]
    return " ".join(filter(None, [*sentences, "That saves the wait at most.", _TRACING]))
