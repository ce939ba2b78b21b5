"""The parts that a page is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opprof.render.html.dataset import Dataset
from opprof.render.html.formulas import Column, Formula
from opprof.render.text.sheet import Heading


@dataclass(frozen=True)
class Section:
    """The script's view of the name `view` draws `data`. The rest is the same whatever the page's state."""

    id: str
    title: str
    view: str
    data: dict[str, Any]
    heading: Heading = ()
    notes: Sequence[str] = ()
    is_listed: bool = True  # In the bar at the top.
    search: str = ""  # The name in the state for a search box of its own.


def grouping(
    dataset: Dataset,
    name: str,
    columns: Sequence[Column],
    *,
    keys: Sequence[str] = (),
    is_row: Formula = 1,
    is_relay: Formula = 0,
    share: Formula = None,
    rank: Formula = None,
    tie_rank: Formula = 0,
    legend: Sequence[str] = (),
) -> dict[str, Any]:
    """One way to make rows: the records that agree in `keys`, which by default is the dimension `name`.

    `rank` orders the rows, largest first, before any column sorts them. It is `share` unless given.
    """
    return {
        "name": name,
        "dataset": dataset.number,
        "keys": keys or [name],
        "columns": dataset.columns(columns),
        "isRow": dataset.formula(is_row),
        "isRelay": dataset.formula(is_relay),
        "share": dataset.formula(share),
        "rank": dataset.formula(rank or share),
        "tieRank": dataset.formula(tie_rank),
        "legend": legend,
    }
