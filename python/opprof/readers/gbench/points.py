"""From Google Benchmark's entries to one point for each benchmark."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from opprof.model.file.checks import MAX_NUMBER
from opprof.model.sweep import Point

_UNIT_NS = {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}
_AGGREGATE = re.compile(r"(.+)_(mean|median|stddev|cv)")
_WALL_CLOCK = re.compile(r"/(real|manual)_time(/|$)")

Entry = dict[str, Any]


class Points(NamedTuple):
    points: list[Point]
    left_out: Counter[str]  # how many entries, for each reason


def points_of(entries: Sequence[Any]) -> Points:
    left_out: Counter[str] = Counter()
    named = [entry for entry in entries if type(entry) is dict and type(entry.get("name")) is str]
    left_out["with no name"] = len(entries) - len(named)
    names = {entry["name"] for entry in named}
    runs: dict[str, list[Entry]] = {}
    aggregates: dict[str, dict[str, Entry]] = {}
    for entry in named:
        name, aggregate = _run_and_aggregate(entry, names)
        if entry.get("error_occurred") or entry.get("skipped"):
            why = str(entry.get("error_message") or entry.get("skip_message") or "no reason given")
            left_out[f"that {'failed' if entry.get('error_occurred') else 'did not run'} ({why[:80]})"] += 1
        elif "big_o" in entry or "rms" in entry or entry["name"].endswith(("_BigO", "_RMS")):
            continue
        elif aggregate is not None:
            aggregates.setdefault(name, {})[aggregate] = entry
        elif _time_ns(entry) is None:
            left_out["with no real_time in ns, us, ms or s"] += 1
        else:
            runs.setdefault(name, []).append(entry)
    points = [_from_runs(name, repeated) for name, repeated in runs.items()]
    summaries = (_from_aggregates(name, found) for name, found in aggregates.items() if name not in runs)
    return Points([*points, *filter(None, summaries)], +left_out)


def _numbers_in(name: str) -> list[int]:
    """The whole numbers among a benchmark's arguments."""
    return [int(number) for number in re.findall(r"(?<=[/:])[0-9]{1,20}(?=/|$)", name)]


def _run_and_aggregate(entry: Entry, names: set[str]) -> tuple[str, str | None]:
    name: str = entry["name"]
    if entry.get("run_type") == "iteration":
        return name, None
    suffixed = _AGGREGATE.fullmatch(name)
    if entry.get("run_type") == "aggregate":
        kind = str(entry.get("aggregate_name") or (suffixed[2] if suffixed else ""))
        return name.removesuffix(f"_{kind}"), kind
    # An old file has only the suffix, with which a benchmark's own name may also end.
    if suffixed and (suffixed[1] in names or {f"{suffixed[1]}_mean", f"{suffixed[1]}_stddev"} <= names):
        return suffixed[1], suffixed[2]
    return name, None


def _figure(entry: Entry, key: str) -> float | None:
    value = entry.get(key)
    # NaN fails the comparison. What is tinier than this could not be divided by.
    if type(value) in (int, float) and 0 <= entry[key] <= MAX_NUMBER:
        return float(entry[key]) if entry[key] > 1 / MAX_NUMBER else 0.0
    return None


def _time_ns(entry: Entry, key: str = "real_time") -> float | None:
    time, unit_ns = _figure(entry, key), _UNIT_NS.get(str(entry.get("time_unit", "ns")))
    return None if time is None or unit_ns is None else time * unit_ns


def _bytes_and_rate(name: str, entry: Entry) -> tuple[float, float] | None:
    time_ns, size_bytes, rate = _time_ns(entry), _figure(entry, "bytes"), _figure(entry, "bytes_per_second")
    if size_bytes and time_ns:
        return size_bytes, 1e9 * size_bytes / time_ns
    # The library divides by the CPU's time unless it was told otherwise.
    if not _WALL_CLOCK.search(name):
        time_ns = _time_ns(entry, "cpu_time") or time_ns
    if not rate or not time_ns:
        return None
    # Old versions round their times, so the product is only near the size in the name.
    size_bytes = rate * time_ns / 1e9
    return next((n for n in _numbers_in(name) if abs(n - size_bytes) <= 0.02 * n), size_bytes), rate


def _from_runs(name: str, runs: Sequence[Entry]) -> Point:
    times = [_time_ns(run) or 0.0 for run in runs]
    moved = [found for run in runs if (found := _bytes_and_rate(name, run))]
    size_bytes = round(statistics.median(size for size, _ in moved)) if moved else 0
    rates = [rate for _, rate in moved] if size_bytes else []
    return Point(
        name, size_bytes or None, len(runs), *_spread(rates), statistics.fmean(times), _spread(times)[1]
    )


def _spread(values: Sequence[float]) -> tuple[float | None, float | None]:
    return statistics.fmean(values) if values else None, statistics.stdev(values) if len(values) > 1 else None


def _from_aggregates(name: str, aggregates: dict[str, Entry]) -> Point | None:
    """For a file written with --benchmark_report_aggregates_only."""
    mean, stddev = aggregates.get("mean", {}), aggregates.get("stddev", {})
    if (mean_ns := _time_ns(mean)) is None:
        return None
    repetitions = int(_figure(mean, "repetitions") or _figure(mean, "iterations") or 1)
    size_bytes, rate = _bytes_and_rate(name, mean) or (0, 0)
    if not round(size_bytes):
        return Point(name, None, repetitions, None, None, mean_ns, _time_ns(stddev))
    # The mean of the rates is not the rate of the mean time.
    if _WALL_CLOCK.search(name) and abs((given := _figure(mean, "bytes_per_second") or 0) - rate) < rate / 4:
        rate = given
    spread = _figure(stddev, "bytes_per_second")
    return Point(name, round(size_bytes), repetitions, rate, spread, mean_ns, _time_ns(stddev))
