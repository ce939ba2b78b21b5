"""Holds a trace against the rules of the Trace Event Format, and reads its slices as Perfetto does."""

import json
from decimal import Decimal
from typing import NamedTuple


class Slice(NamedTuple):
    process: str
    thread: str
    path: tuple  # The names of the slices around it, then its own.
    category: str
    start_ns: int
    duration_ns: int
    args: dict


def slices_of(text, with_sampled=False):
    """Whether a sample fell in a short run is chance, so sampled slices are left out unless asked for."""
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    names = {}
    for event in events:
        assert event["ph"] in ("M", "X")
        assert type(event["pid"]) is int
        if event["ph"] == "M":
            assert event["name"] == ("thread_name" if "tid" in event else "process_name")
            names[event["pid"], event.get("tid")] = event["args"]["name"]

    stacks = {}
    slices = []
    complete = [event for event in events if event["ph"] == "X"]
    for event in sorted(complete, key=lambda event: (event["ts"], -event["dur"])):
        start_ns, duration_ns = int(event["ts"] * 1000), int(event["dur"] * 1000)
        assert min(start_ns, duration_ns) >= 0
        stack = stacks.setdefault((event["pid"], event["tid"]), [])
        while stack and stack[-1][1] <= start_ns:
            stack.pop()
        assert not stack or start_ns + duration_ns <= stack[-1][1], "complete events on a thread must nest"
        stack.append((event["name"], start_ns + duration_ns))
        process, thread = names[event["pid"], None], names[event["pid"], event["tid"]]
        path = tuple(name for name, _ in stack)
        slices.append(
            Slice(process, thread, path, event["cat"], start_ns, duration_ns, event.get("args", {}))
        )
    return [found for found in slices if with_sampled or found.category != "sampled"]
