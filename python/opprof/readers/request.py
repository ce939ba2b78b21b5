"""What the caller wants of another tool's file, and the profile that answers it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opprof.errors import UsageError
from opprof.model.contents import Contents, Thread
from opprof.model.file.schema import decode, encode
from opprof.model.frozen import FrozenDict
from opprof.model.gpu_peaks import with_published_peaks
from opprof.model.imported import API, COPY, GPU_TIME, KERNEL, RANGE, GpuTime
from opprof.model.record import Record
from opprof.readers.io.source import Source

CPU_OP = "cpu"
# The values of `ops`, each with the kind of row that it asks for. Without one, the first that a file has.
OPS = {"kernels": KERNEL, "cpu": CPU_OP, "copies": COPY, "api": API, "ranges": RANGE}

_PLURALS = {
    KERNEL: "GPU kernels",
    CPU_OP: "CPU ops",
    COPY: "GPU copies and memsets",
    API: "API calls",
    RANGE: "marked ranges",
}
_CAVEATS = {
    API: "These are API calls on the host, not kernels. A call's time may be spent waiting for the GPU.",
    RANGE: "These are marked ranges, not kernels. Ranges may nest, so their total may count time twice.",
}


@dataclass(frozen=True)
class Request:
    ops: str | None
    category_of: Callable[[str], str]  # Of a kernel's name.
    # Whether to read the contexts and waits of a database's kernels, however many they are.
    context: bool = False

    def __post_init__(self) -> None:
        if self.ops not in (None, *OPS):
            raise UsageError(f"ops is {self.ops!r}; give one of {', '.join(OPS)}.")

    def choose(self, source: Source, kinds: Collection[str]) -> str:
        """The kind of row to load, of those that the file has."""
        offered = [name for name, kind in OPS.items() if kind in kinds]
        if not offered:
            cause = "it is cut off before its first whole row" if source.is_cut_off else "it has no rows"
            raise source.error(f"{cause}. Record or export it again.")
        if self.ops is not None and self.ops not in offered:
            raise UsageError(
                f"{source.name} has no {_PLURALS[OPS[self.ops]]}; for ops, give {' or '.join(offered)}."
            )
        return OPS[self.ops or offered[0]]


def imported_contents(
    source: Source,
    file_kind: str,
    kind: str,
    kinds: Collection[str],
    records: Sequence[Record],
    *,
    gpu_time: Sequence[GpuTime] = (),
    meta: Mapping[str, Any] = FrozenDict(),
    threads: Sequence[Thread] = (),
    notes: Sequence[str] = (),
) -> Contents:
    """`records` are of `kind`, which is one of the `kinds` that the file has."""
    sentences = [*source.warnings, *notes]
    if kind in _CAVEATS:
        sentences.append(_CAVEATS[kind])
    if others := [f"{_PLURALS[k]} (--ops {name})" for name, k in OPS.items() if k in kinds and k != kind]:
        sentences.append(f"Also in the file, and not in this table: {', '.join(others)}.")
    cut = {"cut_off": True} if source.is_cut_off else {}
    contents = Contents(
        records=tuple(records),
        frames=tuple(dict.fromkeys(frame for record in records for frame in record.stack)),
        meta=FrozenDict({**meta, **cut}, imported=f"{_PLURALS[kind]} from {file_kind}"),
        notes=tuple(sentences),
        threads=tuple(threads),
        extra=FrozenDict(
            {GPU_TIME: tuple(decode(FrozenDict, encode(gpu)) for gpu in gpu_time)} if gpu_time else {}
        ),
    )
    return with_published_peaks(contents)
