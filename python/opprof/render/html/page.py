"""Puts a page together from its header, sections and records."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

from opprof.render.html.dataset import Dataset
from opprof.render.html.file_labels import FileLabels, path_in
from opprof.render.html.header import Header
from opprof.render.html.packing import script_text
from opprof.render.html.sections import Section
from opprof.render.html.sheets import sheet_data
from opprof.render.text.sheet import Heading, Sheet
from opprof.system.messages import printable

_SCRIPTS = (
    *("units", "formulas", "dataset", "state", "filter", "dom", "keyboard", "grid", "table", "sheet"),
    *("findings", "cards", "source", "icicle", "chart", "dots", "roofline", "course", "map"),
    *("spread", "inspector", "main"),
)


def diff_page(sheet: Sheet) -> str:
    paths = FileLabels(path_in(cell) for title in sheet.paths for cell in sheet.columns.get(title, ()))
    data = sheet_data(sheet, paths, early=("Part", "Verdict", "Change", "%"))
    section = Section("changes", "Changes", "sheet", data)
    sides = [words for title, words in sheet.heading if title in ("Old", "New")]
    header = Header("Comparison", sheet.heading, sheet.notes, origin=" against ".join(reversed(sides)))
    return page_text(header, [section], [], {"start": {}})


def page_text(
    header: Header, sections: Sequence[Section], datasets: Sequence[Dataset], common: Mapping[str, Any]
) -> str:
    """`common` is what several views need."""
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
    environment.filters["by_title"] = _by_title
    sections = list(_with_distinct_ids(sections))
    data = {
        **common,
        "sections": [
            {"id": section.id, "title": section.title, "view": section.view, **section.data}
            for section in sections
        ],
        "datasets": [dataset.to_data() for dataset in datasets],
    }
    return environment.from_string(_asset("page.html.j2")).render(
        header=header,
        sections=sections,
        style=Markup(_asset("style.css")),
        script=Markup("\n".join(_asset(f"{name}.js") for name in _SCRIPTS)),
        data=Markup(script_text(data)),
    )


def _with_distinct_ids(sections: Sequence[Section]) -> Iterator[Section]:
    """Each GPU has sheets of the same titles."""
    uses: Counter[str] = Counter()
    for section in sections:
        uses[section.id] += 1
        number = uses[section.id]
        yield section if number == 1 else replace(section, id=f"{section.id}-{number}", is_listed=False)


def _by_title(heading: Heading) -> list[tuple[str, list[str]]]:
    facts: list[tuple[str, list[str]]] = []
    for title, words in heading:
        if title or not facts:
            facts.append((title, []))
        facts[-1][1].append(words)
    return facts


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets").joinpath(name).read_text(encoding="utf-8")
