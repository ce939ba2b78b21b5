"""The maps of an engine's buffers, for the page to draw."""

from collections.abc import Sequence
from typing import Any

from opprof.analysis.memory.lanes import kind_name, kinds_of, lanes_of
from opprof.model import units
from opprof.model.memory import Buffer
from opprof.render.text.memory_table import buffer_title

MOST_LANES = 48
MOST_BUFFERS = 100
KINDS_COLOURED = 9


def buffer_maps(buffers: Sequence[Buffer]) -> list[dict[str, Any]]:
    numbered = sorted(enumerate(buffers, 1), key=lambda entry: -entry[1].size)
    return [_map(number, buffer) for number, buffer in numbered[:MOST_BUFFERS] if buffer.size]


def _map(number: int, buffer: Buffer) -> dict[str, Any]:
    """A tensor is [offset, size, name, colour, lane]. One that no lane has room for can still be found."""
    lanes, left_out = lanes_of(buffer.tensors, MOST_LANES)
    own = {id(bar.tensor): index for index, lane in enumerate(lanes) for bar in lane}
    shared = {bar.tensor[1:]: index for index, lane in enumerate(lanes) for bar in lane if bar.twins}
    kinds = kinds_of(buffer.tensors)
    colours = {kind.name: index for index, kind in enumerate(kinds[:KINDS_COLOURED])}
    keys = [f"{kind.name} {units.size(kind.total_bytes)}" for kind in kinds[:KINDS_COLOURED]]
    if rest := kinds[KINDS_COLOURED:]:
        keys.append(
            f"{units.counted(len(rest), 'other kind')} {units.size(sum(k.total_bytes for k in rest))}"
        )
    name = buffer_title(number, buffer)
    title = f"{name}: {units.size(buffer.size)}, {units.counted(len(buffer.tensors), 'tensor')}"
    if left_out:
        hidden = sum(1 + bar.twins for bar in left_out)
        title += f" (the {hidden:,} that need over {MOST_LANES} lanes are not drawn)"
    return {
        "number": number,
        "name": name,
        "title": title,
        "size": buffer.size,
        "keys": keys,
        "lanes": len(lanes),
        "tensors": [
            [
                tensor.offset,
                tensor.size,
                tensor.name,
                colours.get(kind_name(tensor), KINDS_COLOURED),
                own.get(id(tensor), shared.get(tensor[1:])),
            ]
            for tensor in sorted(buffer.tensors, key=lambda tensor: tensor.offset)
        ],
    }
