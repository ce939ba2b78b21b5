"""A profile's page: the sections that it has data for, and the state that it opens in."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from opprof.analysis.budget.lines import lines_of
from opprof.analysis.categories.assignment import categorised
from opprof.analysis.configurations import CONFIGURATION_LABELS, label, parts_of
from opprof.analysis.findings import findings_of
from opprof.analysis.graphs import has_graphs, phases_of
from opprof.analysis.model_figures import steps_of
from opprof.analysis.ranks.balance import ranks_of
from opprof.analysis.table.blocks import Path, block_folder
from opprof.analysis.table.summary import summarise
from opprof.analysis.table.view import View
from opprof.model.budget import Line, Scope
from opprof.model.memory import Memory
from opprof.model.processes import processes_of
from opprof.render.extra_reports import recorded_sheets
from opprof.render.html.buffers import buffer_maps
from opprof.render.html.cache import cache_section
from opprof.render.html.dataset import Dataset
from opprof.render.html.dimensions import ROW, SUBLAYER
from opprof.render.html.file_labels import FileLabels
from opprof.render.html.findings import findings_data
from opprof.render.html.header import profile_header
from opprof.render.html.kernels import kernel_tables
from opprof.render.html.memory import memory_courses, memory_sections, site_dataset
from opprof.render.html.op_figures import SHARE_NS
from opprof.render.html.op_tables import OpTables
from opprof.render.html.page import page_text
from opprof.render.html.roofline import roofline_section
from opprof.render.html.sections import Section
from opprof.render.html.sheets import Links, sheet_data, sheet_section
from opprof.render.html.source import source_section
from opprof.render.text import opening
from opprof.render.text.graphs import graph_sentences
from opprof.render.text.ranks import STRAGGLER, ranks_sheet
from opprof.render.text.sheet import Heading
from opprof.render.text.speeds import speed_table

# The groupings that say most, for the cards of "Where the time went".
_TELLING_KEYS = (ROW, SUBLAYER, "block", "line", "phase", "library", "category", "scope", "device", "thread")
# Parts of a run that are unlike each other. The table of ops offers a choice among them.
_PART_KEYS = ("phase", "stage", *CONFIGURATION_LABELS)
_MOST_OPEN_PARTS = 2
_LINES_LEGEND = "These count a line's whole time, in ops and outside them."


def profile_page(view: View) -> str:
    contents = categorised(view.contents)
    tables = OpTables(0, contents, FileLabels.of(contents))
    all_tables = [tables, *filter(None, [kernel_tables(1, tables)])]
    datasets = [each.dataset for each in all_tables]
    lines = [line for line in lines_of(contents) if line.time_ns]
    user_lines = lines if opening.user_lines(view) else []
    sections = [
        *_opening(view, user_lines, tables),
        *_ops(view, lines, all_tables),
        *_extras(view, tables, datasets),
    ]
    common = {
        "start": _start(view, tables),
        "rowKey": ROW,
        "time": tables.dataset.formula(SHARE_NS),
        "inspector": tables.inspector(),
    }
    return page_text(profile_header(view, user_lines), sections, datasets, common)


def _start(view: View, tables: OpTables) -> dict[str, str]:
    """A sweep opens at its first configuration, since a sum over several has rates that no run had."""
    state = {"by": view.contents.group_by or ""}
    parts = [part for part in parts_of(tables.contents) if part.settings]
    if len(parts) > len({part.phase for part in parts}) and view.contents.group_by not in _PART_KEYS:
        records = tables.contents.records
        for key in _PART_KEYS:
            name = label(parts[0].contents.records[0], key)
            # A key that narrows nothing, as the test within a phase, would only get in the way of a change.
            if name and any(label(record, key) not in (name, "") for record in records):
                records = tuple(record for record in records if label(record, key) == name)
                state[f"only.{key}"] = name
    return state | ({"relays": "hidden"} if view.hidden_relays else {})


def _opening(view: View, lines: Sequence[Line], tables: OpTables) -> Iterator[Section]:
    files = tables.names.files
    if len({process.rank for process in processes_of(view.contents)} - {None}) > 1:
        yield _ranks(view, files)
    if speeds := speed_table(view.contents):
        yield Section("speeds", "Tokens a second", "sheet", sheet_data(speeds, files))
    if lines:
        names = [files.line(line.frame) for line in lines]
        table = opening.lines_table(view, lines)
        columns = {**table.columns, opening.LINES_TITLE: names}
        table = replace(table, columns=columns, legend=[*table.legend, _LINES_LEGEND])
        data = sheet_data(table, files, Links("line", names), rows_at_first=8)
        yield Section("lines", opening.LINES_TITLE, "sheet", data)
    if findings := findings_of(view.contents):
        yield Section("findings", "Findings", "findings", findings_data(findings, tables.names))


def _ranks(view: View, files: FileLabels) -> Section:
    """The straggler comes first, and then the ranks that computed longest. The header has the notes."""
    ranks = ranks_of(view.contents)
    sheet = ranks_sheet(ranks, None)
    remarks = sheet.columns.get("Remark", [""] * len(ranks.ranks))
    order = sorted(range(len(remarks)), key=lambda n: (remarks[n] != STRAGGLER, -ranks.ranks[n].compute_ns))
    sheet = replace(
        sheet, columns={title: [cells[n] for n in order] for title, cells in sheet.columns.items()}
    )
    data = sheet_data(sheet, files, Links("rank", sheet.columns["Rank"]), rows_at_first=8, early=["Remark"])
    notes = set(view.contents.notes)
    heading = [(title, words) for title, words in sheet.heading if f"{title}: {words}" not in notes]
    return Section("ranks", "Ranks", "sheet", data, heading)


def _ops(view: View, lines: Sequence[Line], all_tables: Sequence[OpTables]) -> Iterator[Section]:
    """The ops' tables come first, and then any of their kernels."""
    tables = all_tables[0]
    contents, dataset = tables.contents, tables.dataset
    signs = tables.signs(view)
    if contents.records:
        layers = [key for key in (SUBLAYER, "block", "scope") if key in tables.keys]
        cards = [key for key in _TELLING_KEYS if key in tables.keys and key not in layers[1:]]
        yield Section("time", "Where the time went", "cards", {"keys": cards})
        data = {
            "groupings": [grouping for each in all_tables for grouping in each.groupings()],
            "sort": "%" if view.sort_column == "TotalTime" else view.sort_column,
            "signs": signs,
            "hasRelays": any(op.relay for op in tables.names.ops),
            "parts": [key for key in _PART_KEYS if key in tables.keys],
        }
        yield Section("ops", "Ops", "table", data, _graph_heading(view))
    if source := source_section(view, lines, tables):
        yield source
    if scopes := opening.timed_scopes(view):
        links = Links("scope", [scope.name for scope in scopes])
        data = sheet_data(opening.scopes_table(view, scopes), tables.names.files, links, rows_at_first=12)
        yield Section("wall", "Time in scopes", "sheet", data)
    if "scope" in dataset.dimensions:
        yield Section("scopes", "Scopes", "icicle", _icicle_data(tables, scopes))
    if roofline := roofline_section(tables, signs):
        yield roofline


def _icicle_data(tables: OpTables, scopes: Sequence[Scope]) -> dict[str, Any]:
    """The time outside ops, by scope and, if there are numbered layers, by block."""
    folders: dict[str, Callable[[Path], Path]] = {"scope": tuple}
    if SUBLAYER in tables.dataset.dimensions:
        folders["block"] = block_folder(tables.contents.records)
    outside: dict[str, dict[str, float]] = {key: defaultdict(float) for key in folders}
    for path, time_ns in opening.outside_ops_ns(scopes).items():
        for key, folded in folders.items():
            outside[key]["/".join(folded(path))] += time_ns
    return {"outside": {key: list(times_ns.items()) for key, times_ns in outside.items()}}


def _graph_heading(view: View) -> Heading:
    """Many parts' sentences go under one title, which the page folds."""
    phases = phases_of(view.contents) if has_graphs(view.contents) else []
    facts = [
        (f"{title}, {name}" if title and name and phases[1:] else title, text)
        for name, part in phases
        for title, text in graph_sentences(replace(view, contents=part, summary=summarise(part)))
    ]
    if len(phases) <= _MOST_OPEN_PARTS:
        return facts
    return [
        ("" if at else "Graphs", f"{title}: {text}" if title else text)
        for at, (title, text) in enumerate(facts)
    ]


def _extras(view: View, tables: OpTables, datasets: list[Dataset]) -> Iterator[Section]:
    """The reports that the terminal prints under its table. Memory adds to `datasets`."""
    files, memory = tables.names.files, view.contents.memory or Memory()
    for title, alike in groupby(recorded_sheets(view, None), lambda sheet: sheet.heading[0][0]):
        sheets = list(alike)
        if title == "Cache":
            yield cache_section(tables, view.sort_key)
        elif title == "Training steps":
            steps = [list(step) for step in steps_of(view.contents)]
            yield Section("steps", title, "steps", {"steps": steps}, sheets[0].heading)
        elif title == "Memory" and any(usage.sites for usage in memory.devices):
            if courses := memory_courses(memory.devices):
                yield Section("course", "Memory over time", "courses", {"courses": courses})
            datasets.append(site_dataset(len(datasets), view.contents, memory, files))
            yield from memory_sections(datasets[-1], sheets)
        else:
            yield from (sheet_section(sheet, files) for sheet in sheets)
    if maps := buffer_maps(memory.buffers):
        yield Section("maps", "Buffer maps", "maps", {"buffers": maps}, search="tensor")
