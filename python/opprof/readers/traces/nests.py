"""Turns a trace's CPU ops into records, by the rule for live nests.

The outermost op with a cost model owns the work, and an op above it is a relay. An op that started kernels
has their time, and its own time on the host as a counter.
"""

from dataclasses import dataclass

import numpy as np

from opprof.model.frozen import FrozenDict
from opprof.model.record import HOST_DEVICE, Record
from opprof.readers.gpu.activity import is_to_host, is_transfer
from opprof.readers.gpu.durations import Durations
from opprof.readers.gpu.timed_calls import TimedCalls
from opprof.readers.traces.calls import LEAF, OWNER
from opprof.readers.traces.contexts import MAX_CONTEXTS, MAX_DEPTH
from opprof.readers.traces.host_events import API_CALL, FRAME, SCOPE, SCOPES_LOST, HostEvents
from opprof.readers.traces.kernel_records import runs_as_tf32, with_tf32
from opprof.readers.traces.links import NO_ID

_HOST, _KERNEL_MISSING = -1, -2  # In place of a device's number.
_TF32, _TRANSFER, _TO_HOST = 1, 2, 4  # Bits that say what an op ran on its device.

# The call's number, the scope, the thread, whether it is a relay, the device, and those bits.
_Key = tuple[int, tuple[str, ...], int, bool, int, int]


class _OpenOp:
    __slots__ = ("below_ns", "device", "gpu_ns", "host_ns", "is_relay", "number", "traits")

    def __init__(self, number: int, duration_ns: int) -> None:
        self.number = number
        self.host_ns = duration_ns  # Less the ops below, as they end.
        self.gpu_ns = self.below_ns = self.traits = 0
        self.device = _HOST
        self.is_relay = False


class _Thread:
    __slots__ = ("number", "open", "ops", "scope")

    def __init__(self, number: int) -> None:
        self.number = number
        self.ops: list[_OpenOp] = []
        # Each open op's or scope's end, duration (None for a scope), and the scope outside it.
        self.open: list[tuple[int, int | None, tuple[str, ...]]] = []
        self.scope: tuple[str, ...] = ()


@dataclass
class _Sums:
    row: int
    self_ns: int = 0
    host_ns: int = 0


class Nests:
    def __init__(self, events: HostEvents, on_device: TimedCalls) -> None:
        self._source = on_device.source
        self._spans = events.spans
        self._sums: dict[_Key, _Sums] = {}
        self._durations = Durations()
        # By launcher: the time of its kernels and copies, their device and their traits.
        launchers, rows, devices = events.links.launchers, on_device.rows, dict[str, int]()
        gpu_ns, device, traits = np.zeros((3, events.links.count + 1), np.int64)
        np.add.at(gpu_ns, launchers, on_device.ends_ns - on_device.starts_ns)
        device[:] = _HOST
        device_of_row = [devices.setdefault(key.device, len(devices)) for key in on_device.keys]
        device[launchers] = np.array(device_of_row)[rows]
        traits_of_row = [
            _TF32 * runs_as_tf32(key.name) + _TRANSFER * is_transfer(key) + _TO_HOST * is_to_host(key)
            for key in on_device.keys
        ]
        np.bitwise_or.at(traits, launchers, np.array(traits_of_row, np.int64)[rows])
        self._gpu_ns, self._device, self._traits = gpu_ns.data, device.data, traits.data
        self._devices = list(devices)
        self._walk(events)

    def records(self) -> list[Record]:
        return [self._record(key, sums) for key, sums in self._sums.items()]

    def _walk(self, events: HostEvents) -> None:
        threads = {number: _Thread(number) for number in events.threads.values()}
        nesting = [getattr(value, "nesting", None) for _, value in self._spans]
        for start_ns, minus_ns, _, thread_number, number, link in events:
            kind, value = self._spans[number]
            if kind == FRAME:
                continue
            thread = threads[thread_number]
            ops, open_ends = thread.ops, thread.open
            # By its middle, because rounding can put an op's ends just outside its parent's.
            middle_ns = start_ns + -minus_ns // 2
            while open_ends and middle_ns >= open_ends[-1][0]:
                self._close(thread)
            if kind == API_CALL:
                if (
                    ops
                    and not self._take_work(ops[-1], link)
                    and "Launch" in value
                    and ops[-1].device == _HOST
                ):
                    ops[-1].device = _KERNEL_MISSING
                continue
            while ops and nesting[ops[-1].number] == LEAF:
                self._close(thread)
            if not (ops and nesting[ops[-1].number] == OWNER):
                open_ends.append((start_ns - minus_ns, None if kind == SCOPE else -minus_ns, thread.scope))
                if kind == SCOPE:
                    thread.scope = (*thread.scope, value)[:MAX_DEPTH]
                else:
                    ops.append(_OpenOp(number, -minus_ns))
            if link and ops and (launcher := events.links.launcher_of_op(link)) != NO_ID:
                self._take_work(ops[-1], launcher)
        for thread in threads.values():
            while thread.open:
                self._close(thread)

    def _take_work(self, op: _OpenOp, launcher: int) -> bool:
        if self._device[launcher] == _HOST:
            return False
        op.gpu_ns += max(0, self._gpu_ns[launcher])
        op.device = self._device[launcher]
        op.traits |= self._traits[launcher]
        return True

    def _close(self, thread: _Thread) -> None:
        _, duration_ns, thread.scope = thread.open.pop()
        if duration_ns is None:
            return
        op = thread.ops.pop()
        host_ns = max(0, op.host_ns)
        self_ns = op.gpu_ns if op.device >= 0 else host_ns
        key = (op.number, thread.scope, thread.number, op.is_relay, op.device, op.traits)
        sums = self._sums.get(key) or self._new_sums(key)
        self._durations.add(sums.row, self_ns + op.below_ns)
        sums.self_ns += self_ns
        sums.host_ns += host_ns
        if thread.ops:
            above = thread.ops[-1]
            above.is_relay = True
            above.host_ns -= duration_ns
            above.below_ns += self_ns + op.below_ns

    def _new_sums(self, key: _Key) -> _Sums:
        if len(self._sums) >= MAX_CONTEXTS and key[1]:
            self._source.warn(SCOPES_LOST)
            key = (key[0], (), *key[2:])
        return self._sums.setdefault(key, _Sums(len(self._sums)))

    def _record(self, key: _Key, sums: _Sums) -> Record:
        number, scope, thread, is_relay, device, traits = key
        call = self._spans[number][1]
        figures = {**self._durations.figures(sums.row), "self_ns": sums.self_ns, "program_ns": sums.self_ns}
        # Without its kernel, an op has only the time of the launch, in which no bytes moved.
        if not is_relay and device != _KERNEL_MISSING:
            figures |= call.amounts(figures["calls"])
        counters = {"host_ns": sums.host_ns} if device >= 0 else {}
        if traits & _TRANSFER and figures.get("bytes_out"):
            # These bytes crossed the link, so the GPU's memory is not their limit.
            counters["to_host_bytes" if traits & _TO_HOST else "to_device_bytes"] = figures["bytes_out"]
        return Record(
            name=call.name,
            library=call.library,
            dtypes=with_tf32(call.dtypes) if traits & _TF32 else call.dtypes,
            layout=call.layout,
            shape=call.shape,
            shape_kind=call.shape_kind,
            device=self._devices[device] if device >= 0 else HOST_DEVICE,
            scope=(*scope, *call.scope),
            thread=thread,
            relay=is_relay,
            counters=FrozenDict(counters),
            **figures,
        )
