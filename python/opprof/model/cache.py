"""The `cache` section: the caches that were modelled. The counts are counters of the records."""

from dataclasses import dataclass, field

from opprof.model.frozen import FrozenDict


@dataclass(frozen=True)
class CacheLevel:
    """A cache, which has `size_bytes`, or a TLB, which has `entries`."""

    size_bytes: int | None = None
    entries: int | None = None
    ways: int | None = None
    source: str | None = None  # "machine", "user" or "assumed"
    extra: FrozenDict = field(default_factory=FrozenDict)


@dataclass(frozen=True)
class CacheModel:
    levels: tuple[CacheLevel, ...] = ()
    tlb: CacheLevel | None = None
    line_bytes: int | None = None
    page_bytes: int | None = None
    no_counters: str | None = None  # Why the hardware counted nothing.
    extra: FrozenDict = field(default_factory=FrozenDict)
