"""Each thread's coverage and budget, and those of the whole run."""

from collections import defaultdict
from collections.abc import Sequence

from opprof.analysis.budget.shares import budget_of, is_within_a_sample, summed, thread_time_ns
from opprof.analysis.table.grouping import thread_names
from opprof.model.budget import OPS, UNSAMPLED, ThreadCoverage
from opprof.model.contents import Contents, Thread
from opprof.model.frozen import FrozenDict
from opprof.model.op import sum_if_known
from opprof.model.processes import SELECTION, Process, process_metas, processes_of
from opprof.model.record import HOST_DEVICE
from opprof.model.samples import Sample, SampledThread, Samples


def thread_coverages(contents: Contents) -> tuple[ThreadCoverage, ...]:
    section = contents.samples or Samples()
    samples: dict[int, list[Sample]] = defaultdict(list)
    for sample in section.entries:
        samples[sample.thread].append(sample)
    sampled = section.threads_by_id
    starters = {process.thread: process for process in processes_of(contents)}
    names = thread_names(contents.threads)
    times_ns = _times_in_ops(contents)

    def described(thread: Thread) -> ThreadCoverage:
        # A record that names no thread may or may not be this one's.
        program_ns = None if None in times_ns else sum_if_known(times_ns.get(thread.id, []))
        own, entry = samples[thread.id], sampled.get(thread.id)
        ops_ns = program_ns if entry is None or entry.ops_ns is None or not thread.id else entry.ops_ns
        wall_ns = _wall_ns(thread, starters.get(thread.id), entry, ops_ns, own)
        return ThreadCoverage(
            id=thread.id,
            name=names[thread.id],
            count=thread.count,
            wall_ns=wall_ns,
            program_ns=program_ns,
            # The sampler also lists threads that ran no op. They have no part in the coverage.
            covered_ns=_measured_ns(thread) if entry is None or thread.id in times_ns else None,
            budget=None if wall_ns is None or ops_ns is None else budget_of(wall_ns, ops_ns, own),
            samples=sum(sample.count for sample in own),
            is_main=thread.id in starters,
        )

    return tuple(sorted(map(described, contents.threads), key=lambda thread: thread.is_idle))


def _measured_ns(thread: Thread) -> float | None:
    return None if thread.wall_ns is None else max(0, thread.wall_ns - (thread.extra_ns or 0))


def _wall_ns(
    thread: Thread,
    process: Process | None,
    sampled: SampledThread | None,
    ops_ns: float | None,
    samples: Sequence[Sample],
) -> float | None:
    """`process` is the one that the thread started the profiler in, if any."""
    if sampled.is_part if sampled else thread.wall_ns is None:
        return None
    if process is not None and process.wall_ns is not None:
        return max(0, process.wall_ns - (thread.extra_ns or 0) + (thread.import_ns or 0))
    measured_ns = _measured_ns(thread)
    if sampled is None or ops_ns is None:
        return measured_ns
    # The measured time begins at the thread's first op. The sampler may have seen it long before that.
    seen_ns = ops_ns + sum(sample.ns for sample in samples)
    if measured_ns is None or (
        seen_ns > measured_ns and not is_within_a_sample(seen_ns - measured_ns, seen_ns)
    ):
        return seen_ns
    return measured_ns


def _times_in_ops(contents: Contents) -> dict[int | None, list[float | None]]:
    times_ns: dict[int | None, list[float | None]] = defaultdict(list)
    for record in contents.records:
        counters = record.counters
        if not (record.calls or record.total_ns):
            # A thread's part in another thread's op. If it bears a thread's number, that other thread
            # reported it. Older files give that number as `worker`, which for a process is a name.
            if type(record.labels.get("graph_thread", record.labels.get("worker"))) is not int:
                times_ns[record.thread].append(counters.get("work_ns", 0) + counters.get("wait_ns", 0))
        elif record.device in (HOST_DEVICE, None):
            # Time on an unknown device may or may not be the thread's own.
            times_ns[record.thread].append(record.program_ns if record.device else None)
        elif "host_ns" in counters:
            times_ns[record.thread].append(thread_time_ns(record))
    return dict(times_ns)


def process_budgets(
    contents: Contents, threads: Sequence[ThreadCoverage]
) -> list[tuple[Process, float | None, FrozenDict | None]]:
    """Each process, with the wall time and the budget of the thread that started the profiler in it."""
    by_id: dict[int | None, ThreadCoverage] = {thread.id: thread for thread in threads}
    found = []
    for meta in process_metas(contents):
        process = Process.of(meta)
        if (thread := by_id.get(process.thread)) is not None:
            found.append((process, thread.wall_ns, thread.budget))
        elif SELECTION not in meta and SELECTION not in contents.meta:
            # The thread is not listed: it ran no op, or it has ended and is folded in with others.
            is_idle = process.wall_ns is not None and not contents.records
            budget = FrozenDict({OPS: 0, UNSAMPLED: process.wall_ns}) if is_idle else None
            found.append((process, process.wall_ns, budget))
    return found


def run_budget(
    contents: Contents, threads: Sequence[ThreadCoverage]
) -> tuple[float | None, FrozenDict | None]:
    """The wall time and its budget, summed over the processes."""
    found = process_budgets(contents, threads)
    wall_ns = sum_if_known([wall_ns for _, wall_ns, _ in found] or [None])
    budgets = [budget for _, _, budget in found if budget is not None]
    return wall_ns, summed(budgets) if wall_ns is not None and len(budgets) == len(found) else None
