"""What the rules for a traced GPU share."""

from collections.abc import Callable

from opprof.analysis.findings.search import LEAST_SAVING_NS
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import GpuTime, gpu_times


def worst_gpu(
    contents: Contents, lost_ns: Callable[[GpuTime], float], least_share: float
) -> tuple[GpuTime, list[str]] | None:
    """The GPU that loses most, and a sentence on the others. They run side by side, so nothing is summed."""
    gpus = [g for g in gpu_times(contents) if lost_ns(g) >= max(LEAST_SAVING_NS, least_share * g.span_ns)]
    if not gpus:
        return None
    others = [f"The same goes for {units.counted(len(gpus) - 1, 'more GPU')}."] if gpus[1:] else []
    return max(gpus, key=lost_ns), others
