"""Tells whether a GPU time from events is mostly the device's wait for a launch."""

from collections.abc import Sequence

from opprof.model.record import Record

# Older profiles only count such calls, each of which was shorter than this.
_LONGEST_LAUNCH_NS = 250_000


def is_mostly_launch(records: Sequence[Record]) -> bool:
    """By weight in time: many short calls do not outweigh a few long ones."""
    launch_ns = sum([launch_ns_of(record) for record in records if record.counters])
    return bool(launch_ns > 0 and 2 * launch_ns >= sum([record.share_ns for record in records]))


def launch_ns_of(record: Record) -> float:
    counters = record.counters
    if "launch_bound_ns" in counters:
        return counters["launch_bound_ns"]
    calls = counters.get("launch_bound_calls", 0)
    return calls and min(calls * _LONGEST_LAUNCH_NS, record.share_ns * calls / max(calls, record.calls))
