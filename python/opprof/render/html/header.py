"""What stands above the page's views: its title, the budget and the facts of the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from opprof.analysis.table.columns import PARTIAL
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.budget import KINDS, SAMPLED_KINDS, Line
from opprof.model.contents import Contents
from opprof.model.processes import process_metas
from opprof.render.text import heading, opening
from opprof.render.text.sheet import Heading
from opprof.render.text.speeds import about_lines

_GREY = 9


class Bar(NamedTuple):
    name: str
    time: str
    share: float
    colour: int


@dataclass(frozen=True)
class Header:
    title: str
    facts: Heading
    notes: Sequence[str]
    origin: str = ""  # When and where it ran.
    sentence: str = ""
    bars: Sequence[Bar] = ()
    caveats: str = ""


def profile_header(view: View, lines: Sequence[Line]) -> Header:
    contents = view.contents
    has_ops = bool(contents.records or contents.memory)
    selection = heading.selection_text(contents)
    return Header(
        title=_program(contents) + (f", {selection} only" if selection else ""),
        facts=[
            *about_lines(contents),
            *heading.selection_lines(contents),
            *(heading.heading(view) if has_ops else ()),
        ],
        notes=[*([] if has_ops else [heading.no_ops(view)]), *heading.notes(view)],
        origin=_origin(contents),
        sentence=opening.run_sentence(view),
        bars=_budget_bars(view),
        caveats=" ".join(opening.caveats(view, lines)),
    )


def _program(contents: Contents) -> str:
    """Another tool's file names no program, but says what it holds."""
    metas = [contents.meta, *process_metas(contents)]
    names = (meta.get(key) for key in ("program", "imported") for meta in metas)
    return next((name for name in names if isinstance(name, str) and name), "Profile")


def _origin(contents: Contents) -> str:
    metas = process_metas(contents)
    starts_ns = [start for meta in metas if type(start := meta.get("began_at_unix_ns")) is int]
    hosts = sorted({host for meta in metas if isinstance(host := meta.get("host"), str)})
    words = [f"on {units.listed(hosts, 3)}"] if hosts else []
    if starts_ns and 0 < min(starts_ns) < 2**63:
        words.insert(
            0, datetime.fromtimestamp(min(starts_ns) / 1e9).astimezone().strftime("%Y-%m-%d %H:%M %Z")
        )
    return " ".join(words)


def _budget_bars(view: View) -> list[Bar]:
    """A kind has the same colour on every page."""
    budget, run_ns = view.summary.budget, view.summary.run_ns
    if not (budget and run_ns):
        return []
    bars = [
        Bar(
            opening.KIND_WORDS.get(kind, kind),
            PARTIAL * (kind in SAMPLED_KINDS) + units.duration(time_ns),
            time_ns / run_ns,
            KINDS.index(kind) if kind in KINDS else _GREY,
        )
        for kind, time_ns in budget.items()
        if time_ns
    ]
    return sorted(bars, key=lambda bar: -bar.share)
