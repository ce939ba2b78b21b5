"""The processor as this process may use it."""

import contextlib
import hashlib
import os
import platform
from dataclasses import dataclass
from functools import lru_cache

from opprof import _native
from opprof.model.limits import Cache

# aarch64 has no model name.
_MODEL_KEYS = ("CPU implementer", "CPU part")


@dataclass(frozen=True)
class Host:
    model: str
    cpus: tuple[int, ...]  # one for each thread of a sweep
    caches: tuple[Cache, ...]

    @property
    def identity(self) -> str:
        """Which CPUs a process has is left out, so that ranks pinned alike share one sweep."""
        caches = [(cache.size_bytes, cache.total_bytes) for cache in self.caches]
        memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 30
        return identity_of(self.model, len(self.cpus), caches, memory_gib)


def this_host() -> Host:
    cpus = _native.allowed_cpus()
    if (quota := _native.cpu_quota()) is not None:
        cpus = cpus[: max(1, int(quota))]
    return Host(_model(), tuple(cpus), _caches(tuple(cpus)))


def identity_of(*facts: object) -> str:
    """With the host's name, since machines that share a home folder share its cache."""
    return hashlib.sha256(ascii((platform.node(), platform.machine(), facts)).encode()).hexdigest()[:16]


@lru_cache
def _caches(cpus: tuple[int, ...]) -> tuple[Cache, ...]:
    levels: dict[int, dict[tuple[int, ...], _native.DataCache]] = {}
    for cpu in cpus:
        for cache in _native.data_caches(cpu):
            levels.setdefault(cache.level, {})[tuple(cache.cpus or [cpu])] = cache
    caches = []
    for level, instances in sorted(levels.items()):
        largest = max(instances.values(), key=lambda cache: cache.size_bytes)
        total_bytes = sum(cache.size_bytes for cache in instances.values())
        caches.append(
            Cache(
                f"L{level}", largest.size_bytes, total_bytes, largest.line_bytes or None, largest.ways or None
            )
        )
    return tuple(caches)


@lru_cache
def _model() -> str:
    facts = {}
    with contextlib.suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
        # The first processor's entry ends at an empty line, and reading all of them is slow.
        while line := file.readline().strip():
            key, _, value = line.partition(":")
            facts[key.strip()] = value.strip()
    if "model name" in facts:
        return facts["model name"]
    return " ".join([platform.machine(), *(facts[key] for key in _MODEL_KEYS if key in facts)])
