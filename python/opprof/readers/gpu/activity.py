"""How long each GPU and stream was busy, and what it waited for. See docs/reference/gpu-waits.md."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opprof.model.gpu_waits import BACK_TO_BACK_NS, Activity, Gap, StreamTime, Transfers
from opprof.model.imported import COPY, KERNEL, GpuTime
from opprof.readers.gpu.durations import UNKNOWN_GPU, Int64s
from opprof.readers.gpu.intervals import covered_ns, gaps_ns, span_ns, uncovered_ns
from opprof.readers.gpu.timed_calls import CallKey, TimedCalls
from opprof.readers.io.numbers import MAX_NUMBER

MAX_GPUS = 1024
STREAMS_KEPT = 256
GAPS_KEPT = 10
# A kind of call that keeps the GPU busy and is in no table: a CUDA graph that was traced as a whole.
GRAPH = "graph"
NO_LAUNCH = np.iinfo(np.int64).min
COUNTERS_NOTE = "To collect counters, the tool ran one kernel at a time, so the GPU's idle time is left out."

_TO_HOST = re.compile(r"DtoH|D2H|Device.?to.?Host", re.IGNORECASE)
_TO_DEVICE = re.compile(r"HtoD|H2D|Host.?to.?Device", re.IGNORECASE)

Bools = NDArray[np.bool_]


def is_to_host(key: CallKey) -> bool:
    return key.kind == COPY and bool(_TO_HOST.search(key.name))


def is_transfer(key: CallKey) -> bool:
    return is_to_host(key) or (key.kind == COPY and bool(_TO_DEVICE.search(key.name)))


class GpuActivity:
    """One GPU's kernels and copies, in order of their starts."""

    def __init__(
        self,
        device: str,
        calls: TimedCalls,
        indices: Int64s,
        categories: Sequence[str | None],
        launches_ns: Int64s | None,
    ) -> None:
        """`indices` picks from `calls`, and from `launches_ns`: when the host launched each call."""
        self.device = device
        self.indices = indices
        self._keys, self._categories = calls.keys, categories
        self._rows = calls.rows[indices]
        self.starts_ns, self._ends_ns = calls.starts_ns[indices], calls.ends_ns[indices]
        self.gaps_ns = gaps_ns(self.starts_ns, self._ends_ns)
        self._launches_ns = None if launches_ns is None else launches_ns[indices]
        if self._launches_ns is not None and (self._launches_ns == NO_LAUNCH).all():
            self._launches_ns = None
        # Whether the GPU sat idle before each call because the host had not launched it yet.
        self.waited_for_host = self._launched_late(slice(None), self.gaps_ns)
        longest = np.argsort(self.gaps_ns, kind="stable")[: -GAPS_KEPT - 1 : -1].tolist()
        self.longest_gaps = [position for position in longest if self.gaps_ns[position]]
        # The walk over the host's events fills these in, and the context of each of `calls`.
        self.host_activity: tuple[Activity, ...] = ()
        self.host_in_gap: dict[int, Activity] = {}
        self.contexts: NDArray[np.int32] | None = None

    def gpu_time(self, activity_of: Callable[[str, int, int], Activity]) -> GpuTime:
        """`activity_of` describes a name, its context's number and its time."""
        span = span_ns(self.starts_ns, self._ends_ns)
        idle_ns = int(self.gaps_ns.sum())
        is_communication = np.array([category == "collective" for category in self._categories])[self._rows]
        exposed_ns, worst = self._exposed(is_communication, span - idle_ns, activity_of)
        has_launches = self._launches_ns is not None
        after_readback = self.waited_for_host[1:] & self._where(is_to_host)[:-1]
        return GpuTime(
            device=self.device,
            span_ns=span,
            busy_ns=span - idle_ns,
            idle_ns=idle_ns,
            communication_ns=self._covered_ns(is_communication),
            exposed_communication_ns=exposed_ns,
            worst_communication=worst,
            calls=len(self._rows),
            long_gaps_ns=int(self.gaps_ns.sum(where=self.gaps_ns >= BACK_TO_BACK_NS)),
            host_wait_ns=int(self.gaps_ns.sum(where=self.waited_for_host)) if has_launches else None,
            host_waits=int(self.waited_for_host.sum()) if has_launches else None,
            after_readback_ns=int(self.gaps_ns[1:].sum(where=after_readback)) if has_launches else None,
            transfers=self._transfers(span - idle_ns, activity_of),
            streams=self._streams(),
            gaps=tuple(map(self._gap, self.longest_gaps)),
            host_activity=self.host_activity,
        )

    def _where(self, test: Callable[[CallKey], bool]) -> Bools:
        matches: Bools = np.array([key.device == self.device and test(key) for key in self._keys])[self._rows]
        return matches

    def _covered_ns(self, chosen: Bools) -> int:
        return covered_ns(self.starts_ns[chosen], self._ends_ns[chosen])

    def _launched_late(self, chosen: Any, gaps: Int64s) -> Bools:
        if self._launches_ns is None:
            return np.zeros(len(gaps), bool)
        is_late: Bools = (gaps > 0) & (self._launches_ns[chosen] > self.starts_ns[chosen] - gaps)
        return is_late

    def _exposed(
        self, chosen: Bools, busy_ns: int, activity_of: Callable[[str, int, int], Activity]
    ) -> tuple[int, Activity | None]:
        """The time in which only the chosen calls ran, and the name and context with most of it."""
        if not chosen.any():
            return 0, None
        others = self.starts_ns[~chosen], self._ends_ns[~chosen]
        exposed_ns = busy_ns - covered_ns(*others)
        each_ns = uncovered_ns(*others, self.starts_ns[chosen], self._ends_ns[chosen])
        contexts = 0 if self.contexts is None else self.contexts[self.indices[chosen]]
        codes, groups = np.unique(self._rows[chosen].astype(np.int64) << 32 | contexts, return_inverse=True)
        sums_ns = np.bincount(groups, each_ns)
        row, context = divmod(int(codes[sums_ns.argmax()]), 1 << 32)
        return exposed_ns, activity_of(self._keys[row].name, context, min(exposed_ns, round(sums_ns.max())))

    def _transfers(self, busy_ns: int, activity_of: Callable[[str, int, int], Activity]) -> Transfers | None:
        chosen = self._where(is_transfer)
        if not chosen.any():
            return None
        exposed_ns, worst = self._exposed(chosen, busy_ns, activity_of)
        pageable_ns = self._covered_ns(chosen & self._where(lambda key: "pageable" in key.name.lower()))
        return Transfers(int(chosen.sum()), self._covered_ns(chosen), exposed_ns, pageable_ns, worst)

    def _streams(self) -> tuple[StreamTime, ...]:
        numbers: dict[object, int] = {}
        of_row = [
            numbers.setdefault(k.stream, len(numbers)) if k.device == self.device else 0 for k in self._keys
        ]
        streams, names = np.array(of_row, np.int32)[self._rows], _stream_names(list(numbers))
        counts = np.bincount(streams)
        kept = [n for n in np.argsort(-counts, kind="stable")[:STREAMS_KEPT].tolist() if counts[n]]
        times = [self._stream(names[n], streams == n if len(kept) > 1 else slice(None)) for n in kept]
        return tuple(sorted(times, key=lambda stream: -stream.busy_ns))

    def _stream(self, name: str, chosen: Any) -> StreamTime:
        starts_ns, ends_ns = self.starts_ns[chosen], self._ends_ns[chosen]
        gaps = gaps_ns(starts_ns, ends_ns)
        is_late = self._launched_late(chosen, gaps)
        idle_ns, host_ns = int(gaps.sum()), int(gaps.sum(where=is_late))
        kernel_ns = int(gaps.sum(where=~is_late & (gaps < BACK_TO_BACK_NS)))
        return StreamTime(
            stream=name,
            calls=len(gaps),
            busy_ns=span_ns(starts_ns, ends_ns) - idle_ns,
            idle_ns=idle_ns,
            host_wait_ns=None if self._launches_ns is None else host_ns,
            kernel_wait_ns=kernel_ns,
            other_wait_ns=idle_ns - host_ns - kernel_ns,
        )

    def _gap(self, position: int) -> Gap:
        duration_ns = int(self.gaps_ns[position])
        start_ns = int(self.starts_ns[position] - self.starts_ns[0]) - duration_ns
        return Gap(
            start_ns, duration_ns, self._keys[self._rows[position]].name, self.host_in_gap.get(position)
        )


def _stream_names(streams: list[Any]) -> list[str]:
    """A stream's process is named only where two processes use the same number."""
    pairs = [stream if isinstance(stream, tuple) else (stream, None) for stream in streams]
    uses = Counter(number for number, _ in pairs)
    return [
        ("all" if number in (None, "") else str(number))
        + (f" of process {process}" if uses[number] > 1 else "")
        for number, process in pairs
    ]


def gpu_activities(
    calls: TimedCalls, category_of: Callable[[str], str], launches_ns: Int64s | None = None
) -> list[GpuActivity]:
    starts_ns, ends_ns = calls.starts_ns, calls.ends_ns
    if not calls.has_timeline or not len(starts_ns) or int(ends_ns.max()) - int(starts_ns.min()) > MAX_NUMBER:
        return []
    categories = [category_of(key.name) if key.kind == KERNEL else None for key in calls.keys]
    working = [
        key.device if key.kind in (KERNEL, COPY, GRAPH) and category != "barrier" else None
        for key, category in zip(calls.keys, categories, strict=True)
    ]
    devices = sorted(filter(None, set(working)), key=lambda name: (len(name), name))
    if len(devices) > MAX_GPUS:
        raise calls.source.error(f"it names more than {MAX_GPUS:,} GPUs, the limit.")
    # rocprof writes two zeros for a kernel that it could not time.
    is_timed = (starts_ns != 0) | (ends_ns != 0)
    activities = []
    # Copies that name no GPU cannot be held against any GPU's kernels.
    for device in (device for device in devices if len(devices) == 1 or device != UNKNOWN_GPU):
        indices = np.flatnonzero(np.array([name == device for name in working])[calls.rows] & is_timed)
        indices = indices[np.argsort(starts_ns[indices], kind="stable")]
        if len(indices) and ends_ns[indices].max() > starts_ns[indices[0]]:
            activities.append(GpuActivity(device, calls, indices, categories, launches_ns))
    return activities


def gpu_times_of(calls: TimedCalls, category_of: Callable[[str], str]) -> list[GpuTime]:
    """For a file that has nothing of the host."""
    return [
        activity.gpu_time(lambda name, _, time_ns: Activity(time_ns, name))
        for activity in gpu_activities(calls, category_of)
    ]
