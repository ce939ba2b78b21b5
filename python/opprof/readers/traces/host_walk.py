"""One pass over the host's events gives each kernel its context, and each gap on a GPU its cause."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat, takewhile

import numpy as np

from opprof.model.gpu_waits import Activity
from opprof.readers.gpu.activity import GpuActivity
from opprof.readers.io.source import Source
from opprof.readers.traces.contexts import Contexts
from opprof.readers.traces.host_events import API_CALL, HostEvents
from opprof.readers.traces.links import NO_ID

ACTIVITIES_KEPT = 10
_BLOCK = 1 << 14
_NEVER = 1 << 64

# By a context's number and the API call in it.
_Times = Counter[tuple[int, str | None]]
# Its start and end, the thread whose launch ended it, its GPU's index, and its position on that GPU.
_Gap = tuple[int, int, int, int, int]


class HostWalk:
    def __init__(self, source: Source, events: HostEvents, gpus: Sequence[GpuActivity]) -> None:
        links = events.links
        self._events = events
        self._contexts = Contexts(source, events)
        self.all_contexts = self._contexts.all
        self._gaps = heapq.merge(*(self._gaps_of(gpu, index) for index, gpu in enumerate(gpus)))
        self._next_gap = next(self._gaps, None)
        self._open_gaps: list[_Gap] = []
        self._now_ns = -_NEVER
        self._times_ns: list[_Times] = [Counter() for _ in gpus]
        self._long_gaps_ns: dict[tuple[int, int], _Times] = {
            (index, position): Counter() for index, gpu in enumerate(gpus) for position in gpu.longest_gaps
        }
        contexts, op_events = np.zeros(links.count + 1, np.int32), np.zeros(links.count + 1, np.int64)
        self._walk(contexts.data, op_events.data)

        # For each kernel or copy: its context's number, and a number for the one call of the op that ran it.
        self.contexts, self.op_events = contexts[links.launchers], op_events[links.launchers]
        for index, op in zip(links.named_indices, links.named_ops, strict=True):
            self.contexts[index] = self._contexts.of_op(op)
        for gpu, times_ns in zip(gpus, self._times_ns, strict=True):
            gpu.contexts, gpu.host_activity = self.contexts, self._activities(times_ns)
        for (index, position), times_ns in self._long_gaps_ns.items():
            if times_ns:
                gpus[index].host_in_gap[position] = self._activities(times_ns)[0]

    def activity(self, name: str | None, context: int, time_ns: int) -> Activity:
        return self.all_contexts[context].activity(name, time_ns)

    def _gaps_of(self, gpu: GpuActivity, index: int) -> Iterator[_Gap]:
        waits = np.flatnonzero(gpu.waited_for_host)
        for at in range(0, len(waits), _BLOCK):
            positions = waits[at : at + _BLOCK]
            ends_ns = gpu.starts_ns[positions]
            starts_ns = ends_ns - gpu.gaps_ns[positions]
            threads = self._events.links.threads(gpu.indices[positions])
            yield from zip(starts_ns.tolist(), ends_ns.tolist(), threads, repeat(index), positions.tolist())

    def _walk(self, contexts: memoryview, op_events: memoryview) -> None:
        links, threads = self._events.links, self._contexts.threads
        kinds = [kind for kind, _ in self._events.spans]
        has_work = (np.bincount(links.launchers, minlength=links.count + 1) > 0).data
        ends: list[tuple[int, int, dict[int, int]]] = []
        for start_ns, minus_ns, position, thread, number, link in self._events:
            while ends and ends[0][0] <= start_ns:
                end_ns, ended, spans = heapq.heappop(ends)
                self._pass_time(end_ns)
                del spans[ended]
            self._pass_time(start_ns)
            kind, open_spans = kinds[number], threads[thread]
            spans = open_spans.by_kind[kind]
            spans[position] = number
            heapq.heappush(ends, (start_ns - minus_ns, position, spans))
            launcher = link if kind == API_CALL else links.launcher_of_op(link) if link else NO_ID
            if launcher != NO_ID and has_work[launcher]:
                contexts[launcher], op_events[launcher] = self._contexts.at_launch(open_spans)
        for end_ns, ended, spans in sorted(ends, key=lambda end: end[:2]):
            self._pass_time(end_ns)
            del spans[ended]
        self._pass_time(_NEVER)

    def _pass_time(self, until_ns: int) -> None:
        """No span begins or ends before then, so the gaps meanwhile go to what is open now."""
        while self._next_gap and self._next_gap[0] < until_ns:
            self._open_gaps.append(self._next_gap)
            self._next_gap = next(self._gaps, None)
        now_ns, self._now_ns, some_ended = self._now_ns, until_ns, False
        for start_ns, end_ns, thread, index, position in self._open_gaps:
            some_ended = some_ended or end_ns <= until_ns
            time_ns = (end_ns if end_ns < until_ns else until_ns) - (
                start_ns if start_ns > now_ns else now_ns
            )
            if time_ns > 0:
                key = self._contexts.in_gap(self._contexts.threads[thread])
                self._times_ns[index][key] += time_ns
                if (index, position) in self._long_gaps_ns:
                    self._long_gaps_ns[index, position][key] += time_ns
        if some_ended:
            self._open_gaps = [gap for gap in self._open_gaps if gap[1] > until_ns]

    def _activities(self, times_ns: _Times) -> tuple[Activity, ...]:
        """One for each op and API call, summed over scopes. Code outside ops is told apart by its place."""
        groups: defaultdict[object, list[Activity]] = defaultdict(list)
        for (context, name), time_ns in times_ns.items():
            part = self.activity(name, context, time_ns)
            groups[(part.name, part.op) if part.name or part.op else part.source or part.scope].append(part)
        return tuple(sorted(map(_summed, groups.values()), key=lambda it: -it.time_ns)[:ACTIVITIES_KEPT])


def _summed(parts: list[Activity]) -> Activity:
    """It keeps the scope that all parts share, and a line that has most of the time."""
    by_source_ns: Counter[str | None] = Counter()
    for part in parts:
        by_source_ns[part.source] += int(part.time_ns)
    source, source_ns = by_source_ns.most_common(1)[0]
    time_ns = by_source_ns.total()
    levels = zip(*((part.scope or "").split("/") for part in parts), strict=False)
    scope = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    return replace(
        parts[0], time_ns=time_ns, scope=scope or None, source=source if 2 * source_ns > time_ns else None
    )
