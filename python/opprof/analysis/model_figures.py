"""Figures for a model as a whole: its operations against the machine's peak, its tokens and its steps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from opprof.analysis.roofline.evaluator import MOST_SHARE, done_flops, peak_dtype
from opprof.analysis.traits import threads_of
from opprof.model.contents import Contents
from opprof.model.model_run import Generation, Step
from opprof.model.record import Record

# A CPU's peak is not measured for narrower types.
_FALLBACK_DTYPE = "float32"


class Arithmetic(NamedTuple):
    """What one device computed, in the time of all its ops."""

    device: str | None
    flops: float
    time_ns: float
    is_partial: bool  # Ops with over a twentieth of the time have no count.
    peak_share: float | None
    peak_dtype: str | None


def total_flops(contents: Contents) -> float | None:
    known = [record.flops for record in contents.records if record.flops is not None]
    return sum(known) if known else None


def arithmetic_of(contents: Contents) -> list[Arithmetic]:
    """For each device that did a hundredth of the operations or more, the busiest first."""
    by_device: dict[str | None, list[Record]] = {}
    for record in contents.records:
        by_device.setdefault(record.device, []).append(record)
    least_flops = 0.01 * (total_flops(contents) or 0)
    each = (_arithmetic(contents, device, records) for device, records in by_device.items())
    return sorted((it for it in each if it.time_ns and it.flops > least_flops), key=lambda it: -it.flops)


def _arithmetic(contents: Contents, device: str | None, records: Sequence[Record]) -> Arithmetic:
    time_ns = sum(record.share_ns for record in records)
    unknown_ns = sum(record.share_ns for record in records if record.flops is None and not record.relay)
    working = [record for record in records if record.flops]
    flops = sum(record.flops or 0 for record in working)
    unjudged = Arithmetic(device, flops, time_ns, unknown_ns > 0.05 * time_ns, None, None)
    limits = contents.limits and contents.limits.of(device)
    if not limits or not working or not time_ns:
        return unjudged
    at_peak_ns: dict[str, float] = defaultdict(float)
    for record in working:
        dtype = peak_dtype(record, limits) or _FALLBACK_DTYPE
        if (peak := limits.flops_per_second(dtype, threads_of(record))) is None:
            return unjudged
        at_peak_ns[dtype] += done_flops(record) * 1e9 / peak
    share = sum(at_peak_ns.values()) / time_ns
    if share > MOST_SHARE:
        return unjudged
    return unjudged._replace(peak_share=share, peak_dtype=max(at_peak_ns, key=at_peak_ns.__getitem__))


def steps_of(contents: Contents) -> tuple[Step, ...]:
    """In order, one process after another."""
    return tuple(step for run in contents.models or () for step in run.steps)


def generation_of(contents: Contents) -> Generation | None:
    """Summed over processes, so that its rates are those of one."""
    parts = [run.generation for run in contents.models or () if run.generation is not None]
    if not parts:
        return None
    return Generation(
        models=tuple(dict.fromkeys(model for part in parts for model in part.models)),
        prompts=sum(part.prompts for part in parts),
        prompt_tokens=sum(part.prompt_tokens for part in parts),
        prefill_ns=sum(part.prefill_ns for part in parts),
        decoded_tokens=sum(part.decoded_tokens for part in parts),
        timed_tokens=sum(part.timed_tokens for part in parts),
        decode_ns=sum(part.decode_ns for part in parts),
    )
