"""The `memory` section: what was allocated and when, and where an engine's tensors lie."""

from dataclasses import dataclass, field
from typing import NamedTuple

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
    """What one op allocated from one stack. `op` is `None` outside any op.

    Only PyTorch's tensors have a `scope` and a `kind`. `earlier_bytes` were alive at the peak but are no part
    of it, since they were allocated before the start or mapped from a file.
    """

    allocated_bytes: int
    allocated_blocks: int
    at_peak_bytes: int
    at_peak_blocks: int
    at_end_bytes: int
    at_end_blocks: int
    op: str | None = None
    stack: tuple[Frame, ...] = ()
    extra: FrozenDict = field(default_factory=FrozenDict)
    scope: tuple[str, ...] = ()
    kind: str | None = None
    earlier_bytes: int = 0

    @property
    def source(self) -> str | None:
        return self.stack[0].source if self.stack else None


@dataclass(frozen=True, repr=False)
class Usage:
    """One device's live bytes. Each step lasts `step_ns`, and holds its peak and the bytes at its end."""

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
