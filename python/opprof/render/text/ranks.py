"""Words and lays out the ranks of a job."""

import os
from collections.abc import Sequence

from opprof.analysis.compare.merge_notes import MISSING
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.kernel_names import short_name
from opprof.model.ranks import Rank, Ranks, Spread, Straggler
from opprof.render.text.sheet import Sheet

STRAGGLER = "straggler"

_EVIDENCE = {
    "compute": "it computed for {own}, and {others} for {theirs}",
    "tasks": "its tasks took {own}, and those of {others} {theirs}",
    "collectives": "it waited only {own} in collectives, and {others} {theirs}",
    "wall": "it ended last, after {own}, and {others} after {theirs}",
}


def shows_ranks(view: View) -> bool:
    """Sorted by another column, or with ranks that are no numbers, they are groups like any others."""
    is_asked_for = view.contents.group_by == "rank" and view.sort_column == "TotalTime"
    return is_asked_for and any(op.name.isascii() and op.name.isdigit() for op in view.ops)


def ranks_sheet(ranks: Ranks, top: int | None) -> Sheet:
    straggler = None if ranks.straggler is None else ranks.straggler.rank
    slowest = sorted(ranks.ranks, key=lambda rank: (rank.rank != straggler, -rank.compute_ns / rank.runs))
    kept = {rank.rank for rank in slowest[:top]}
    rows = [rank for rank in ranks.ranks if rank.rank in kept]
    columns = {
        "Rank": [str(row.rank) for row in rows],
        "Host": [row.host or units.UNKNOWN for row in rows],
        "Worker": [row.worker or units.UNKNOWN for row in rows],
        "Runs": [units.count(row.runs if ranks.runs > 1 else None) for row in rows],
        "Count": [units.count(row.calls) for row in rows],
        "Compute": [units.duration(row.compute_ns) for row in rows],
        "Ratio": [_ratio(row, ranks.compute) for row in rows],
        "Collectives": [units.duration(row.collective_ns) for row in rows],
        "Tasks": [units.duration(row.task_ns) for row in rows],
        "Wall": [units.duration(row.wall_ns) for row in rows],
        "Remark": [STRAGGLER if row.rank == straggler else "" for row in rows],
    }
    columns = {
        title: cells for title, cells in columns.items() if not cells or set(cells) - {units.UNKNOWN, ""}
    }
    return Sheet(
        heading=_heading(ranks),
        columns=columns,
        texts=("Rank", "Host", "Worker", "Remark"),
        required=("Rank", "Compute", "Collectives", "Tasks", "Wall", "Remark"),
        optional=(("Worker",),),
        legend=_legend(ranks, rows),
        notes=[note for note in ranks.notes if not note.startswith(MISSING)],
        styles={STRAGGLER: "bold red"},
    )


def _heading(ranks: Ranks) -> list[tuple[str, str]]:
    peers = sum(isinstance(rank.rank, int) for rank in ranks.ranks)
    each_run = f", in {ranks.runs:,} runs; the figures up here are for one run" if ranks.runs > 1 else ""
    lines = [("Ranks", f"{peers:,} with a profile{each_run}")]
    lines += [("Missing", note.removeprefix(MISSING)) for note in ranks.notes if note.startswith(MISSING)]
    lines += [("Compute", _spread(ranks.compute)), ("Collectives", _spread(ranks.collectives))]
    if ranks.straggler is None:
        return [*lines, ("Straggler", "none stands out" if peers > 1 else "one rank alone cannot show one")]
    lines.append(("Straggler", straggler_phrase(ranks.straggler, peers)))
    for op in ranks.straggler.ops:
        place = "" if op.source is None else f" at {os.path.basename(op.source)}"
        lines.append(("", f"{units.duration(op.excess_ns)} more in {short_name(op.name)}{place}"))
    return lines


def straggler_phrase(straggler: Straggler, peers: int) -> str:
    evidence = _EVIDENCE[straggler.evidence].format(
        own=units.duration(straggler.own_ns),
        others="the other" if peers == 2 else "the median other rank",
        theirs=units.duration(straggler.others_ns),
    )
    return f"rank {straggler.rank}: {evidence}"


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return "none recorded"
    least, median, most = map(units.duration, (spread.min_ns, spread.median_ns, spread.max_ns))
    return least if least == most else f"{least} to {most}, median {median}"


def _ratio(rank: Rank, compute: Spread | None) -> str:
    if compute is None or not compute.median_ns or not isinstance(rank.rank, int):
        return units.UNKNOWN
    return f"{rank.compute_ns / rank.runs / compute.median_ns:.2f}"


def _legend(ranks: Ranks, rows: Sequence[Rank]) -> list[str]:
    sentences = []
    if left_out := len(ranks.ranks) - len(rows):
        sentences.append(f"{units.counted(left_out, 'more rank')} left out, with less compute.")
    sentences.append("Compute is the time in ops other than collectives, and Ratio that over the median.")
    if ranks.collectives is not None:
        sentences.append("Collectives includes barriers, and the wait for the other ranks.")
    return sentences
