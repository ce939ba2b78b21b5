"""Turns a trace's CPU ops into records, by the rule for live nests.

The outermost op with a cost model owns the work, and an op above it is a relay. An op that started kernels
has their time, and its own time on the host as a counter.
"""

from dataclasses import dataclass

from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.record import HOST_DEVICE, Record
from opprof.readers.gpu.durations import Durations
from opprof.readers.gpu.launches import gpu_name
from opprof.readers.traces.calls import Call, has_model
from opprof.readers.traces.host_events import LAUNCH, HostEvents

MAX_SCOPE_DEPTH = 32
MAX_RECORDS_WITH_SCOPES = 65_536
_HOST, _KERNEL_MISSING = -1, -2  # In place of a device's number.

# The call's number, the scope, the thread, whether it is a relay, and the device.
_Key = tuple[int, tuple[str, ...], int, bool, int]


class _OpenOp:
    __slots__ = ("below_ns", "device", "gpu_ns", "host_ns", "is_relay", "number")

    def __init__(self, number: int, duration_ns: int) -> None:
        self.number = number
        self.host_ns = duration_ns  # Less the ops below, as they end.
        self.gpu_ns = self.below_ns = 0
        self.device = _HOST
        self.is_relay = False


@dataclass
class _Sums:
    row: int
    self_ns: int = 0
    host_ns: int = 0


class Nests:
    def __init__(self, events: HostEvents) -> None:
        self.scopes_were_lost = False
        self._calls = list(events.calls)
        self._devices = [gpu_name(device) for device in events.links.device_numbers]
        self._sums: dict[_Key, _Sums] = {}
        self._ops: list[_OpenOp] = []
        # Each open op's or scope's end, duration (None for a scope), and the scope outside it.
        self._open: list[tuple[int, int | None, tuple[str, ...]]] = []
        self._scope: tuple[str, ...] = ()
        self._thread = 0
        self._durations = Durations()
        self._walk(events)

    def records(self) -> list[Record]:
        return [self._record(key, sums) for key, sums in self._sums.items()]

    def _walk(self, events: HostEvents) -> None:
        by_launch, by_op = events.links.finish()
        links_ops = bool(by_op)
        owns = [isinstance(call, Call) and has_model(call.name) for call in self._calls]
        ops, open_ends = self._ops, self._open
        for thread, start_ns, minus_ns, _, number, link in events:
            # By its middle, because rounding can put an op's ends just outside its parent's.
            middle_ns = start_ns + -minus_ns // 2
            while open_ends and (middle_ns >= open_ends[-1][0] or thread != self._thread):
                self._close()
            self._thread = thread
            if number < 0:
                if ops and (launched := by_launch.find(link)):
                    ops[-1].gpu_ns += launched[0]
                    ops[-1].device = launched[1]
                elif ops and number == LAUNCH and ops[-1].device == _HOST:
                    ops[-1].device = _KERNEL_MISSING
                continue
            if not (ops and owns[ops[-1].number]):
                self._begin(number, start_ns, -minus_ns)
            if links_ops and ops and (launched := by_op.find(link)):
                ops[-1].gpu_ns += launched[0]
                ops[-1].device = launched[1]
        while open_ends:
            self._close()

    def _begin(self, number: int, start_ns: int, duration_ns: int) -> None:
        call = self._calls[number]
        if isinstance(call, str):
            self._open.append((start_ns + duration_ns, None, self._scope))
            self._scope = (*self._scope, call)[:MAX_SCOPE_DEPTH]
        else:
            self._open.append((start_ns + duration_ns, duration_ns, self._scope))
            self._ops.append(_OpenOp(number, duration_ns))

    def _close(self) -> None:
        _, duration_ns, self._scope = self._open.pop()
        if duration_ns is None:
            return
        op = self._ops.pop()
        host_ns = max(0, op.host_ns)
        self_ns = op.gpu_ns if op.device >= 0 else host_ns
        key = (op.number, self._scope, self._thread, op.is_relay, op.device)
        sums = self._sums.get(key) or self._new_sums(key)
        self._durations.add(sums.row, self_ns + op.below_ns)
        sums.self_ns += self_ns
        sums.host_ns += host_ns
        if self._ops:
            above = self._ops[-1]
            above.is_relay = True
            above.host_ns -= duration_ns
            above.below_ns += self_ns + op.below_ns

    def _new_sums(self, key: _Key) -> _Sums:
        if len(self._sums) >= MAX_RECORDS_WITH_SCOPES and key[1]:
            self.scopes_were_lost = True
            key = (key[0], (), *key[2:])
        return self._sums.setdefault(key, _Sums(len(self._sums)))

    def _record(self, key: _Key, sums: _Sums) -> Record:
        number, scope, thread, is_relay, device = key
        call = self._calls[number]
        assert isinstance(call, Call)
        figures = {**self._durations.figures(sums.row), "self_ns": sums.self_ns, "program_ns": sums.self_ns}
        # Without its kernel, an op has only the time of the launch, in which no bytes moved.
        if not is_relay and device != _KERNEL_MISSING:
            amounts = {"bytes_in": call.bytes_in, "bytes_out": call.bytes_out, "flops": call.flops}
            figures |= {name: each * figures["calls"] for name, each in amounts.items() if each is not None}
            if call.bytes_in is not None and call.bytes_out is not None:
                figures["size_class"] = max(0, (call.bytes_in + call.bytes_out).bit_length() - 1)
        return Record(
            name=call.name,
            library="torch",
            dtypes=call.dtypes,
            layout=call.layout,
            shape=call.shape,
            shape_kind=call.shape_kind,
            device=self._devices[device] if device >= 0 else HOST_DEVICE,
            scope=scope,
            thread=thread,
            relay=is_relay,
            counters=FrozenDict(host_ns=sums.host_ns) if device >= 0 else EMPTY,
            **figures,
        )
