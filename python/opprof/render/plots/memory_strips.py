"""Lays a buffer out: its lanes, wrapped into strips like lines of text, and the labels that fit."""

from collections.abc import Iterator
from typing import NamedTuple

from opprof.analysis.memory.lanes import Bar, lanes_of
from opprof.model.memory import Buffer
from opprof.render.text.escaping import cut_end, cut_middle, width_of
from opprof.system.messages import printable

_LEAST_LABEL_CHARS = 9
_WORTH_NAMING = 0.9


class Piece(NamedTuple):
    """A bar's part in one strip. `left` and `right` go from 0 to 1, and `row` counts lanes from the top."""

    bar: Bar
    row: float
    left: float
    right: float


class Strips:
    """`chars` is how many characters of a label fit across a strip."""

    def __init__(self, buffer: Buffer, most_rows: int, chars: float) -> None:
        self.chars = chars
        self.lanes, self.left_out = lanes_of(buffer.tensors, most_rows)
        self.size_bytes = max(1, buffer.size, *(tensor.offset + tensor.size for tensor in buffer.tensors))
        self.gap = 0.25 if len(self.lanes) < 2 else 0.75
        # What is left out gets a lane that shows where it lies.
        self.pitch = max(1, len(self.lanes)) + bool(self.left_out) + self.gap
        self.count = self._strips_needed(max(1, int(most_rows / self.pitch)))
        self.strip_bytes = -(-self.size_bytes // self.count)
        self.rows = self.count * self.pitch - self.gap

    def pieces(self) -> Iterator[Piece]:
        for lane, bars in enumerate(self.lanes):
            for bar in bars:
                yield from self._pieces(bar, lane)

    def left_out_pieces(self) -> Iterator[Piece]:
        for bar in self.left_out:
            yield from self._pieces(bar, len(self.lanes))

    def label_of(self, piece: Piece, size: str) -> str:
        """It lies inside its bar, so it cannot meet another. Empty if there is no room."""
        room = int((piece.right - piece.left) * self.chars) - 1
        twins = f" +{piece.bar.twins:,}" if piece.bar.twins else ""
        name = printable(piece.bar.tensor.name[:200])
        if width_of(whole := f"{name}{twins}  {size}") <= room:
            return whole
        if min(width_of(name), _LEAST_LABEL_CHARS) + len(twins) > room:
            return ""
        # The number of its layer must stay whole, at whichever end it is.
        cut = cut_middle if name[-1:].isdigit() else cut_end
        return cut(name, room - len(twins), "…") + twins

    def _pieces(self, bar: Bar, lane: int) -> Iterator[Piece]:
        start, end = bar.tensor.offset, bar.tensor.offset + bar.tensor.size
        for strip in range(start // self.strip_bytes, (end - 1) // self.strip_bytes + 1):
            origin = strip * self.strip_bytes
            left, right = max(0, start - origin), min(self.strip_bytes, end - origin)
            yield Piece(bar, strip * self.pitch + lane, left / self.strip_bytes, right / self.strip_bytes)

    def _strips_needed(self, most: int) -> int:
        """The fewest that give most tensors, and most of the bytes, room for their whole names."""
        tensors = sorted((bar.tensor for bars in self.lanes for bar in bars), key=lambda tensor: -tensor.size)
        bytes_left = _WORTH_NAMING * sum(tensor.size for tensor in tensors)
        needed = 1.0
        for rank, tensor in enumerate(tensors):
            strips = (min(len(tensor.name), 24) + 2) * self.size_bytes / tensor.size / self.chars
            if bytes_left <= 0 and (rank > len(tensors) / 2 or strips > most):
                break
            needed = max(needed, strips)
            bytes_left -= tensor.size
        return min(most, int(needed + 0.999))
