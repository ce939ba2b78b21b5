"""Writes a sweep as Google Benchmark JSON. One iteration moves `bytes`, so bytes / real_time is the rate."""

import json
import os
import platform
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from opprof import __version__
from opprof.machine.timings import Line, Repetition, Timings, timestamp
from opprof.model.limits import ZERO, Limits

_FIGURES = ("real_time", "cpu_time", "bytes_per_second", "bytes")
_AGGREGATES = {"mean": statistics.fmean, "median": statistics.median, "stddev": statistics.stdev}


def to_gbench_json(sweeps: Sequence[Timings], limits: Limits | None) -> str:
    lines = [item for timings in sweeps for item in timings.lines.items() if item[0].pattern != ZERO]
    entries = [
        json.dumps({**entry, "family_index": family, "per_family_instance_index": instance})
        for family, (line, sizes) in enumerate(lines)
        for instance, size_bytes in enumerate(sorted(sizes))
        for entry in _entries(line, size_bytes, sizes[size_bytes])
    ]
    head = {"context": _context(limits), "limits": limits and limits.to_json()}
    return json.dumps(head)[:-1] + ',\n"benchmarks": [\n' + ",\n".join(entries) + "\n]}\n"


def _context(limits: Limits | None) -> dict[str, Any]:
    cpu = limits.of("cpu") if limits else None
    caches = [
        {
            "type": "Data" if cache.name == "L1" else "Unified",
            "level": int(cache.name[1:]),
            "size": cache.size_bytes,
            "num_sharing": max(1, cpu.threads * cache.size_bytes // (cache.total_bytes or cache.size_bytes)),
        }
        for cache in (cpu.caches if cpu else ())
        if cpu
    ]
    return {
        "date": timestamp(),
        "host_name": platform.node(),
        "executable": f"opprof {__version__} bandwidth",
        "num_cpus": os.cpu_count(),
        "caches": caches,
        "load_avg": os.getloadavg(),
        "json_schema_version": 1,
    }


def _entries(line: Line, size_bytes: int, runs: Sequence[Repetition]) -> Iterator[dict[str, Any]]:
    threads = [] if line.threads is None else [f"threads:{line.threads}"]
    name = "/".join([line.pattern, *line.places, f"bytes:{size_bytes}", "manual_time", *threads])
    shared = {"run_name": name, "repetitions": len(runs), "threads": line.threads or 1, "time_unit": "ns"}
    entries: list[dict[str, Any]] = [
        {
            "name": name,
            **shared,
            "run_type": "iteration",
            "repetition_index": index,
            "iterations": max(1, round(run.work / size_bytes)),
            "real_time": run.wall_ns * size_bytes / run.work,
            "cpu_time": run.cpu_ns * size_bytes / run.work,
            "bytes": float(size_bytes),
            "bytes_per_second": 1e9 * run.work / run.wall_ns,
            "label": run.way,
        }
        for index, run in enumerate(runs)
    ]
    yield from entries
    for kind, aggregate in _AGGREGATES.items() if len(runs) > 1 else ():
        yield {
            "name": f"{name}_{kind}",
            **shared,
            "run_type": "aggregate",
            "aggregate_name": kind,
            "aggregate_unit": "time",
            "iterations": len(runs),
            **{key: aggregate([entry[key] for entry in entries]) for key in _FIGURES},  # type: ignore[operator]
        }
