"""Tables whose figures are finished in Python, such as the user's lines. The page sorts and narrows them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opprof.render.html.file_labels import FileLabels
from opprof.render.html.sections import Section
from opprof.render.text.grid import Table
from opprof.render.text.sheet import Sheet

# More columns of text would push the figures out of a narrow window.
_MOST_TEXTS_FIRST = 3


class Links(NamedTuple):
    """The group that each row stands for, so that it follows the filter and can be selected."""

    key: str
    names: Sequence[str]


def sheet_data(
    table: Table,
    files: FileLabels,
    links: Links | None = None,
    rows_at_first: int | None = None,
    early: Sequence[str] = (),
) -> dict[str, Any]:
    """The columns in `early` come right after the name, so that they stay in view in a narrow window."""
    titles = list(table.columns)
    texts = [title for title in table.texts if title in titles]
    leading = [texts[0], *(title for title in early if title in titles)]
    if len(texts) > _MOST_TEXTS_FIRST:
        leading += [title for title in titles if title not in texts]
    columns = [
        {
            "title": title or "Marks",
            "isText": title in texts,
            "cells": [files.cell(cell) if title in table.paths else cell for cell in table.columns[title]],
        }
        for title in dict.fromkeys([*leading, *titles])
    ]
    return {
        "columns": columns,
        "links": links and {"key": links.key, "names": links.names},
        "rowsAtFirst": rows_at_first,
        # The terminal's styles end in their colour.
        "tones": {cell: style.rpartition(" ")[2] for cell, style in table.styles.items()},
        "legend": table.legend,
    }


def sheet_section(sheet: Sheet, files: FileLabels) -> Section:
    title = sheet.heading[0][0]
    return Section(
        title.lower().replace(" ", "-"), title, "sheet", sheet_data(sheet, files), sheet.heading, sheet.notes
    )
