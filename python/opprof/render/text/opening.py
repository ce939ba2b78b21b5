"""What a report opens with: the program's wall time by kind, the user's costliest lines, and the scopes."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from opprof.analysis.budget.lines import lines_of
from opprof.analysis.budget.scopes import scopes_of
from opprof.analysis.budget.shares import thread_time_ns
from opprof.analysis.table.columns import PARTIAL
from opprof.analysis.table.view import View
from opprof.analysis.traits import package_of
from opprof.model import units
from opprof.model.budget import OPS, SAMPLED_KINDS, UNSAMPLED, Line, Scope
from opprof.model.paths import short_sources
from opprof.model.processes import processes_of
from opprof.model.record import HOST_DEVICE
from opprof.render.names import shown_name
from opprof.render.text.escaping import cut_end, cut_middle, for_markdown, width_of
from opprof.render.text.grid import Table, table_lines
from opprof.render.text.heading import selection_lines
from opprof.render.text.screen import Screen
from opprof.render.text.sheet import heading_lines, markdown_heading, markdown_table
from opprof.render.text.speeds import about_lines

KIND_WORDS = {
    "native": "other compiled code",
    "python": "Python",
    "import": "imports",
    "gc": "garbage collection",
    "wait": "waiting",
    "descheduled": "lacking a CPU",
    "profiler": "opprof",
    UNSAMPLED: "outside ops",
}
LINES_TITLE, SCOPES_TITLE = "Your lines", "Scope"
AT_LEAST = ">"

_MOST_LINES = 200
# The terminal has room for only the lines and scopes that matter, unless all rows are asked for.
_MOST_PRINTED = 6
_LEAST_SHARE = 0.02
_LEAST_CODE_WIDTH = 30
_LONGEST_NAME = 40


def opening_lines(view: View, top: int | None, screen: Screen) -> list[str]:
    """For the terminal, with a blank line after each part."""
    lines, scopes = user_lines(view), timed_scopes(view)
    if top is not None:
        most = min(top, _MOST_PRINTED)
        lines = [line for line in lines if _share(view, line.time_ns) >= _LEAST_SHARE][:most]
        scopes = scopes[:top] if view.contents.group_by == "scope" else _telling(view, scopes, most)
    sentence, caveat = run_sentence(view), " ".join(caveats(view, lines))
    parts = [heading_lines(selection_lines(view.contents), screen)]
    parts[0] += [
        screen.paint(text, "bold") for text in screen.hanging("", re.split("(?<=[:,]) ", sentence)) if text
    ]
    parts[0] += screen.dim([caveat] if caveat else [])
    if lines:
        parts.append(table_lines(_fitted(view, lines, screen), screen, has_rules=False)[0])
    if scopes:
        parts.append(table_lines(scopes_table(view, scopes), screen, has_rules=False)[0])
    parts.insert(0, heading_lines(about_lines(view.contents), screen))
    return [text for part in parts if part for text in (*part, "")]


def opening_markdown(view: View) -> list[str]:
    lines, sentence = user_lines(view), run_sentence(view)
    return [
        markdown_heading([*about_lines(view.contents), *selection_lines(view.contents)]),
        sentence and f"**{for_markdown(sentence)}**",
        for_markdown(" ".join(caveats(view, lines))),
        markdown_table(lines_table(view, lines)),
        markdown_table(scopes_table(view, timed_scopes(view))),
    ]


def run_sentence(view: View) -> str:
    """Empty if the wall time is unknown, as it is for another tool's file and for most selections."""
    summary, program = view.summary, view.contents.meta.get("program")
    if not summary.run_ns:
        return ""
    sentence = f"{program if isinstance(program, str) and program else 'The program'} ran for "
    sentence += units.duration(summary.run_ns)
    processes = sum(thread.is_main for thread in summary.threads) or len(processes_of(view.contents))
    if processes > 1:
        sentence += f", summed over {processes:,} processes"
    return sentence + (f": {budget_phrase(summary.budget, summary.run_ns)}" if summary.budget else "")


def budget_phrase(budget: Mapping[str, float], whole_ns: float) -> str:
    """The kinds that took half a percent or more, costliest first."""
    kinds = sorted((kind for kind in budget if budget[kind] > 0.005 * whole_ns), key=lambda k: -budget[k])
    return ", ".join(f"{KIND_WORDS.get(kind, kind)} {budget[kind] / whole_ns:.0%}" for kind in kinds)


def caveats(view: View, lines: Sequence[Line]) -> list[str]:
    sentences = []
    if any(thread.samples for thread in view.summary.threads) and (view.summary.run_ns or lines):
        sentences.append(f"Time outside ops is sampled, as are the figures marked {PARTIAL}.")
    if any(line.is_partial for line in lines):
        sentences.append(f"A line marked {AT_LEAST} may also have time outside ops, which was not sampled.")
    is_over_wall = sum(line.time_ns for line in lines) > 1.02 * (view.summary.run_ns or float("inf"))
    if is_over_wall and not all(thread.is_main for thread in view.summary.threads):
        sentences.append("Lines are summed over threads.")
    return sentences


def user_lines(view: View) -> list[Line]:
    """Without a wall time or samples, they would only repeat the table of ops."""
    has_more = view.summary.run_ns or (view.contents.samples and view.contents.samples.entries)
    return [line for line in lines_of(view.contents) if line.time_ns][:_MOST_LINES] if has_more else []


def timed_scopes(view: View) -> list[Scope]:
    return [scope for scope in scopes_of(view.contents) if scope.wall_ns] if view.contents.scopes else []


def lines_table(view: View, lines: Sequence[Line]) -> Table:
    """Percentages are of the wall time, which a selection may lack."""
    columns = {
        LINES_TITLE: [line.frame.package_source for line in lines],
        "Code": [(line.text or "").strip() for line in lines],
        "Time": list(map(line_time, lines)),
        "%": [_percent(view, line.time_ns) for line in lines],
        "Mostly": [_mostly(view, _line_parts(line)) for line in lines],
    }
    columns = {title: cells for title, cells in columns.items() if any(cells) or title == LINES_TITLE}
    return Table(
        columns=columns, texts=(LINES_TITLE, "Code", "Mostly"), required=(LINES_TITLE, "Time"), has_paths=True
    )


def scopes_table(view: View, scopes: Sequence[Scope]) -> Table:
    columns = {
        SCOPES_TITLE: [scope.name for scope in scopes],
        "Calls": [units.count(scope.calls) for scope in scopes],
        "Wall": [units.duration(scope.wall_ns) for scope in scopes],
        "%": [_percent(view, scope.wall_ns or 0) for scope in scopes],
        "InOps": [units.duration(scope.ops_ns) for scope in scopes],
        "Mostly": [_mostly(view, _kind_parts(scope.budget or {})) for scope in scopes],
    }
    return Table(columns=columns, texts=(SCOPES_TITLE, "Mostly"), required=(SCOPES_TITLE, "Wall"))


def outside_ops_ns(scopes: Sequence[Scope]) -> dict[tuple[str, ...], float]:
    """For each scope, its time that is neither in an op nor in an inner scope."""
    inclusive_ns = {scope.path: max(0, (scope.wall_ns or 0) - scope.ops_ns) for scope in scopes}
    own_ns = dict(inclusive_ns)
    for path, time_ns in inclusive_ns.items():
        if path[:-1] in own_ns:
            own_ns[path[:-1]] = max(0, own_ns[path[:-1]] - time_ns)
    return own_ns


def _telling(view: View, scopes: Sequence[Scope], most: int) -> list[Scope]:
    """The outermost, and those with time that the table of ops cannot show. A model has hundreds more."""
    times_ns = outside_ops_ns(scopes) | {s.path: s.wall_ns or 0 for s in scopes if len(s.path) == 1}
    kept = sorted(times_ns, key=lambda path: -times_ns[path])[:most]
    return [s for s in scopes if s.path in kept and _share(view, times_ns[s.path]) >= _LEAST_SHARE]


def _fitted(view: View, lines: Sequence[Line], screen: Screen) -> Table:
    """The user's files lose their folders. The code gets the room that is left, or goes under its row."""
    table = lines_table(view, lines)
    ellipsis, columns = screen.glyph("…"), dict(table.columns)
    columns[LINES_TITLE] = [
        cut_middle(line.frame.package_source, _LONGEST_NAME, ellipsis)
        if line.frame.package_path
        else screen.text(short)
        for line, short in zip(lines, short_sources(columns[LINES_TITLE]), strict=True)
    ]
    code = list(map(screen.text, columns.get("Code", ())))
    widths = [max(map(width_of, (title, *cells))) for title, cells in columns.items() if title != "Code"]
    room = screen.width - sum(widths) - 2 * len(widths) - 1
    if not code or room >= min(_LEAST_CODE_WIDTH, max(map(width_of, code))):
        return replace(
            table,
            columns=columns | ({"Code": [cut_end(text, room, ellipsis) for text in code]} if code else {}),
        )
    del columns["Code"]
    under = [[("", [cut_end(text, screen.width - 4, ellipsis)])] if text else [] for text in code]
    return replace(table, columns=columns, details=under, indent=2, details_style="")


def line_time(line: Line) -> str:
    return (AT_LEAST if line.is_partial else PARTIAL * bool(line.samples)) + units.duration(line.time_ns)


def _share(view: View, time_ns: float) -> float:
    return time_ns / view.summary.run_ns if view.summary.run_ns else 1


def _percent(view: View, time_ns: float) -> str:
    return units.percent(_share(view, time_ns)) if view.summary.run_ns else ""


# What some time went into, and whether that was sampled.
_Parts = dict[tuple[str, bool], float]


def _kind_parts(budget: Mapping[str, float]) -> _Parts:
    return {(KIND_WORDS.get(kind, kind), kind in SAMPLED_KINDS): ns for kind, ns in budget.items()}


def _line_parts(line: Line) -> _Parts:
    parts: _Parts = defaultdict(float)
    for kind, time_ns in line.budget.items():
        is_in_package = line.library_source and kind in ("python", "native")
        inside = f" in {package_of(line.library_source or '')}" if is_in_package else ""
        if kind != OPS:
            parts[KIND_WORDS.get(kind, kind) + inside, True] = time_ns
    for op in line.ops:
        name, compile_ns = cut_middle(shown_name(op), _LONGEST_NAME, ".."), op.compile_ns or 0
        # A host op is compiled outside its time.
        inside_ns = 0 if op.device == HOST_DEVICE else compile_ns
        parts[name, False] += sum(map(thread_time_ns, op.records)) - inside_ns
        parts[f"compiling {name}", False] += compile_ns
    return parts


def _mostly(view: View, parts: _Parts) -> str:
    if not parts:
        return ""
    (words, is_sampled), time_ns = max(parts.items(), key=lambda part: part[1])
    amount = f"{_share(view, time_ns):.0%}" if view.summary.run_ns else units.duration(time_ns)
    return f"{words} {'<1%' if amount == '0%' else PARTIAL * is_sampled + amount}"
