"""What fails a gate, and whether more runs could still change a comparison's answer."""

from collections.abc import Collection

from opprof.analysis.compare.verdicts import SAME_WITHIN
from opprof.model.budget import IMPORT
from opprof.model.changes import Change, Changes, Gate, Regression

# The time of a row with a smaller share fails no gate.
LEAST_GATED_SHARE = 0.01
# No more runs are made for the sake of a row with a smaller share.
LEAST_AWAITED_SHARE = 0.05


def regressions(changes: Changes, limit: float, gates: Collection[Gate]) -> tuple[Regression, ...]:
    """What has grown by more than `limit`. Rows that one side lacks count in the totals only."""
    found = []
    # Work may move into an op from elsewhere. That is no slowdown if the program as a whole has gained.
    has_gained = _has_gained(changes)
    least_ns = LEAST_GATED_SHARE * _whole_ns(changes)
    rows = [row for row in changes.rows if row.verdict not in ("added", "removed")]
    for row in filter(None, (changes.wall, changes.total, *rows)):
        is_sure = {
            "time": (row.total_low or 0) > 0 and row.new.mean_ns >= least_ns and not has_gained,
            "calls": min(row.new.calls_by_run) > max(row.old.calls_by_run),
            "bytes": min(row.new.bytes_by_run or (0,)) > max(row.old.bytes_by_run or (0,)),
        }
        grown = {"time": row.total_change, "calls": row.calls_change, "bytes": row.bytes_change}
        for gate in gates:
            # 110 / 100 - 1 is a hair over 0.1.
            if is_sure[gate] and (change := grown[gate]) is not None and change > limit + 1e-12:
                found.append(Regression(row, gate, change))
    # A prompt may take so much of the run that slower generation shows in no total.
    for row in changes.token_times if "time" in gates else ():
        if (row.total_low or 0) > 0 and row.total_change is not None and row.total_change > limit:
            found.append(Regression(row, "time", row.total_change))
    return tuple(found)


def _has_gained(changes: Changes) -> bool:
    """Where the imports are unknown, a gain in wall time may be theirs."""
    knows_imports = any(kind.name == IMPORT for kind in changes.budget)
    return knows_imports and changes.wall is not None and changes.wall.verdict == "faster"


def is_clear(changes: Changes, limit: float | None) -> bool:
    """Whether something is surely slower, or all that takes much time has a verdict. `limit` gates time."""
    whole = changes.wall or changes.total
    least_ns = LEAST_AWAITED_SHARE * _whole_ns(changes)
    rows = [row for row in changes.rows if row.total_low is not None and row.new.mean_ns >= least_ns]
    rows += changes.token_times

    def is_decided(row: Change) -> bool:
        if limit is None or (row.verdict == "same" and limit >= SAME_WITHIN):
            return row.verdict != "too noisy"
        return row.total_high is not None and row.total_high <= limit

    if limit is None:
        is_slower = any(row.verdict == "slower" for row in (whole, *rows))
    else:
        is_slower = bool(regressions(changes, limit, ["time"]))
    return is_slower or whole.verdict == "faster" or all(map(is_decided, (whole, *rows)))


def _whole_ns(changes: Changes) -> float:
    return max(changes.total.new.mean_ns, changes.wall.new.mean_ns if changes.wall else 0)
