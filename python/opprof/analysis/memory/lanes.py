"""Puts a buffer's tensors in lanes, so that those which share bytes can be drawn apart."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from opprof.model.memory import Tensor

_NUMBER = re.compile(r"\d+")


class Bar(NamedTuple):
    tensor: Tensor
    twins: int = 0  # Further tensors of the same offset and size that it stands for.


class Lanes(NamedTuple):
    lanes: list[list[Bar]]
    left_out: list[Bar]  # For want of lanes.


class Kind(NamedTuple):
    name: str
    tensors: int
    largest: Tensor
    total_bytes: int


def lanes_of(tensors: Iterable[Tensor], most_lanes: int) -> Lanes:
    """Largest first, each in the first lane that has room. If the lanes run out, twins share a bar."""
    ordered = sorted(
        (tensor for tensor in tensors if tensor.size), key=lambda tensor: (-tensor.size, tensor.offset)
    )
    placed = _first_fit([Bar(tensor) for tensor in ordered], most_lanes)
    if not placed.left_out:
        return placed
    places: dict[tuple[int, int], list[Tensor]] = {}
    for tensor in ordered:
        places.setdefault((tensor.offset, tensor.size), []).append(tensor)
    if len(places) == len(ordered):
        return placed
    return _first_fit([Bar(twins[0], len(twins) - 1) for twins in places.values()], most_lanes)


def _first_fit(bars: Sequence[Bar], most_lanes: int) -> Lanes:
    """A tensor cannot hold a larger one, so it meets one only at its own first or last byte.

    Each stretch between two ends of tensors therefore keeps a bit for each lane that is taken there. A bit is
    set only once, so the time is linear in the tensors.
    """
    ends = sorted({end for tensor, _ in bars for end in (tensor.offset, tensor.offset + tensor.size)})
    positions = {end: position for position, end in enumerate(ends)}
    taken = [0] * len(ends)
    placed = Lanes([], [])
    for bar in bars:
        first, stop = positions[bar.tensor.offset], positions[bar.tensor.offset + bar.tensor.size]
        busy = taken[first] | taken[stop - 1]
        bit = ~busy & (busy + 1)
        lane = bit.bit_length() - 1
        if lane >= most_lanes:
            placed.left_out.append(bar)
            continue
        if lane == len(placed.lanes):
            placed.lanes.append([])
        placed.lanes[lane].append(bar)
        taken[first:stop] = [lanes | bit for lanes in taken[first:stop]]
    return placed


def kind_name(tensor: Tensor) -> str:
    """What the tensors of different layers have in common: `blk.*.attn_q.weight`."""
    return _NUMBER.sub("*", tensor.name)


def kinds_of(tensors: Iterable[Tensor]) -> list[Kind]:
    """Those with the most bytes first."""
    members: dict[str, list[Tensor]] = {}
    for tensor in tensors:
        members.setdefault(kind_name(tensor), []).append(tensor)
    kinds = (
        Kind(
            name, len(found), max(found, key=lambda tensor: tensor.size), sum(tensor.size for tensor in found)
        )
        for name, found in members.items()
    )
    return sorted(kinds, key=lambda kind: -kind.total_bytes)
