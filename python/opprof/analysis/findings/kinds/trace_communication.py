"""`communication`: in a trace, collectives run while the GPU does nothing else."""

from collections.abc import Iterator

from opprof.analysis.findings.search import Search
from opprof.analysis.findings.traced_gpus import worst_gpu
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.kernel_names import short_name

LEAST_SHARE = 0.1


def find(search: Search) -> Iterator[Finding]:
    found = worst_gpu(search.contents, lambda gpu: gpu.exposed_communication_ns, LEAST_SHARE)
    if found and (worst := found[0].worst_communication):
        gpu, others = found
        kernel = short_name(worst.name or "")
        place = f" in {worst.scope.rpartition('/')[2]}" if worst.scope else ""
        evidence = (
            f"{gpu.name} communicates for {units.duration(gpu.communication_ns)}, and nothing overlaps "
            f"{gpu.phrase(gpu.exposed_communication_ns)} of that. "
            f"The largest part, {units.duration(worst.time_ns)}, is {kernel}{place}."
        )
        yield Finding(
            kind="communication",
            op=kernel,
            source=worst.source,
            saving_ns=gpu.exposed_communication_ns,
            evidence=" ".join([evidence, *others]),
            advice="A collective also waits for the slowest rank, so compare the ranks' traces first. "
            "Then start it earlier, beside other kernels, or send less. That saves this time at most.",
        )
