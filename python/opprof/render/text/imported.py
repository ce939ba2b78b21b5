"""The heading's lines on what another tool's file is, and on what the GPUs were doing."""

from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import GpuTime, gpu_times
from opprof.model.kernels import timer_sentence
from opprof.render.text.sheet import titled

GPUS_SHOWN = 16


def origin_lines(contents: Contents) -> list[tuple[str, str]]:
    """(title, sentence) pairs, as `heading` gives them."""
    meta = contents.meta
    if not isinstance(meta.get("imported"), str):
        return []
    sentence = meta["imported"]
    if "rank" in meta:
        sentence += f", rank {meta['rank']}" + (f" of {meta['world_size']}" if "world_size" in meta else "")
    if isinstance(meta.get("gpu"), str):
        sentence += f", on {meta['gpu']}"
    return [("Source", sentence)]


def gpu_lines(contents: Contents) -> list[tuple[str, str]]:
    times = gpu_times(contents)
    sentences = [sentence for gpu in times[:GPUS_SHOWN] for sentence in _sentences(gpu)]
    if len(times) > GPUS_SHOWN:
        sentences.append(f"and {len(times) - GPUS_SHOWN:,} more")
    lines, timer = titled("GPU time", sentences), timer_sentence(contents)
    return [*lines, ("GPU timer", timer)] if timer else lines


def _sentences(gpu: GpuTime) -> list[str]:
    sentences = [f"{gpu.name} busy {gpu.phrase(gpu.busy_ns)}, idle {gpu.phrase(gpu.idle_ns)}"]
    if gpu.host_wait_ns:
        sentences.append(f"{gpu.name} idle waiting for the host {gpu.phrase(gpu.host_wait_ns)}")
    if gpu.communication_ns:
        sentences.append(
            f"{gpu.name} communication {units.duration(gpu.communication_ns)}, "
            f"not overlapped {gpu.phrase(gpu.exposed_communication_ns)}"
        )
    return sentences
