"""A view: the rows that were asked for, in order. Every renderer starts from one."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opprof.analysis.table.columns import COLUMNS, SORT_COLUMNS, Column, sorted_ops, title_named
from opprof.analysis.table.summary import Summary
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.op import Op


@dataclass(frozen=True)
class View:
    contents: Contents
    summary: Summary
    ops: Sequence[Op]
    columns: Sequence[Column]  # Those of `rows()`.
    sort_column: str
    hidden_relays: Sequence[Op]

    def share(self, time_ns: float) -> float | None:
        """Shares are of the whole profile, whichever rows are shown."""
        return time_ns / self.summary.total_ns if self.summary.total_ns else None


def make_view(
    contents: Contents, summary: Summary, ops: Sequence[Op], sort_key: str, hide_relay: bool | None
) -> View:
    sort_column = SORT_COLUMNS[title_named(sort_key)]
    if ops and not sort_column.exists(contents):
        raise UsageError(f"cannot sort by {sort_column.title}: {sort_column.why_missing}")
    in_rows = [c for c in COLUMNS if (c.in_rows == "always" and c.exists(contents)) or c is sort_column]
    hide = contents.flags.get("hide_relay") if hide_relay is None else hide_relay
    return View(
        contents=contents,
        summary=summary,
        ops=sorted_ops((op for op in ops if not (hide and op.relay)), sort_column.title),
        columns=in_rows,
        sort_column=sort_column.title,
        hidden_relays=[op for op in ops if hide and op.relay],
    )


def checked_top(top: Any) -> int | None:
    if top is None:
        return None
    if isinstance(top, bool) or not hasattr(top, "__index__") or top < 0:
        raise UsageError(f"top is {top!r}; give a whole number from 0 up, or None for all rows.")
    return operator.index(top)
