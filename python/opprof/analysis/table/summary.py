"""Figures for a whole profile: total time, traffic and coverage."""

from dataclasses import dataclass

from opprof.analysis.table.grouping import thread_names
from opprof.model.contents import Contents
from opprof.model.op import sum_if_known
from opprof.model.record import HOST_DEVICE


@dataclass(frozen=True)
class ThreadCoverage:
    id: int
    name: str
    count: int
    wall_ns: float | None  # Less what extra runs and probes added.
    program_ns: float | None

    @property
    def coverage(self) -> float | None:
        return self.program_ns / self.wall_ns if self.wall_ns and self.program_ns is not None else None


@dataclass(frozen=True)
class Summary:
    calls: float
    total_ns: float
    program_ns: float | None
    warm: bool
    traffic_bytes: float | None
    traffic_is_partial: bool
    threads: tuple[ThreadCoverage, ...]
    wall_ns: float  # Of the threads whose coverage is known.
    coverage: float | None
    device_ns: tuple[tuple[str, float], ...]  # Each device but the host.
    host_ns: float  # In those devices' ops.
    compile_ns: float


def summarise(contents: Contents) -> Summary:
    records = contents.records
    # A relay moves nothing itself, nor does a record with no calls: their unknown bytes leave no gap.
    amounts = [
        n for r in records for n in (r.bytes_in, r.bytes_out) if n is not None or (r.calls and not r.relay)
    ]
    known = [amount for amount in amounts if amount is not None]

    device_ns: dict[str, float] = {}
    for record in records:
        if record.device is not None and record.device != HOST_DEVICE:
            device_ns[record.device] = device_ns.get(record.device, 0) + record.share_ns

    threads = _thread_coverage(contents)
    covered = [thread for thread in threads if thread.coverage is not None]
    wall_ns = sum(thread.wall_ns or 0 for thread in covered)
    return Summary(
        calls=sum(record.calls for record in records),
        total_ns=sum(record.share_ns for record in records),
        program_ns=sum_if_known([record.program_ns for record in records]),
        warm=any(record.warm_calls for record in records),
        traffic_bytes=sum(known) if known or not records else None,
        traffic_is_partial=len(known) < len(amounts),
        threads=threads,
        wall_ns=wall_ns,
        coverage=sum(thread.program_ns or 0 for thread in covered) / wall_ns if covered else None,
        device_ns=tuple(sorted(device_ns.items())),
        host_ns=sum(record.counters.get("host_ns", 0) for record in records),
        compile_ns=sum(record.counters.get("compile_ns", 0) for record in records),
    )


def _thread_coverage(contents: Contents) -> tuple[ThreadCoverage, ...]:
    times_ns: dict[int | None, list[float | None]] = {}
    for record in contents.records:
        if not (record.calls or record.total_ns):
            # A worker's part in another thread's op. With the label, it was handed in by that thread.
            if "worker" not in record.labels:
                assisted_ns = record.counters.get("work_ns", 0) + record.counters.get("wait_ns", 0)
                times_ns.setdefault(record.thread, []).append(assisted_ns)
        elif record.device in (HOST_DEVICE, None):
            # Time on an unknown device may or may not be the thread's own.
            times_ns.setdefault(record.thread, []).append(record.program_ns if record.device else None)
        elif "host_ns" in record.counters:
            in_host_ns = record.counters.get("host_ns", 0) + record.counters.get("compile_ns", 0)
            times_ns.setdefault(record.thread, []).append(in_host_ns)
    # So may the time of a record that names no thread.
    unplaced: list[float | None] = [None] if None in times_ns else []
    names = thread_names(contents.threads)
    return tuple(
        ThreadCoverage(
            id=thread.id,
            name=names[thread.id],
            count=thread.count,
            wall_ns=None if thread.wall_ns is None else max(0, thread.wall_ns - (thread.extra_ns or 0)),
            program_ns=sum_if_known(times_ns.get(thread.id, []) + unplaced),
        )
        for thread in contents.threads
    )
