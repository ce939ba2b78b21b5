"""Sets up and observes the simulated GPU of this process. All times are virtual."""

import ctypes
import os
from ctypes import c_bool, c_char_p, c_double, c_int, c_int64, c_long, c_size_t
from dataclasses import dataclass

from . import places

WORK_KINDS = ("launch", "gemm", "blas", "fft", "random", "memcpy", "memset")
_LOGGED_KINDS = (
    *("launch", "gemm", "blas", "fft", "random", "memset", "graph_launch", "module_load", "unsupported"),
    *("memcpy_h2d", "memcpy_d2h", "memcpy_d2d", "memcpy_h2h", "malloc", "free", "host_malloc", "host_free"),
    *("event_create", "event_destroy", "event_record", "event_query", "event_sync", "event_elapsed"),
    *("stream_create", "stream_destroy", "stream_sync", "stream_query", "stream_wait", "device_sync"),
    *("capture_begin", "capture_end", "host_function"),
)
# The medians over the 60 kernels of BERT-small on an H100, in the sample kineto/h100_launch_bound.json.gz:
# the host's time in the launch call, and the time from its return to the kernel's start.
H100_LAUNCH_NS = 4_900
H100_START_DELAY_NS = 1_700

_UNLOGGED_KINDS = ("init", "context", "device_query", "capture_query", "memory_info")


@dataclass(frozen=True)
class Call:
    kind: str
    api: str  # the vendor's function
    name: str  # the kernel, or the library function
    status: int
    thread: int  # numbered from 1, in order of first call
    device: int | None
    stream: int | None  # 0 is the legacy stream, 2 the per-thread one
    event: int | None
    bytes: int  # for event_create, its flags
    called_ns: int  # on the host
    returned_ns: int
    start_ns: int | None  # on the device; None if nothing ran there
    end_ns: int | None
    captured: bool
    pointers: tuple[int, ...]  # the arguments that point into device memory, in order
    allocations: tuple[int, ...]  # the start of the allocation that each of them lies in

    @property
    def duration_ns(self) -> int | None:
        return None if self.start_ns is None or self.end_ns is None else self.end_ns - self.start_ns

    def touches(self, array) -> bool:
        """Whether the call was handed a pointer into the block of memory that `array` lives in."""
        block = array.data.mem
        return any(block.ptr <= pointer < block.ptr + block.size for pointer in self.pointers)


class SimulatedGpu:
    device_count = 2
    l2_bytes = 4 << 20
    memory_clock_khz = 1_000_000
    bus_width_bits = 4096

    def __init__(self) -> None:
        self.vendor = places.active_vendor()
        if self.vendor is None:
            raise RuntimeError("no simulated GPU here: start Python with tests/simulated_gpu/launch.py")
        self._library = library = ctypes.CDLL(os.environ[places.LIBRARY_VARIABLE])
        library.simulator_log.restype = c_char_p
        library.simulator_now.restype = c_int64
        library.simulator_has_context.restype = c_bool
        library.simulator_own_real_ns.restype = c_int64
        library.simulator_used_bytes.restype = c_size_t

    def reset(self) -> None:
        """Finishes all work, drops captures, faults and the log, and restores the settings. Time goes on."""
        self._library.simulator_reset()

    def log(self, *kinds: str) -> list[Call]:
        """The calls so far, or those whose kind begins with one of `kinds`."""
        _check_kinds(kinds, _LOGGED_KINDS)
        lines = self._library.simulator_log().decode().splitlines()
        return [_parse(line) for line in lines if not kinds or line.startswith(kinds)]

    def kinds(self, *kinds: str) -> list[str]:
        return [call.kind for call in self.log(*kinds)]

    def work(self) -> list[Call]:
        """The calls that keep a device busy: launches, library calls, copies and memsets."""
        return self.log(*WORK_KINDS)

    def clear(self) -> None:
        self._library.simulator_clear_log()

    def set_logging(self, on: bool) -> None:
        self._library.simulator_set_logging(c_bool(on))

    @property
    def now_ns(self) -> int:
        return self._library.simulator_now()

    @property
    def own_real_ns(self) -> int:
        """The one time that is not virtual: how long the host has spent inside the simulator."""
        return self._library.simulator_own_real_ns()

    def advance(self, by_ns: int) -> None:
        self._library.simulator_advance(c_int64(by_ns))

    def finish(self) -> None:
        """Moves the clock to the end of the logged work."""
        self.advance(max([self.now_ns, *(call.end_ns or 0 for call in self.log())]) - self.now_ns)

    def set_kernel_ns(self, duration_ns: int, name: str | None = None) -> None:
        """The device time of every launch (100 µs), or of those with `name` in theirs: the latest wins."""
        self._library.simulator_set_kernel_ns(c_int64(duration_ns), name.encode() if name else None)

    def set_launch_ns(self, duration_ns: int) -> None:
        """The host time of queuing a kernel, copy, memset or graph (0). It passes on the real clock too."""
        self._library.simulator_set_launch_ns(c_int64(duration_ns))

    def set_start_delay_ns(self, delay_ns: int) -> None:
        """The least time from the end of a launch to the start of its work (0)."""
        self._library.simulator_set_start_delay_ns(c_int64(delay_ns))

    def behave_like_h100(self) -> None:
        self.set_launch_ns(H100_LAUNCH_NS)
        self.set_start_delay_ns(H100_START_DELAY_NS)

    def has_context(self, device: int) -> bool:
        return self._library.simulator_has_context(device)

    def set_bandwidth(self, bytes_per_second: float) -> None:
        """For copies and memsets (1e11)."""
        self._library.simulator_set_bandwidth(c_double(bytes_per_second))

    def set_memory_limit(self, total_bytes: int) -> None:
        """For each device (16 GiB). What is allocated already counts against it."""
        self._library.simulator_set_memory_limit(c_size_t(total_bytes))

    def used_bytes(self, device: int = 0) -> int:
        return self._library.simulator_used_bytes(device)

    @property
    def live_events(self) -> int:
        return self._library.simulator_live_events()

    @property
    def live_streams(self) -> int:
        return self._library.simulator_live_streams()

    def fail(self, kind: str, code: int, *, nth: int = 1, sticky: bool = False, fatal: bool = False) -> None:
        """Makes the `nth` next call whose kind begins with `kind` return `code`.

        With `sticky`, later calls of the kind fail too. With `fatal`, later calls of every kind do, as
        after an illegal address.
        """
        _check_kinds((kind,), _LOGGED_KINDS + _UNLOGGED_KINDS)
        self._library.simulator_fail(kind.encode(), c_int(code), c_long(nth), c_bool(sticky), c_bool(fatal))

    def clear_faults(self) -> None:
        self._library.simulator_clear_faults()


def _check_kinds(kinds: tuple[str, ...], known: tuple[str, ...]) -> None:
    # A misspelt kind would match nothing, and so satisfy any test that a call was not made.
    for kind in kinds:
        if not any(name.startswith(kind) for name in known):
            raise ValueError(f"no kind of call begins with {kind!r}; the kinds are {', '.join(known)}")


def _parse(line: str) -> Call:
    kind, api, name, numbers = line.split("\t")
    status, thread, device, stream, event, size, called, returned, start, end, captured, *addresses = map(
        int, numbers.split()
    )
    device, stream, start, end = (None if number < 0 else number for number in (device, stream, start, end))
    return Call(
        *(kind, api, name, status, thread, device, stream, event or None, size, called, returned, start, end),
        captured=bool(captured),
        pointers=tuple(addresses[0::2]),
        allocations=tuple(addresses[1::2]),
    )
