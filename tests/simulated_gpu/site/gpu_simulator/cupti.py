"""Sets up and observes the simulated CUPTI. Unless OPPROF_SIMULATED_CUPTI=1, another profiler holds it."""

import ctypes
import os
from ctypes import c_long

from . import places

_SETTINGS = (
    "is_free",  # no other profiler holds it
    "has_no_thread",  # buffers come back only in a flush
    "buffer_bytes",  # the most that it uses of a buffer
    "numbers_inner_calls",  # the driver's call inside the runtime's has a correlation id of its own
    "ticks_per_ns",  # another profiler has changed its clock
    "enable_error",
    # Each of these applies to so many of the next records or launches.
    *("dropped_records", "untimed_records", "unknown_records", "hidden_launches"),
    "peer_copies",  # copies between device arrays are recorded as between two GPUs
    "numbered_names",  # each kernel gets a name that no other has
)
_FIGURES = ("subscribers", "kinds", "buffers", "forced_flushes", "buffers_from_thread", "callback_ns")


class SimulatedCupti:
    def __init__(self) -> None:
        self.library = ctypes.CDLL(os.environ[places.LIBRARY_VARIABLE])
        self.library.simulator_get_cupti.restype = c_long

    def reset(self) -> None:
        self.library.simulator_set_cupti(None, c_long(0))

    def set(self, **settings: int) -> None:
        for name, value in settings.items():
            if name not in _SETTINGS:
                raise ValueError(f"no setting is called {name!r}")
            self.library.simulator_set_cupti(name.encode(), c_long(value))

    def deliver_full_buffers(self) -> None:
        """As its own thread does from time to time."""
        self.library.simulator_deliver_full_buffers()

    def __getattr__(self, name: str) -> int:
        if name not in _FIGURES:
            raise AttributeError(name)
        return self.library.simulator_get_cupti(name.encode())
