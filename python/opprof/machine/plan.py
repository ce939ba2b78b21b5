"""How hard a sweep tries, and what it may take."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from opprof import _native
from opprof.errors import OpprofError

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
LEAST_BYTES = 4 * KIB
_ASSUMED_FREE_BYTES = GIB

# Called before each point, with its name and the part of the work that is done.
Progress = Callable[[str, float], None]


class SweepError(OpprofError):
    """The machine cannot spare what a sweep needs."""


@dataclass(frozen=True)
class Plan:
    name: str
    # When these run out, all but a few sizes are left out.
    cpu_seconds: float
    gpu_seconds: float
    repetitions: int  # at each visit to a point
    sample_ns: int
    cache_multiple: int  # how far past the last cache to go
    most_bytes: int  # for a GPU, or for every eight threads

    @property
    def is_quick(self) -> bool:
        return self.name == "quick"


QUICK = Plan("quick", 1.4, 0.3, repetitions=2, sample_ns=100_000, cache_multiple=4, most_bytes=256 * MIB)
FULL = Plan("full", 12, 5, repetitions=3, sample_ns=500_000, cache_multiple=8, most_bytes=2 * GIB)


def spare_bytes() -> int:
    """A quarter of the free memory, within a container's limit."""
    free_bytes = _native.available_memory_bytes()
    return (_ASSUMED_FREE_BYTES if free_bytes is None else free_bytes) // 4


def power_below(size_bytes: int) -> int:
    return 1 << size_bytes.bit_length() >> 1


def power_above(size_bytes: int) -> int:
    return 1 << (size_bytes - 1).bit_length()


def doublings(first_bytes: int, last_bytes: int) -> list[int]:
    return [first_bytes << step for step in range((last_bytes // first_bytes).bit_length())]


def ends_first(sizes: Iterable[int]) -> list[int]:
    """The smallest, the largest, and then ever finer steps between, so that any start covers the range."""
    ordered = sorted(sizes)
    inner = sorted(range(1, len(ordered) - 1), key=lambda index: -(index & -index))
    return ordered[:1] + ordered[1:][-1:] + [ordered[index] for index in inner]


def no_progress(_name: str, _done: float) -> None:
    pass
