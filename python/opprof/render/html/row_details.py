"""What a row of the page opens to: its shapes, stacks and spread."""

from collections.abc import Sequence
from typing import Any

from opprof.analysis.traits import is_unmodelled
from opprof.model import histogram, units
from opprof.model.op import Op, runs_describe
from opprof.model.record import Frame
from opprof.render.text.marks import MarkedOp
from opprof.system.messages import printable

PARTS_SHOWN = 10


def details_of(row: MarkedOp) -> dict[str, Any]:
    op = row.op
    details = {
        "ops": _parts(op.split(lambda record: record.name)) if op.is_group else None,
        "shapes": _parts([(str(part), part.count, part.time_ns, part.share) for part in op.shapes]),
        "stacks": [
            [list(map(_frame, part.frames)), *_usage(part.count, part.time_ns, part.share)]
            for part in op.stacks[:PARTS_SHOWN]
        ],
        "facts": [[title, printable(text)] for title, text in _facts(row) if text and text != units.UNKNOWN],
        "spread": None if op.is_group else _spread(op),
    }
    return {name: value for name, value in details.items() if value}


def _parts(parts: Sequence[tuple[str, float, float, float | None]]) -> list[list[Any]]:
    return [[[printable(name)], *_usage(calls, ns, share)] for name, calls, ns, share in parts[:PARTS_SHOWN]]


def _usage(calls: float, time_ns: float, share: float | None) -> list[str]:
    return [units.count(calls), units.duration(time_ns), units.percent(share)]


def _frame(frame: Frame) -> str:
    return printable(f"{frame.source} in {frame.function}" if frame.function else frame.source)


def _facts(row: MarkedOp) -> list[tuple[str, str | None]]:
    op = row.op
    facts: list[tuple[str, str | None]] = []
    is_sized_only = any(map(is_unmodelled, op.records))
    if not op.is_group:
        facts += [
            ("Timed runs", units.count(op.runs)),
            ("Median", units.duration(op.median_ns)),
            ("99th percentile", units.duration(op.p99_ns)),
            ("Standard deviation", units.duration(op.stddev_ns)),
            ("First execution", units.duration(op.first_ns)),
            ("Category", op.category),
        ]
    return [
        *facts,
        ("Library", op.library),
        ("Called in", op.library_source),
        ("Slow first", row.first_phrase),
        ("Compilation", row.compile_phrase),
        ("The program paid", units.duration(op.program_ns) if op.warm_calls else None),
        ("Its own time", units.duration(op.self_ns) if op.relay else None),
        ("Operands" if is_sized_only else "Bytes read", units.size(op.bytes_in)),
        ("Results" if is_sized_only else "Bytes written", units.size(op.bytes_out)),
    ]


def _spread(op: Op) -> histogram.Histogram | None:
    histograms = [record.histogram for record in op.records if record.calls]
    if None in histograms or not runs_describe(op.records, op.is_group):
        return None
    buckets = histogram.merge(filter(None, histograms))
    return buckets if len(buckets) > 1 else None
