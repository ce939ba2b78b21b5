"""A view: the rows that were asked for, in order. Every renderer starts from one."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opprof.analysis.table.sorting import COLUMNS, column_named, sorted_ops
from opprof.analysis.table.summary import Summary
from opprof.errors import UsageError
from opprof.model.contents import Contents
from opprof.model.op import Op


@dataclass(frozen=True)
class View:
    contents: Contents
    summary: Summary
    ops: Sequence[Op]
    columns: tuple[str, ...]
    sort_column: str
    hidden_relays: Sequence[Op]

    def share(self, time_ns: float) -> float | None:
        """Shares are of the whole profile, whichever rows are shown."""
        return time_ns / self.summary.total_ns if self.summary.total_ns else None


def make_view(
    contents: Contents, summary: Summary, ops: Sequence[Op], sort_key: str, hide_relay: bool | None
) -> View:
    sort_column = column_named(sort_key)
    if sort_column == "Peek" and ops and not contents.has_peek:
        raise UsageError(
            "cannot sort by Peek: this profile has none. "
            "Record it with record_peek=1, --record-peek or PROFILER_RECORD_PEEK=1."
        )
    if sort_column == "Headroom" and ops:
        check_has_limits(contents, "sort by Headroom")
    optional = {"Peek": contents.has_peek, "Headroom": sort_column == "Headroom"}
    hide = contents.flags.get("hide_relay") if hide_relay is None else hide_relay
    return View(
        contents=contents,
        summary=summary,
        ops=sorted_ops((op for op in ops if not (hide and op.relay)), sort_column),
        columns=tuple(column for column in COLUMNS if optional.get(column, True)),
        sort_column=sort_column,
        hidden_relays=[op for op in ops if hide and op.relay],
    )


def check_has_limits(contents: Contents, purpose: str) -> None:
    if contents.limits is None:
        raise UsageError(
            f"cannot {purpose}: this profile does not carry its machine's limits, and is never judged by "
            "another machine's. A profile that opprof records on one machine has them."
        )


def checked_top(top: Any) -> int | None:
    if top is None:
        return None
    if isinstance(top, bool) or not hasattr(top, "__index__") or top < 0:
        raise UsageError(f"top is {top!r}; give a whole number from 0 up, or None for all rows.")
    return operator.index(top)
