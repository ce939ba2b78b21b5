"""Which renderer shows a view: ranks and graphs have reports of their own."""

import io
from dataclasses import replace
from typing import TextIO

from opprof.analysis.graphs import has_graphs
from opprof.analysis.ranks.balance import ranks_of
from opprof.analysis.table.view import View
from opprof.render import extra_reports
from opprof.render.text import graphs, markdown, terminal
from opprof.render.text.heading import selection_lines
from opprof.render.text.ranks import ranks_sheet, shows_ranks
from opprof.render.text.screen import screen_of
from opprof.render.text.sheet import Sheet, sheet_to_markdown, sheet_to_terminal

FRAME_HEIGHT_PX = 640


def print_report(view: View, top: int | None, stream: TextIO, details: bool = False) -> None:
    screen, view = screen_of(stream), replace(view, is_brief=not details)
    if shows_ranks(view):
        stream.write(sheet_to_terminal(_ranks_sheet(view, top), screen))
    else:
        stream.write((graphs if has_graphs(view.contents) else terminal).to_terminal(view, top, screen))
    for sheet in extra_reports.recorded_sheets(view, top, screen.width):
        stream.write("\n" + sheet_to_terminal(sheet, screen))


def to_markdown(view: View) -> str:
    if shows_ranks(view):
        return sheet_to_markdown(_ranks_sheet(view, None))
    main = (graphs if has_graphs(view.contents) else markdown).to_markdown(view)
    return "\n".join([main, *map(sheet_to_markdown, extra_reports.recorded_sheets(view, None))])


def to_html(view: View) -> str:
    from opprof.render.html.profile_page import profile_page

    return profile_page(view)


def display_bundle(view: View, top: int | None) -> dict[str, str]:
    """For a notebook. The frame keeps the page's styles and scripts apart from the notebook's."""
    from html import escape

    text = io.StringIO()
    print_report(view, top, text)
    style = f"width: 100%; height: {FRAME_HEIGHT_PX}px; border: 0; resize: vertical"
    frame = (
        f'<iframe title="opprof" sandbox="allow-scripts" style="{style}" srcdoc="{escape(to_html(view))}">'
    )
    return {"text/plain": text.getvalue(), "text/html": f"{frame}</iframe>"}


def _ranks_sheet(view: View, top: int | None) -> Sheet:
    sheet = ranks_sheet(ranks_of(view.contents), top)
    return replace(sheet, heading=[*sheet.heading, *selection_lines(view.contents)])
