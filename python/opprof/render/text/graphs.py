"""The report of a profile of graphs: a part for each phase, as a prompt is not like a token."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opprof.analysis.configurations import UNTIMED_PHASES
from opprof.analysis.graphs import (
    NODE_KEYS,
    GraphTotals,
    ThreadTimes,
    graph_totals,
    index_of,
    node_ops,
    phases_of,
    thread_times,
)
from opprof.analysis.table.ops import ops_of
from opprof.analysis.table.summary import summarise
from opprof.analysis.table.view import View, make_view
from opprof.model import units
from opprof.model.contents import Contents
from opprof.render.text import heading, markdown, terminal
from opprof.render.text.escaping import for_markdown
from opprof.render.text.grid import table_lines
from opprof.render.text.opening import opening_lines, opening_markdown
from opprof.render.text.screen import Screen
from opprof.render.text.sheet import (
    heading_lines,
    markdown_document,
    markdown_heading,
    markdown_notes,
    markdown_table,
    note_lines,
    titled,
)
from opprof.render.text.speeds import speed_table, token_rate
from opprof.system.messages import printable

_THREADS_SHOWN = 8
# With more, as in a sweep, each is folded under its title.
_MOST_OPEN_PARTS = 3
_NOT_IN_MARKDOWN = frozenset(
    {"#", "LibraryLine", "SelfTime", "AvgTime", "Headroom", "Limit"}
    | {"Work", "Wait", "Bytes", "Operations", "Inputs"}
)

Sentences = list[tuple[str, str]]


def to_terminal(view: View, top: int | None, screen: Screen) -> str:
    lines = opening_lines(view, top, screen)
    if speeds := speed_table(view.contents):
        lines += [*table_lines(speeds, screen, has_rules=False)[0], *screen.dim(speeds.legend), ""]
    for title, part in _parts(view):
        if title:
            lines += [screen.paint(line, "bold underline") for line in screen.paragraph("", title)]
        lines.append(terminal.to_terminal(part, top, screen, _heading(part, top and _THREADS_SHOWN)))
    lines += heading_lines(_closing(view), screen) + note_lines(heading.notes(view), screen)
    return "\n".join(lines).rstrip("\n") + "\n"


def to_markdown(view: View) -> str:
    """To paste into a pull request. Only the listing by index has every column."""
    speeds = speed_table(view.contents)
    blocks = opening_markdown(view)
    blocks += [markdown_table(speeds), *map(for_markdown, speeds.legend)] if speeds else []
    is_listing = view.contents.group_by == "index"
    parts = list(_parts(replace(view, is_brief=not is_listing)))
    for title, part in parts:
        left_out = () if is_listing else _NOT_IN_MARKDOWN.difference([view.sort_column])
        text = markdown.to_markdown(
            part, _heading(part, None if is_listing else _THREADS_SHOWN), left_out
        ).rstrip()
        if len(parts) > _MOST_OPEN_PARTS:
            blocks += [f"<details><summary>{html.escape(printable(title))}</summary>", text, "</details>"]
        else:
            blocks += [title and f"## {for_markdown(title)}", text]
    return markdown_document(
        [*blocks, markdown_heading(_closing(view)), *markdown_notes(heading.notes(view))]
    )


def _parts(view: View) -> Iterator[tuple[str, View]]:
    phases = phases_of(view.contents)
    untimed = _untimed(phases)
    for name, contents in phases:
        if name in untimed:
            continue
        ops = (node_ops(contents) if contents.group_by in NODE_KEYS else ()) or ops_of(contents)
        part = make_view(
            contents,
            summarise(contents),
            [op for op in ops if op.calls],
            view.sort_column,
            bool(view.hidden_relays),
        )
        part = replace(part, is_brief=view.is_brief)
        if contents.group_by == "index":
            part = replace(part, sorted_ops=sorted(part.ops, key=index_of))
        yield name[:1].upper() + name[1:] or ("Other ops" if len(phases) > 1 else ""), part


def _untimed(phases: Sequence[tuple[str, Contents]]) -> dict[str, Contents]:
    """The phases that get a sentence in place of a table."""
    untimed = {name: contents for name, contents in phases if name in UNTIMED_PHASES}
    return untimed if len(untimed) < len(phases) else {}


def _closing(view: View) -> Sentences:
    """These are the whole run's, so they come once, after the phases."""
    lines = [
        (
            name.capitalize(),
            f"{units.duration(totals.wall_ns)}, which llama-bench does not time; --phase {name} shows it",
        )
        for name, contents in _untimed(phases_of(view.contents)).items()
        if (totals := graph_totals(contents))
    ]
    return lines + ([] if view.summary.coverage is None else heading.coverage(view.summary))


def _heading(part: View, most_threads: int | None) -> Sentences:
    return heading.heading(part, with_coverage=False) + graph_sentences(part, most_threads)


def graph_sentences(part: View, most_threads: int | None = _THREADS_SHOWN) -> Sentences:
    totals = graph_totals(part.contents)
    sentences = [] if totals is None else _graphs(totals, has_extra_runs=part.summary.warm)
    threads = thread_times(part.contents)
    texts = list(map(_thread_phrase, threads[:most_threads]))
    if more := len(threads) - len(texts):
        texts.append(f"and {more:,} more, which are listed when all rows are")
    return sentences + titled("Threads", texts)


def _graphs(totals: GraphTotals, has_extra_runs: bool) -> Sentences:
    graphs = units.count(totals.graphs)
    if totals.tokens:
        graphs += f", for {units.counted(totals.tokens, 'token')}"
    if totals.timed_ns and not has_extra_runs:
        graphs += f", in {units.duration(totals.timed_ns)}"
        if rate := totals.tokens_per_second:
            graphs += f" ({token_rate(rate)} tokens/s)"
        if totals.node_ns:
            graphs += f"; {units.percent(totals.node_ns / totals.timed_ns)}% of it in nodes"
    if totals.nodes is None or totals.views is None:
        return [("Graphs", graphs)]
    nodes, views = (units.count(amount / totals.graphs) for amount in (totals.nodes, totals.views))
    return [("Graphs", graphs), ("Nodes", f"{nodes} in a graph, with {views} never run (views, or empty)")]


def _thread_phrase(thread: ThreadTimes) -> str:
    text = (
        f"{thread.name}: {units.duration(thread.work_ns)} at work, {units.duration(thread.wait_ns)} waiting"
    )
    whole_ns = thread.work_ns + thread.wait_ns
    return f"{text} ({units.percent(thread.wait_ns / whole_ns)}%)" if whole_ns else text
