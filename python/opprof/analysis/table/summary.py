"""Figures for a whole profile: the time in ops, traffic, coverage and the budget."""

from dataclasses import dataclass

from opprof.analysis.budget.threads import run_budget, thread_coverages
from opprof.analysis.traits import is_unmodelled
from opprof.model.budget import ThreadCoverage
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.op import sum_if_known
from opprof.model.record import HOST_DEVICE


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
    run_ns: float | None  # The wall time of the thread that started the profiler, in each process.
    budget: FrozenDict | None


def summarise(contents: Contents) -> Summary:
    records = contents.records
    # A relay moves nothing itself, nor does a record with no calls: their unknown bytes leave no gap.
    amounts = [
        n
        for r in records
        for n in ((None,) if is_unmodelled(r) else (r.bytes_in, r.bytes_out))
        if n is not None or (r.calls and not r.relay)
    ]
    known = [amount for amount in amounts if amount is not None]

    device_ns: dict[str, float] = {}
    for record in records:
        if record.device is not None and record.device != HOST_DEVICE:
            device_ns[record.device] = device_ns.get(record.device, 0) + record.share_ns

    threads = thread_coverages(contents)
    run_ns, budget = run_budget(contents, threads)
    covered = [thread for thread in threads if thread.coverage is not None and not thread.is_idle]
    wall_ns = sum(thread.covered_ns or 0 for thread in covered)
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
        run_ns=run_ns,
        budget=budget,
    )
