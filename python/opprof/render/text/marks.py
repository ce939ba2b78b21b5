"""The marks that qualify a row's figures, and their legend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opprof.analysis.table.caveats import SlowFirst, is_launch_bound, may_wait_for_gil, slow_first
from opprof.analysis.table.columns import PARTIAL
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.op import Op

OTHER_LINES = "+"
NAMES_IN_LEGEND = 4


class Mark(NamedTuple):
    word: str  # Stands for it in CSV, which has no legend.
    brief_meaning: str
    meaning: str


# In the order of the legend.
MEANINGS = {
    "w": Mark(
        "warm", "warm caches", "warm: timed after extra runs, with warm caches; the program may pay more"
    ),
    "o": Mark("once", "ran once", "ran once"),
    "r": Mark(
        "relay",
        "includes ops it calls",
        "relay: its time includes the ops that it calls; % counts only its own",
    ),
    "f": Mark("slow-first", "slow first call", "its first execution was far slower than the rest"),
    "l": Mark(
        "launch-bound",
        "launch-bound",
        "bound by its launch: the device time may be mostly the wait for the host",
    ),
    "g": Mark("gil", "may include GIL waits", "may include waiting for the GIL, which another thread held"),
    "x": Mark("raised", "raised", "some calls raised an exception"),
    OTHER_LINES: Mark("", "other lines too", "the costliest of several lines; group by line to see each"),
    PARTIAL: Mark("partial", "partial", "partial: the figure of only those calls for which it is known"),
    units.UNKNOWN: Mark("", "", "unknown"),
}
_GROUP_OF_RELAYS = Mark("relay", "relays only", "relays only: the time leaves out the ops that they call")

_ONCE_REASONS = {
    "random": "draws random numbers",
    "unsafe": "not known to be safe to repeat",
    "operands": "has subclass, object or other non-plain operands",
    "overlap": "its output partly overlaps an input",
    "scratch": "no scratch memory for extra runs",
    "raised": "the call or an extra run raised",
    "capture": "a graph was being captured",
}


@dataclass(frozen=True)
class MarkedOp:
    op: Op
    marks: str
    slow_first: SlowFirst | None

    @property
    def first_phrase(self) -> str | None:
        if (found := self.slow_first) is None:
            return None
        phrase = f"{units.duration(found.first_ns)}, then {units.duration(found.rest_ns)} on average"
        if self.op.is_group:
            return f"{phrase}, for {found.record.name}"
        return phrase if found.record.first_ns == self.op.first_ns else f"{phrase}, at a later line or size"

    @property
    def compile_phrase(self) -> str | None:
        compile_ns = sum([record.counters.get("compile_ns", 0) for record in self.op.records])
        return f"{units.duration(compile_ns)}, which is not in its time" if compile_ns else None


def mark(view: View, op: Op) -> MarkedOp:
    first = slow_first(op, view.summary.total_ns, bool(view.contents.flags.get("warmup")))
    warm = once = raised = False
    for record in op.records:
        warm |= bool(record.warm_calls)
        once |= bool(record.once)
        raised |= bool(record.counters.get("failed_calls"))
    marks = "w" * warm + "o" * once + "r" * op.relay + "f" * (first is not None)
    return MarkedOp(op, marks + "l" * is_launch_bound(op) + "g" * may_wait_for_gil(op) + "x" * raised, first)


def has_other_lines(op: Op) -> bool:
    return len(op.records) > 1 and op.source is not None and any(r.source != op.source for r in op.records)


def source_cell(op: Op) -> str:
    return (op.source or units.UNKNOWN) + OTHER_LINES * has_other_lines(op)


def legend(
    view: View, rows: Sequence[MarkedOp], columns: Mapping[str, Sequence[str]], with_source: bool
) -> list[tuple[str, str]]:
    """(mark, meaning) for the marks in `rows` and in these columns of figures, and for no others."""
    figures = {cell for cells in columns.values() for cell in cells}
    used = set().union(*(row.marks for row in rows), figures & {units.UNKNOWN})
    if with_source and any(has_other_lines(row.op) for row in rows):
        used.add(OTHER_LINES)
    if any(figure.startswith(PARTIAL) for figure in figures):
        used.add(PARTIAL)
    known = MEANINGS | ({"r": _GROUP_OF_RELAYS} if view.contents.group_by else {})
    sentences = {
        sign: [words.brief_meaning if view.is_brief else words.meaning] for sign, words in known.items()
    }
    sentences["o"] = _once_sentences(rows)
    return [(sign, words) for sign in known if sign in used for words in sentences[sign] if words]


def _once_sentences(rows: Sequence[MarkedOp]) -> list[str]:
    names: dict[str, dict[str, None]] = {}
    for row in rows:
        for record in row.op.records:
            if record.once:
                names.setdefault(record.once, {})[record.name] = None
    return [
        f"ran once: {_ONCE_REASONS.get(reason, reason)} ({units.listed(list(ops), NAMES_IN_LEGEND)})"
        for reason, ops in names.items()
    ]
