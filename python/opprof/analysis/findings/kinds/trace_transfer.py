"""`transfer`: in a trace, copies between the host and the GPU run while nothing else does."""

from collections.abc import Iterator

from opprof.analysis.findings.search import Search
from opprof.analysis.findings.traced_gpus import worst_gpu
from opprof.model import units
from opprof.model.finding import Finding

LEAST_SHARE = 0.1


def find(search: Search) -> Iterator[Finding]:
    found = worst_gpu(
        search.contents, lambda gpu: gpu.transfers.exposed_ns if gpu.transfers else 0, LEAST_SHARE
    )
    if found and (copies := found[0].transfers) and (worst := copies.worst):
        gpu, others = found
        evidence = [
            f"{gpu.name} spends {gpu.phrase(copies.exposed_ns)} on copies to or from the host, with no "
            f"kernel beside them. The largest part, {units.duration(worst.time_ns)}, is {worst.host_phrase}."
        ]
        advice = "Keep the data on the GPU, or copy it on a second stream while kernels run."
        if 2 * copies.pageable_ns >= copies.time_ns:
            evidence.append("Most of the time goes to copies of pageable memory.")
            advice = f"Pin the host's memory. {advice}"
        yield Finding(
            kind="transfer",
            op=worst.op or worst.name or gpu.name,
            source=worst.source,
            saving_ns=copies.exposed_ns,
            evidence=" ".join([*evidence, *others]),
            advice=f"{advice} That saves this time at most.",
        )
