"""The heading's lines for another tool's file: what it is, and what its GPUs were doing."""

from opprof.model.contents import Contents
from opprof.model.imported import GpuTime, gpu_times
from opprof.render import units

GPUS_SHOWN = 16


def source_lines(contents: Contents) -> list[tuple[str, str]]:
    """(title, sentence) pairs, as `heading` gives them."""
    meta = contents.meta
    if not isinstance(meta.get("imported"), str):
        return []
    sentence = meta["imported"]
    if "rank" in meta:
        sentence += f", rank {meta['rank']}" + (f" of {meta['world_size']}" if "world_size" in meta else "")
    return [("Source", sentence)]


def gpu_lines(contents: Contents) -> list[tuple[str, str]]:
    times = gpu_times(contents)
    sentences = [sentence for gpu in times[:GPUS_SHOWN] for sentence in _sentences(gpu)]
    if len(times) > GPUS_SHOWN:
        sentences.append(f"and {len(times) - GPUS_SHOWN:,} more")
    return [("" if index else "GPU time", sentence) for index, sentence in enumerate(sentences)]


def _sentences(gpu: GpuTime) -> list[str]:
    def part(time_ns: float) -> str:
        return f"{units.duration(time_ns)} ({units.percent(time_ns / gpu.span_ns if gpu.span_ns else None)}%)"

    name = gpu.device if gpu.rank is None else f"rank {gpu.rank}, {gpu.device}"
    sentences = [f"{name} busy {part(gpu.busy_ns)}, idle {part(gpu.idle_ns)}"]
    if gpu.communication_ns:
        sentences.append(
            f"{name} communication {units.duration(gpu.communication_ns)}, "
            f"not overlapped {part(gpu.exposed_communication_ns)}"
        )
    return sentences
