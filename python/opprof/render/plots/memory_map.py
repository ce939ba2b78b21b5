"""The allocation map: a panel for each buffer, with its tensors by offset.

The page is measured out in inches and labels are set in a fixed-width font, so whether one fits is known
without drawing it.
"""

import heapq
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from opprof.analysis.memory.lanes import Kind, kind_name, kinds_of
from opprof.model import units
from opprof.model.memory import Buffer
from opprof.render.plots.canvas import drawing, label
from opprof.render.plots.memory_strips import Piece, Strips
from opprof.render.text.memory_table import buffer_title

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 16

_LEFT_INCHES, _MAP_INCHES, _KEY_INCHES = 0.9, 12.0, 4.1
_PAGE_INCHES = _LEFT_INCHES + _MAP_INCHES + _KEY_INCHES
_ROW_INCHES, _ABOVE_INCHES, _BELOW_INCHES = 0.16, 0.45, 0.65
_FONT: dict[str, Any] = {"family": "DejaVu Sans Mono", "fontsize": 6.5}
_CHAR_INCHES = 0.64 * 6.5 / 72  # A little more than the font's own, for hinting.
_MOST_ROWS, _LEAST_ROWS, _ROWS_ON_PAGE = 48, 16, 144
# Narrower bars become the pixels of an image: a hundred thousand shapes would stall a viewer.
_PIXELS, _LEAST_SHAPE_PIXELS = 1800, 5
_COLOURS = ("#8dd3c7", "#fdb462", "#80b1d3", "#fb8072", "#b3de69", "#bebada", "#ffed6f", "#fccde5", "#d8b48a")
_OTHER_COLOUR, _LEFT_OUT_COLOUR = "#d0d0d0", "#555555"


class _Panel(NamedTuple):
    number: int
    buffer: Buffer
    strips: Strips
    kinds: list[Kind]

    @property
    def rows(self) -> float:
        return max(self.strips.rows, min(len(self.kinds), len(_COLOURS) + 1) - 2)

    @property
    def inches(self) -> float:
        return _ABOVE_INCHES + self.rows * _ROW_INCHES + _BELOW_INCHES


def draw_map(buffers: Sequence[Buffer], path: str | os.PathLike[str]) -> None:
    numbered = sorted(enumerate(buffers, 1), key=lambda entry: -entry[1].size)[:MOST_PANELS]
    most_rows = min(_MOST_ROWS, max(_LEAST_ROWS, _ROWS_ON_PAGE // len(numbered)))
    panels = [
        _Panel(
            number, buffer, Strips(buffer, most_rows, _MAP_INCHES / _CHAR_INCHES), kinds_of(buffer.tensors)
        )
        for number, buffer in numbered
    ]
    page_inches = sum(panel.inches for panel in panels) + 0.2
    with drawing(path, _PAGE_INCHES, page_inches) as figure:
        figure.set_layout_engine("none")
        top_inches = page_inches
        for panel in panels:
            _draw_panel(_axes(figure, top_inches - _ABOVE_INCHES, panel.rows * _ROW_INCHES), panel)
            top_inches -= panel.inches
        if hidden := len(buffers) - len(panels):
            words = f"{units.counted(hidden, 'smaller buffer')} not drawn."
            figure.text(_LEFT_INCHES / _PAGE_INCHES, 0.1 / page_inches, words, fontsize=9)


def _axes(figure: "Figure", top_inches: float, height_inches: float) -> "Axes":
    page_inches = figure.get_figheight()
    bottom, height = (top_inches - height_inches) / page_inches, height_inches / page_inches
    return figure.add_axes((_LEFT_INCHES / _PAGE_INCHES, bottom, _MAP_INCHES / _PAGE_INCHES, height))


def _draw_panel(axes: "Axes", panel: _Panel) -> None:
    from matplotlib.collections import PolyCollection

    strips = panel.strips
    colours = {kind.name: colour for kind, colour in zip(panel.kinds, _COLOURS, strict=False)}

    def colour_of(piece: Piece) -> str:
        return colours.get(kind_name(piece.bar.tensor), _OTHER_COLOUR)

    wide: list[Piece] = []
    narrow: list[Piece] = []
    for piece in strips.pieces():
        (wide if (piece.right - piece.left) * _PIXELS >= _LEAST_SHAPE_PIXELS else narrow).append(piece)
    _draw_pixels(axes, narrow, colour_of, strips.rows)
    _draw_pixels(axes, list(strips.left_out_pieces()), lambda _: _LEFT_OUT_COLOUR, strips.rows)
    corners = [[(p.left, p.row), (p.right, p.row), (p.right, p.row + 1), (p.left, p.row + 1)] for p in wide]
    axes.add_collection(
        PolyCollection(
            corners,
            facecolors=list(map(colour_of, wide)),
            edgecolors="#505050",
            linewidths=0.3,
            clip_on=False,
        )
    )
    _draw_frame(axes, panel)
    key_rows = _draw_key(axes, panel.kinds)
    _draw_labels(axes, strips, wide, key_rows + 1, int(panel.rows))


def _draw_labels(axes: "Axes", strips: Strips, pieces: Sequence[Piece], first_row: int, rows: int) -> None:
    """The largest tensors that have no room for a label are listed at the side, by number if that fits."""

    def write(piece: Piece, text: str) -> None:
        centre = (piece.left + piece.right) / 2, piece.row + 0.55
        axes.text(*centre, text, ha="center", va="center", parse_math=False, gid="tensor", **_FONT)

    named = set()
    for piece in pieces:
        if text := strips.label_of(piece, units.size(piece.bar.tensor.size)):
            write(piece, text)
            named.add(piece.bar)
    unnamed = (bar for bars in strips.lanes for bar in bars if bar not in named)
    listed = heapq.nlargest(rows - first_row, unnamed, key=lambda bar: bar.tensor.size)
    roomy = {piece.bar: piece for piece in pieces if (piece.right - piece.left) * strips.chars >= 3}
    for number, bar in enumerate(listed, 1):
        if bar in roomy:
            write(roomy[bar], str(number))
        name, offset, size_bytes = bar.tensor
        words = f"{number:>2} {label(name, 32)}: {units.size(size_bytes)} at {units.size(offset)}"
        axes.text(1.01, first_row + number - 0.45, words, va="center", **_FONT)


def _draw_pixels(
    axes: "Axes", pieces: Sequence[Piece], colour_of: Callable[[Piece], str], rows: float
) -> None:
    """Where several share a pixel the largest shows. Neighbours alternate in shade, to be told apart."""
    if not pieces:
        return
    import numpy as np
    from matplotlib.colors import to_rgb

    # A row begins at a whole quarter.
    image = np.zeros((round(4 * rows), _PIXELS, 4), np.uint8)
    shades: dict[tuple[str, bool], Any] = {}
    for piece in reversed(pieces):
        left = min(int(piece.left * _PIXELS), _PIXELS - 1)
        key = colour_of(piece), bool(piece.bar.tensor.offset // piece.bar.tensor.size % 2)
        if key not in shades:
            shades[key] = np.array(
                [*(part * (215 if key[1] else 255) for part in to_rgb(key[0])), 255], np.uint8
            )
        top = round(4 * piece.row)
        image[top : top + 4, left : max(left + 1, int(piece.right * _PIXELS))] = shades[key]
    axes.imshow(image, extent=(0, 1, rows, 0), aspect="auto", interpolation="none")


def _draw_frame(axes: "Axes", panel: _Panel) -> None:
    from matplotlib.ticker import MaxNLocator

    buffer, strips = panel.buffer, panel.strips
    tensors = units.counted(len(buffer.tensors), "tensor")
    title = f"{buffer_title(panel.number, buffer)}: {units.size(buffer.size)}, {tensors}"
    axes.set_title(label(title, 110), loc="left", fontsize=10, fontweight="bold", y=1)
    remarks = ["offset" if strips.count == 1 else "offset from the start of the strip, which is at the left"]
    if len(strips.lanes) > 1:
        remarks.append("tensors in different lanes share bytes")
    if any(bar.twins for bars in strips.lanes for bar in bars):
        remarks.append("+N: more of the same offset and size")
    if strips.left_out:
        count = sum(1 + bar.twins for bar in strips.left_out)
        largest = units.size(strips.left_out[0].tensor.size)
        remarks.append(f"dark lane: {units.counted(count, 'more tensor')}, of up to {largest}")
    axes.set_xlabel("; ".join(remarks), fontsize=8, loc="left")

    ticks = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(0, float(strips.strip_bytes))
    offsets = [tick for tick in ticks if 0 <= tick <= strips.strip_bytes]
    axes.set_xticks([tick / strips.strip_bytes for tick in offsets], map(units.size, offsets), fontsize=7)
    numbers = range(strips.count if strips.count > 1 else 0)
    starts = [units.size(number * strips.strip_bytes) for number in numbers]
    axes.set_yticks([number * strips.pitch + 0.5 for number in numbers], starts, fontsize=7)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.spines["bottom"].set_position(("data", strips.rows + 0.3))
    axes.set(xlim=(0, 1), ylim=(panel.rows, 0))


def _draw_key(axes: "Axes", kinds: Sequence[Kind]) -> int:
    """Says what the colours mean, and gives the rows that it takes."""
    entries = [
        (colour, kind.name if kind.tensors > 1 else kind.largest.name, kind.tensors, kind.largest.size)
        for kind, colour in zip(kinds, _COLOURS, strict=False)
    ]
    if others := kinds[len(_COLOURS) :]:
        largest_bytes = max(kind.largest.size for kind in others)
        entries.append((_OTHER_COLOUR, "others", sum(kind.tensors for kind in others), largest_bytes))
    for row, (colour, name, count, size_bytes) in enumerate(entries):
        amount = units.size(size_bytes) if count == 1 else f"{count:,} of up to {units.size(size_bytes)}"
        axes.plot(1.015, row + 0.5, "s", color=colour, markersize=6, clip_on=False)
        axes.text(1.025, row + 0.55, f"{label(name or '(no name)', 34)}: {amount}", va="center", **_FONT)
    return len(entries)
