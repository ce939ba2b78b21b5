"""The `memory` section: what was allocated and when, and where an engine's tensors lie."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from opprof.model.file.checks import ListOf, boolean, number, object_of, text, unexpected, whole
from opprof.model.file.plain import plain
from opprof.model.frozen import FrozenDict
from opprof.model.record import HOST_DEVICE, Frame


class Tensor(NamedTuple):
    """`offset` and `size` are in bytes."""

    name: str
    offset: int
    size: int


@dataclass(frozen=True, repr=False)
class Buffer:
    name: str
    tensors: tuple[Tensor, ...] = ()
    size_bytes: int | None = None  # As the engine stated it.
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def size(self) -> int:
        """In bytes: as stated, or else up to the end of the last tensor."""
        if self.size_bytes is not None:
            return self.size_bytes
        return max((tensor.offset + tensor.size for tensor in self.tensors), default=0)

    def __repr__(self) -> str:
        return f"<Buffer {self.name!r}: {self.size:,} bytes, {len(self.tensors):,} tensors>"


@dataclass(frozen=True)
class Site:
    """What one op allocated from one stack. `op` is `None` outside any op."""

    allocated_bytes: int
    allocated_blocks: int
    at_peak_bytes: int
    at_peak_blocks: int
    at_end_bytes: int
    at_end_blocks: int
    op: str | None = None
    stack: tuple[Frame, ...] = ()
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def source(self) -> str | None:
        return self.stack[0].source if self.stack else None


@dataclass(frozen=True, repr=False)
class Usage:
    """One device's live bytes. A step spans `step_ns`, and holds the most in it and those at its end."""

    device: str
    peak_bytes: int
    peak_at_ns: float | None = None
    sites: tuple[Site, ...] = ()
    step_ns: float | None = None
    steps: tuple[tuple[int, int], ...] = ()
    extra: FrozenDict = field(default_factory=FrozenDict)

    @property
    def allocated_bytes(self) -> int:
        return sum(site.allocated_bytes for site in self.sites)

    def __repr__(self) -> str:
        return f"<Usage of {self.device!r}: a peak of {self.peak_bytes:,} bytes, {len(self.sites):,} sites>"


@dataclass(frozen=True)
class Memory:
    devices: tuple[Usage, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    cut_short: bool | None = None
    extra: FrozenDict = field(default_factory=FrozenDict)

    def of(self, device: str = HOST_DEVICE) -> Usage | None:
        return next((usage for usage in self.devices if usage.device == device), None)

    @property
    def peak_bytes(self) -> int | None:
        """The host's."""
        usage = self.of()
        return None if usage is None else usage.peak_bytes

    @property
    def sites(self) -> tuple[Site, ...]:
        """The host's."""
        usage = self.of()
        return () if usage is None else usage.sites

    def to_json(self, index_of: Callable[[Frame], int]) -> dict[str, Any]:
        def indexed(site: Site) -> Site:
            indices: Any = tuple(map(index_of, site.stack))
            return replace(site, stack=indices)

        devices = tuple(replace(usage, sites=tuple(map(indexed, usage.sites))) for usage in self.devices)
        section: dict[str, Any] = plain(replace(self, devices=devices))
        return section


def _tensor(value: Any) -> Tensor:
    if type(value) is not list or len(value) != 3:
        raise unexpected(value, "a list of a name, an offset and a size")
    return Tensor(text(value[0]), whole(value[1]), whole(value[2]))


def _step(value: Any) -> tuple[int, int]:
    if type(value) is not list or len(value) != 2:
        raise unexpected(value, "a pair of byte counts")
    return whole(value[0]), whole(value[1])


def memory_check(frame: Callable[[Any], Frame]) -> Callable[[Any], Memory]:
    """`frame` checks an index into the file's frames, and gives that frame."""
    counts = [f"{when}_{unit}" for when in ("allocated", "at_peak", "at_end") for unit in ("bytes", "blocks")]
    site = object_of(Site, {**dict.fromkeys(counts, whole), "op": text, "stack": ListOf(frame)}, *counts)
    usage = object_of(
        Usage,
        {
            "device": text,
            "peak_bytes": whole,
            "peak_at_ns": number,
            "sites": ListOf(site),
            "step_ns": number,
            "steps": ListOf(_step),
        },
        "device",
        "peak_bytes",
    )
    buffer = object_of(Buffer, {"name": text, "size_bytes": whole, "tensors": ListOf(_tensor)}, "name")
    return object_of(Memory, {"devices": ListOf(usage), "buffers": ListOf(buffer), "cut_short": boolean})
