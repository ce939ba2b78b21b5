"""A view: the rows that were asked for, in order. Every renderer starts from one."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opprof.analysis import cache
from opprof.analysis.memory import rows as memory
from opprof.analysis.table.columns import COLUMNS, SORT_COLUMNS, Column, sorted_ops
from opprof.analysis.table.summary import Summary
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.op import Op

_TOTAL_TIME = "TotalTime"
LONGEST_HANDING_ON_NS = 1_000_000


@dataclass(frozen=True)
class View:
    contents: Contents
    summary: Summary
    sorted_ops: Sequence[Op]  # In the order of `rows()`.
    columns: Sequence[Column]  # Those of `rows()`.
    sort_key: str  # A title of the main table, the cache table or the memory table.
    sort_column: str  # The main table's.
    hidden_relays: Sequence[Op]
    is_brief: bool = False

    @cached_property
    def ops(self) -> Sequence[Op]:
        """In the order of display: by own time, so that wrappers do not stand above what they call."""
        if self.sort_column != _TOTAL_TIME or self.contents.group_by is not None:
            return self.sorted_ops
        return sorted(self.sorted_ops, key=lambda op: -op.share_ns)

    @property
    def order_column(self) -> str:
        """The column whose figures descend in `ops`."""
        return self.sort_column if all(map(operator.is_, self.ops, self.sorted_ops)) else "%"

    def share(self, time_ns: float) -> float | None:
        """Shares are of the whole profile, whichever rows are shown."""
        return time_ns / self.summary.total_ns if self.summary.total_ns else None


def make_view(
    contents: Contents, summary: Summary, ops: Sequence[Op], sort_key: str, hide_relay: bool | None
) -> View:
    title = sort_title(sort_key)
    sort_column = SORT_COLUMNS.get(title, SORT_COLUMNS[_TOTAL_TIME])
    if ops and not sort_column.exists(contents):
        raise UsageError(f"cannot sort by {sort_column.title}: {sort_column.why_missing}")
    # Each of these raises if the profile lacks its table.
    if ops and title in cache.FIGURE_TITLES:
        cache.make_cache_view(contents, (), title)
    elif ops and title not in SORT_COLUMNS:
        memory.recorded_memory(contents)
    hide = contents.flags.get("hide_relay") if hide_relay is None else hide_relay
    return View(
        contents=contents,
        summary=summary,
        sorted_ops=sorted_ops((op for op in ops if not (hide and _only_hands_on(op))), sort_column.title),
        columns=[c for c in COLUMNS if (c.in_rows == "always" and c.exists(contents)) or c is sort_column],
        sort_key=title,
        sort_column=sort_column.title,
        hidden_relays=[op for op in ops if hide and _only_hands_on(op)],
    )


def _only_hands_on(op: Op) -> bool:
    """A custom op or an autograd function may call one small op and do the real work itself."""
    own_ns = op.self_ns or 0
    does_work = not op.is_group and own_ns > max(op.total_ns / 2, op.calls * LONGEST_HANDING_ON_NS)
    return op.relay and not does_work


def sort_title(sort_key: object) -> str:
    for title in (*SORT_COLUMNS, *cache.FIGURE_TITLES, *memory.COLUMNS):
        if isinstance(sort_key, str) and title.lower() == sort_key.lower():
            return title
    raise UsageError(
        f"cannot sort by {sort_key!r}; give one of {', '.join(SORT_COLUMNS)}, "
        "or a column of the cache or memory table, such as L1Misses or Allocated."
    )


def checked_top(top: Any) -> int | None:
    if top is None:
        return None
    if isinstance(top, bool) or not hasattr(top, "__index__") or top < 0:
        raise UsageError(f"top is {top!r}; give a whole number from 0 up, or None for all rows.")
    return operator.index(top)
