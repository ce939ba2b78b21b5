"""The GPU kernels below an op, and which timer measured them. docs/reference/gpu.md describes both."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from opprof.model.contents import Contents
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.imported import COPY, KERNEL, KIND, LAUNCHED_BY
from opprof.model.record import Record

GPU_TIMER = "gpu_timer"

# They are counters, followed by the kernel's name, so that they are summed and subtracted with their op.
_TIME_PREFIX = "kernel_ns "
_CALLS_PREFIX = "kernel_calls "


class KernelShare(NamedTuple):
    name: str
    calls: float
    time_ns: float


def kernels_of(record: Record) -> list[KernelShare]:
    """The kernels, copies and memsets that the program's own calls of an op launched, costliest first."""
    counters = record.counters
    names = (key.removeprefix(_TIME_PREFIX) for key in counters if key.startswith(_TIME_PREFIX))
    shares = [KernelShare(n, counters.get(_CALLS_PREFIX + n, 0), counters[_TIME_PREFIX + n]) for n in names]
    return sorted((share for share in shares if share.time_ns >= 0 < share.calls), key=lambda s: -s.time_ns)


def is_kernel_row(record: Record) -> bool:
    """Whether the record is of a kernel, copy or memset, and not of an op."""
    return record.labels.get(KIND) in (KERNEL, COPY)


def has_kernels(contents: Contents) -> bool:
    return any(
        is_kernel_row(record) or any(key.startswith(_TIME_PREFIX) for key in record.counters)
        for record in contents.records
    )


def split_into_kernels(records: Iterable[Record]) -> Iterator[Record]:
    """Each op's record gives way to one for each of its kernels. Other records stay as they are."""
    for record in records:
        # A label of that name wins, as programs could use one before the key existed.
        kernels = [] if KERNEL in record.labels else kernels_of(record)
        own_ns = sum(kernel.time_ns for kernel in kernels)
        if not own_ns:
            yield record
            continue
        for name, calls, time_ns in kernels:
            kind = COPY if name.startswith(("Memcpy ", "Memset")) else KERNEL
            labels = FrozenDict({**record.labels, KIND: kind, LAUNCHED_BY: record.name})
            if len(kernels) == 1 and calls == record.calls:
                # The op is this kernel, so its bytes, operations and spread are the kernel's too.
                yield record._replace(name=name, labels=labels)
                continue
            # Under reruns the op's time is a mean of all runs, and only the program's own are listed.
            share_ns = time_ns if own_ns == record.share_ns else time_ns * record.share_ns / own_ns
            yield Record(
                name=name,
                calls=calls,
                total_ns=share_ns,
                self_ns=share_ns,
                labels=labels,
                category=record.category,
                device=record.device,
                stack=record.stack,
                scope=record.scope,
                thread=record.thread,
                library=record.library,
            )


def gpu_timer(contents: Contents) -> str | None:
    """`activity`, `events` or `both`, if the profile says."""
    section = contents.extra.get(GPU_TIMER)
    return str(section.get("timer")) if isinstance(section, dict) else None


def merged_timer(parts: Iterable[Contents]) -> FrozenDict:
    """The section for a merged profile, if any part has it. The notes keep the counts of lost records."""
    sections = [part.extra[GPU_TIMER] for part in parts if gpu_timer(part)]
    if not sections:
        return EMPTY
    timers = {str(section.get("timer")) for section in sections}
    reason = next(({"reason": section["reason"]} for section in sections if "reason" in section), {})
    return FrozenDict({GPU_TIMER: FrozenDict(timer="both" if len(timers) > 1 else timers.pop(), **reason)})


def timer_sentence(contents: Contents) -> str | None:
    """How the GPU times were measured, if the profile says."""
    if (timer := gpu_timer(contents)) is None:
        return None
    reason = contents.extra[GPU_TIMER].get("reason")
    because = f", because {reason}" if isinstance(reason, str) else ""
    sentences = {
        "activity": "activity records: an op's time is its kernels'",
        "events": f"events{because}. Each time includes the events' own cost.",
        "both": f"activity records for some ops, and events for others{because}",
    }
    return sentences.get(timer)
