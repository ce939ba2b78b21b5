"""Memory over time, and the maps of an engine's buffers, for the page to draw."""

from typing import Any

from opprof.analysis.memory.lanes import kind_name, kinds_of, lanes_of
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.memory import Buffer
from opprof.system.messages import printable

MOST_LANES = 48
MOST_BUFFERS = 100
KINDS_COLOURED = 9


def memory_courses(contents: Contents) -> list[dict[str, Any]]:
    return [
        {
            "title": printable(f"{usage.device}: a peak of {units.size(usage.peak_bytes)}"),
            "stepNs": usage.step_ns,
            "most": [most_bytes for most_bytes, _ in usage.steps],
        }
        for usage in (contents.memory.devices if contents.memory else ())
        if usage.steps and usage.step_ns and usage.peak_bytes
    ]


def buffer_maps(contents: Contents) -> list[dict[str, Any]]:
    buffers = [buffer for buffer in (contents.memory.buffers if contents.memory else ()) if buffer.size]
    return list(map(_map, sorted(buffers, key=lambda buffer: -buffer.size)[:MOST_BUFFERS]))


def _map(buffer: Buffer) -> dict[str, Any]:
    lanes, left_out = lanes_of(buffer.tensors, MOST_LANES)
    kinds = [kind.name for kind in kinds_of(buffer.tensors)[:KINDS_COLOURED]]
    colours = {name: index for index, name in enumerate(kinds)}
    title = f"{buffer.name}: {units.size(buffer.size)}, {units.counted(len(buffer.tensors), 'tensor')}"
    if left_out:
        hidden = sum(1 + bar.twins for bar in left_out)
        title += f" (the {hidden:,} that need over {MOST_LANES} lanes are not drawn)"
    return {
        "title": printable(title),
        "size": buffer.size,
        "kinds": list(map(printable, kinds)),
        "lanes": [
            [
                [
                    tensor.offset,
                    tensor.size,
                    printable(tensor.name) + (f" and {twins:,} more" if twins else ""),
                    colours.get(kind_name(tensor), KINDS_COLOURED),
                ]
                for tensor, twins in sorted(lane, key=lambda bar: bar.tensor.offset)
            ]
            for lane in lanes
        ],
    }
