"""Where the time went: the few largest rows of the groupings that say most."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from opprof.analysis.table.columns import PARTIAL
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.budget import KINDS, SAMPLED_KINDS
from opprof.model.op import Op
from opprof.render.text.details import name_and_kind
from opprof.render.text.opening import KIND_WORDS

BARS = 7
CARDS = 3
_GREY = 9
_TELLING_KEYS = (None, "block", "phase", "line", "library", "category", "scope", "device", "thread")


class Bar(NamedTuple):
    name: str
    full_name: str
    time: str
    percent: str
    share: float


class Card(NamedTuple):
    title: str
    bars: list[Bar]


class Budget(NamedTuple):
    sentence: str
    bars: list[tuple[int, Bar]]  # Each with the number of its colour.
    caveats: str


def budget_bars(view: View) -> list[tuple[int, Bar]]:
    """A kind has the same colour on every page."""
    budget, run_ns = view.summary.budget, view.summary.run_ns
    bars = []
    for kind, time_ns in budget.items() if budget and run_ns else ():
        if share := time_ns / (run_ns or 1):
            name, sign = KIND_WORDS.get(kind, kind), PARTIAL * (kind in SAMPLED_KINDS)
            bar = Bar(name, name, sign + units.duration(time_ns), units.percent(share), share)
            bars.append((KINDS.index(kind) if kind in KINDS else _GREY, bar))
    return sorted(bars, key=lambda entry: -entry[1].share)


def cards_of(views: Mapping[str | None, View]) -> list[Card]:
    keys = [key for key in _TELLING_KEYS if key in views and (key is None or len(views[key].ops) > 1)]
    return [Card(f"Ops by {key or 'name'}", _bars(views[key])) for key in keys[:CARDS]]


def _bars(view: View) -> list[Bar]:
    def bar(name: str, full_name: str, time_ns: float) -> Bar:
        share = view.share(time_ns)
        return Bar(name, full_name, units.duration(time_ns), units.percent(share), share or 0)

    ops = sorted([*view.ops, *view.hidden_relays], key=lambda op: -op.share_ns)
    shown = ops if len(ops) <= BARS + 1 else ops[:BARS]
    bars = [bar(_name(op, view.contents.group_by), op.name, op.share_ns) for op in shown]
    if rest := ops[len(shown) :]:
        bars.append(bar(f"{len(rest):,} others", "", sum(op.share_ns for op in rest)))
    return bars


def _name(op: Op, key: str | None) -> str:
    return os.path.basename(op.name) if key == "line" else name_and_kind(op)
