"""Puts the page together from the views that there is data for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from opprof.analysis.findings import findings_of
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.budget import Line
from opprof.model.contents import Contents
from opprof.render.html.icicle import scope_tree
from opprof.render.html.memory import buffer_maps, memory_courses
from opprof.render.html.overview import Budget, budget_bars, cards_of
from opprof.render.html.packing import packed, script_text
from opprof.render.html.roofline import rooflines
from opprof.render.html.source import ReadLines, listings_of
from opprof.render.html.tables import op_table, phase_views, sheet_table, views_by_key
from opprof.render.text import heading, opening
from opprof.render.text.graphs import graph_sentences
from opprof.render.text.sheet import Sheet
from opprof.system.messages import printable

_SCRIPTS = ("dom", "table", "details", "icicle", "chart", "roofline", "memory", "map", "main")


@dataclass(frozen=True)
class Section:
    """The template draws `parts`; a script of the name `widget` draws `data`."""

    id: str
    title: str
    heading: Sequence[tuple[str, str]] = ()
    parts: Mapping[str, Any] = field(default_factory=dict)
    widget: str | None = None
    data: Any = None
    notes: Sequence[str] = ()


def profile_page(view: View, ranks: Sheet | None, sheets: Sequence[Sheet], read_lines: ReadLines) -> str:
    """`sheets` are further tables, such as the cache report."""
    lines = opening.user_lines(view)
    has_ops = bool(view.contents.records or view.contents.memory)
    sections = list(_sections(view, lines, ranks, sheets, read_lines))
    notes = [*([] if has_ops else [heading.no_ops(view)]), *heading.notes(view)]
    budget = Budget(opening.run_sentence(view), budget_bars(view), " ".join(opening.caveats(view, lines)))
    return _page(
        _title(view.contents),
        [*heading.selection_lines(view.contents), *(heading.heading(view) if has_ops else ())],
        notes,
        sections,
        budget,
    )


def diff_page(sheet: Sheet) -> str:
    section = Section("changes", "Changes", widget="tables", data=[sheet_table(sheet)])
    return _page("Comparison", sheet.heading, sheet.notes, [section])


def _sections(
    view: View, lines: Sequence[Line], ranks: Sheet | None, sheets: Sequence[Sheet], read_lines: ReadLines
) -> Iterator[Section]:
    contents = view.contents
    views, phases = views_by_key(view), phase_views(view)
    if lines:
        table = sheet_table(opening.lines_table(view, lines), rows_at_first=8)
        yield Section("lines", opening.LINES_TITLE, widget="tables", data=[table])
    if findings := findings_of(contents):
        yield Section("findings", "Findings", parts={"findings": findings})
    if ranks is not None:
        yield _sheet_section(ranks)
    if contents.records:
        yield Section("time", "Where the time went", parts={"cards": cards_of(views)})
        tables = [*map(op_table, views.values()), *(op_table(part, name) for name, part in phases.items())]
        yield Section("ops", "Ops", _graph_heading(phases or {"": view}), widget="tables", data=tables)
    if listings := listings_of(view, views.get("line"), read_lines):
        yield Section("source", "Source", parts={"listings": listings})
    if scopes := opening.timed_scopes(view):
        table = sheet_table(opening.scopes_table(view, scopes), rows_at_first=12)
        yield Section("wall", "Time in scopes", widget="tables", data=[table])
    if tree := scope_tree(contents, opening.outside_ops_ns(scopes)):
        yield Section("scopes", "Scopes", widget="icicle", data=packed(tree))
    if devices := rooflines(contents, views[None].ops):
        yield Section("roofline", "Roofline", widget="rooflines", data=devices)
    if courses := memory_courses(contents):
        yield Section("course", "Memory over time", widget="courses", data=courses)
    yield from map(_sheet_section, sheets)
    if maps := buffer_maps(contents):
        yield Section("maps", "Buffer maps", widget="maps", data=packed(maps))


def _graph_heading(phases: Mapping[str, View]) -> list[tuple[str, str]]:
    return [
        (f"{title}, {name}" if title and name else title, text)
        for name, part in phases.items()
        for title, text in graph_sentences(part)
    ]


def _sheet_section(sheet: Sheet) -> Section:
    title = sheet.heading[0][0]
    name = title.lower().replace(" ", "-")
    return Section(name, title, sheet.heading, widget="tables", data=[sheet_table(sheet)], notes=sheet.notes)


def _title(contents: Contents) -> str:
    program, host = (
        value if isinstance(value := contents.meta.get(key), str) else "" for key in ("program", "host")
    )
    selection = heading.selection_text(contents)
    return (
        (program or "Profile")
        + (f" on {host}" if host else "")
        + (f", {selection} only" if selection else "")
    )


def _page(
    title: str,
    facts: Sequence[tuple[str, str]],
    notes: Sequence[str],
    sections: Sequence[Section],
    budget: Budget | None = None,
) -> str:
    import jinja2
    from markupsafe import Markup

    def as_text(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    environment = jinja2.Environment(
        autoescape=True,
        finalize=as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["duration"] = units.duration
    data = script_text({section.id: section.data for section in sections if section.widget})
    return environment.from_string(_asset("page.html.j2")).render(
        title=title,
        facts=facts,
        budget=budget,
        notes=notes,
        sections=sections,
        style=Markup(_asset("style.css")),
        script=Markup("\n".join(_asset(f"{name}.js") for name in _SCRIPTS)),
        data=Markup(data),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets").joinpath(name).read_text(encoding="utf-8")
