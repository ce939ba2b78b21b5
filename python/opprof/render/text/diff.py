"""Words and lays out a comparison."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence

from opprof.analysis.compare.diff import largest_first
from opprof.analysis.compare.verdicts import SAME_WITHIN
from opprof.analysis.configurations import CONFIGURATION_LABELS
from opprof.analysis.table.selection import KEYS_OF_SAMPLES
from opprof.model import units
from opprof.model.budget import IMPORT, UNSAMPLED
from opprof.model.changes import Change, Changes, PartChanges, Regression, change_of
from opprof.model.kernel_names import short_names
from opprof.model.paths import short_sources
from opprof.render.text.opening import KIND_WORDS
from opprof.render.text.sheet import Sheet, titled
from opprof.render.text.speeds import MOST_ABOUT_TEXTS, token_rate

REGRESSIONS_SHOWN = 10
MOST_FACTOR = 1000

_STYLES = {"slower": "bold red", "faster": "bold green", "too noisy": "yellow"}
_VERDICTS = ("slower", "faster", "same", "too noisy", "added", "removed")
# Here they name rows, so some are shorter than in a sentence.
_KINDS = KIND_WORDS | {"native": "native code", "descheduled": "no CPU", UNSAMPLED: "unsampled time"}


def diff_sheet(changes: Changes, top: int | None, gate_lines: Sequence[tuple[str, str]] = ()) -> Sheet:
    part_of = _parts_by_row(changes)
    every_row = _every_row(changes)
    rows, rest = every_row[:top], every_row[len(every_row[:top]) :]
    name = "Name" if changes.by == "op" else f"By {changes.by}" if len(changes.by) < 12 else "Group"
    shorts = _short_names(changes)
    columns: dict[str, Sequence[str]] = {
        name: [_name(row, changes.by, shorts) for row in rows],
        "Part": [part_of.get(id(row), units.UNKNOWN) for row in rows],
        "OldCount": [units.count(row.old.calls if _is_of_ops(row) else None) for row in rows],
        "NewCount": [units.count(row.new.calls if _is_of_ops(row) else None) for row in rows],
        "Bytes": [signed(row.bytes_change) for row in rows],
        "OldTotal": [_mark(row) + units.duration(row.old.mean_ns) for row in rows],
        "NewTotal": [_mark(row) + units.duration(row.new.mean_ns) for row in rows],
        "Change": [_delta(row) for row in rows],
        "%": [_relative(row) for row in rows],
        "Range": [_range(row) for row in rows],
        "EachCall": [signed(row.call_change) for row in rows],
        "Verdict": [_verdict(row, changes) for row in rows],
    }
    columns = {title: cells for title, cells in columns.items() if set(cells) != {units.UNKNOWN}}
    return Sheet(
        heading=[*_heading(changes), *gate_lines],
        columns=columns,
        texts=[title for title in (name, "Part", "Verdict") if title in columns],
        required=[title for title in (name, "Part", "Change", "%", "Verdict") if title in columns],
        optional=(("Range",), ("EachCall",), ("Bytes",)),
        legend=_legend(changes, rows, rest),
        notes=changes.notes,
        styles=_STYLES,
        has_paths=changes.by == "line",
    )


def _every_row(changes: Changes) -> Sequence[Change]:
    rows = [row for part in changes.parts for row in part.rows] if _is_by_part(changes) else changes.rows
    return largest_first((*rows, *changes.outside))


def _is_by_part(changes: Changes) -> bool:
    has_several = sum(bool(part.rows) for part in changes.parts) > 1
    return has_several and changes.by not in ("phase", *CONFIGURATION_LABELS)


def _parts_by_row(changes: Changes) -> dict[int, str]:
    titles = zip(changes.parts, _part_titles(changes.parts), strict=True)
    return {id(row): title for part, title in titles for row in part.rows}


def _speed_lines(changes: Changes) -> list[tuple[str, str]]:
    lines = []
    for part, title in zip(changes.parts, _part_titles(changes.parts), strict=True):
        if words := ": ".join(filter(None, (part.settings, _speeds(part, changes)))):
            lines.append((title.capitalize(), words))
    return lines


def _speeds(part: PartChanges, changes: Changes) -> str:
    time, old, new = part.token_time, part.old_tokens_per_second, part.new_tokens_per_second
    if time is None or old is None or new is None:
        rate = old or new
        return (
            "" if rate is None else f"{token_rate(rate)} tokens/s, on the {'old' if old else 'new'} side only"
        )
    words = f"{token_rate(old)} to {token_rate(new)} tokens/s, {signed(change_of(old, new))}"
    if time.total_low is not None and time.total_high is not None:
        # The longer time is the lower speed.
        low, high = (signed(change_of(1 + bound, 1)) for bound in (time.total_high, time.total_low))
        words += f" ({low} to {high})"
    return words if _is_unjudged(changes) else f"{words}: {time.verdict}"


def _part_titles(parts: Sequence[PartChanges]) -> list[str]:
    """Its phase, and a number if several have that phase."""
    totals, seen = Counter(part.phase for part in parts), Counter[str]()
    titles = []
    for part in parts:
        seen[part.phase] += 1
        titles.append((part.phase or "other") + (f" {seen[part.phase]}" if totals[part.phase] > 1 else ""))
    return titles


def _about_lines(changes: Changes) -> list[tuple[str, str]]:
    lines = []
    for title, old, new in changes.about:
        texts = [text for text in new if text in old]
        texts += [f"old: {text}" for text in old if text not in new]
        lines += titled(title, texts + [f"new: {text}" for text in new if text not in old], MOST_ABOUT_TEXTS)
    return lines


def _legend(changes: Changes, rows: Sequence[Change], rest: Sequence[Change]) -> list[str]:
    legend = []
    if rest:
        delta = _signed_duration(sum(row.delta_ns for row in rest))
        legend.append(f"{units.counted(len(rest), 'more row')} left out, with {delta} in all.")
    if rows:
        sampled = " ~ marks a sampled time." if any(map(_mark, rows)) else ""
        verdicts = f" Same means within {SAME_WITHIN:.0%}; too noisy, that the runs cannot tell."
        legend.append(f"Figures are for one run.{sampled}{'' if _is_unjudged(changes) else verdicts}")
    return legend


def _heading(changes: Changes) -> list[tuple[str, str]]:
    total, old, new = changes.total, changes.total.old, changes.total.new
    turns = ", in turns" if changes.in_turns else ""
    lines = [(title, name) for title, name in (("Old", changes.old_name), ("New", changes.new_name)) if name]
    lines += _about_lines(changes)
    lines.append(("Runs", f"{changes.old_runs:,} old, {changes.new_runs:,} new{turns}"))
    lines += _speed_lines(changes)
    if changes.wall is not None:
        lines.append(("Wall time", _summary(changes.wall, changes)))
        kinds = largest_first(kind for kind in changes.budget if kind.name != IMPORT and kind.delta_ns)
        if kinds:
            lines.append(
                ("Of that", ", ".join(f"{_KINDS.get(k.name, k.name)} {_delta(k)}" for k in kinds[:4]))
            )
        for kind in changes.budget:
            if kind.name == IMPORT and (kind.old.mean_ns or kind.new.mean_ns):
                lines.append(("Imports", f"{_times(kind)}, which the wall time leaves out"))
    lines.append(("Time in ops", _summary(total, changes)))
    lines.append(
        ("Calls", f"{units.count(old.calls)} to {units.count(new.calls)}, {signed(total.calls_change)}")
    )
    if total.bytes_change is not None:
        traffic = f"{units.size(old.bytes)} to {units.size(new.bytes)}, {signed(total.bytes_change)}"
        lines.append(("Memory traffic", f"{traffic} (modelled)"))
    if not changes.rows:
        return [*lines, ("Verdicts", "none, as no op was recorded")]
    return lines if _is_unjudged(changes) else [*lines, ("Verdicts", _tally(_every_row(changes)))]


def _summary(row: Change, changes: Changes) -> str:
    bounds = "" if row.total_low is None else f" ({_range(row)})"
    verdict = "" if _is_unjudged(changes) else f": {row.verdict}"
    return f"{_times(row)}, {_relative(row)}{bounds}{verdict}"


def gate_lines(
    changes: Changes, regressions: Sequence[Regression], limit: float, gates: Sequence[str]
) -> list[tuple[str, str]]:
    over = f"{units.plain(round(limit * 100, 9))}%"
    if not regressions:
        lines = [("Passed", f"nothing is shown to have grown by over {over} in {', '.join(gates)}")]
        if "time" in gates and _is_unjudged(changes):
            lines.append(("", "time was not judged, with one run a side"))
        elif "time" in gates and (changes.wall or changes.total).verdict == "too noisy":
            lines.append(("", "the runs are too noisy to rule out a slowdown"))
        return lines
    lines = [("Failed", f"{units.counted(len(regressions), 'figure')} grew by over {over}")]
    shorts = _short_names(changes)
    if changes.by == "line":
        sources = [row.name for row in changes.rows]
        shorts = dict(zip(sources, short_sources(sources), strict=True))
    lines += [("", _regression(found, changes, shorts)) for found in regressions[:REGRESSIONS_SHOWN]]
    if len(regressions) > REGRESSIONS_SHOWN:
        lines.append(("", f"and {len(regressions) - REGRESSIONS_SHOWN:,} more"))
    return lines


def _regression(found: Regression, changes: Changes, shorts: Mapping[str, str]) -> str:
    row, change = found.row, signed(found.change)
    if row is changes.wall:
        return f"wall time {change} in a typical run"
    if any(row is time for time in changes.token_times):
        return f"{row.name}: time for each token {change} in a typical run"
    figures = {
        "time": f"time {change} in a typical run",
        "calls": f"calls {change}, from {units.count(row.old.calls)} to {units.count(row.new.calls)}",
        "bytes": f"bytes {change}",
    }
    return f"{'all ops' if row is changes.total else _name(row, changes.by, shorts)}: {figures[found.gate]}"


def _is_unjudged(changes: Changes) -> bool:
    return changes.old_runs == changes.new_runs == 1


def _is_of_ops(row: Change) -> bool:
    return bool(row.old.calls or row.new.calls)


def _verdict(row: Change, changes: Changes) -> str:
    return units.UNKNOWN if row.verdict == "too noisy" and _is_unjudged(changes) else row.verdict


def _mark(row: Change) -> str:
    return "~" if row.old.is_sampled else ""


def _times(row: Change) -> str:
    return " to ".join(_mark(row) + units.duration(side.mean_ns) for side in (row.old, row.new))


def _relative(row: Change) -> str:
    """Of the means beside it. After a disturbed run, `total_change` could even have the other sign."""
    return signed(change_of(row.old.mean_ns, row.new.mean_ns))


def _delta(row: Change) -> str:
    return _mark(row) + _signed_duration(row.delta_ns)


def _signed_duration(time_ns: float) -> str:
    return "0" if abs(time_ns) < 0.5 else f"{'+' if time_ns > 0 else '-'}{units.duration(abs(time_ns))}"


def _tally(rows: Sequence[Change]) -> str:
    counts: Counter[str] = Counter(row.verdict for row in rows)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in _VERDICTS if counts[verdict])


def _short_names(changes: Changes) -> Mapping[str, str]:
    return short_names(row.name for row in changes.rows) if changes.by == "op" else {}


def _name(row: Change, by: str, shorts: Mapping[str, str]) -> str:
    if not _is_of_ops(row):
        is_kind = by not in KEYS_OF_SAMPLES or row.name == UNSAMPLED
        return f"({_KINDS.get(row.name, row.name)})" if is_kind else f"{row.name} (outside ops)"
    name = shorts.get(row.name, row.name)
    if row.old_name is None:
        return name
    (old_file, _, old_line), new_file = row.old_name.rpartition(":"), row.name.rpartition(":")[0]
    is_same_file = os.path.basename(old_file) == os.path.basename(new_file)
    return f"{name} (was {old_line if is_same_file else os.path.basename(row.old_name)})"


def _range(row: Change) -> str:
    if row.old.is_sampled:
        # Its bounds are of times that had one sample added, so they would not fit the figures shown.
        return units.UNKNOWN
    return units.UNKNOWN if row.total_low is None else f"{signed(row.total_low)} to {signed(row.total_high)}"


def signed(change: float | None) -> str:
    """A percentage, or from tenfold on a factor. What is small is not shown as nothing, nor a rest as all."""
    if change is None:
        return units.UNKNOWN
    if math.isinf(change):
        return "new"
    if change >= 9:
        return f">{MOST_FACTOR}x" if change + 1 > MOST_FACTOR else f"{change + 1:.0f}x"
    if abs(change) < 1e-12:
        return "0%"
    if abs(change) < 0.0005:
        return f"{change:+.{math.ceil(-math.log10(100 * abs(change)))}%}"
    if -1 < change < -0.99:
        return f"{max(change, -0.999):.1%}"
    return f"{change:+.{0 if abs(change) >= 0.0995 else 1}%}"
