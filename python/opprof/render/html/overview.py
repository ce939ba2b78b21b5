"""Where the time went: the few largest rows of the groupings that say most."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.op import Op
from opprof.render.text.details import name_and_kind

BARS = 7
CARDS = 3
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


def cards_of(views: Mapping[str | None, View]) -> list[Card]:
    keys = [key for key in _TELLING_KEYS if key in views and (key is None or len(views[key].ops) > 1)]
    return [Card(f"By {key or 'op'}", _bars(views[key])) for key in keys[:CARDS]]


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
