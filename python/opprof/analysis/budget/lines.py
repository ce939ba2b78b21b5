"""The user's lines, each with the time of its ops and of all else."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from opprof.analysis.budget.shares import by_kind, thread_time_ns
from opprof.analysis.budget.threads import thread_coverages
from opprof.analysis.table.ops import ops_of
from opprof.model.budget import OPS, UNSAMPLED, WAIT, Line
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.op import Op
from opprof.model.record import Record
from opprof.model.samples import Sample, Samples


def lines_of(contents: Contents) -> tuple[Line, ...]:
    """Over all threads, costliest first."""
    section = contents.samples or Samples()
    threads = thread_coverages(contents)
    main = {thread.id for thread in threads if thread.is_main}
    whole: set[int | None] = set(section.threads_by_id)
    whole -= {thread.id for thread in threads if thread.budget and thread.budget.get(UNSAMPLED)}
    whole -= {thread.thread for thread in section.threads if thread.is_part and not section.entries}

    lines: dict[str, tuple[list[Record], list[Sample]]] = defaultdict(lambda: ([], []))
    for record in contents.records:
        if record.stack and (record.calls or record.total_ns):
            lines[record.stack[0].source][0].append(record)
    for sample in section.entries:
        if sample.stack and sample.ns and (sample.thread in main or not _is_idle_in_a_package(sample)):
            lines[sample.stack[0].source][1].append(sample)
    found = [_line(contents, records, samples, whole) for records, samples in lines.values()]
    return tuple(sorted(found, key=lambda line: -line.time_ns))


def _is_idle_in_a_package(sample: Sample) -> bool:
    """As a pool's thread is while it has no work. That is no line of the user's, and costs nothing."""
    return sample.kind == WAIT and sample.stack[0].package_path is not None


def _line(
    contents: Contents, records: Sequence[Record], samples: Sequence[Sample], whole: set[int | None]
) -> Line:
    """`whole` holds the threads that were sampled throughout."""
    parts: list[Record | Sample] = [*records, *samples]
    is_partial = any(part.thread not in whole for part in parts)
    budget: dict[str, float] = by_kind(samples) if samples or not is_partial else {OPS: 0}
    budget[OPS] += sum(map(thread_time_ns, records))
    in_packages_ns: dict[str, float] = defaultdict(float)
    for sample in samples:
        if sample.library_frame is not None:
            in_packages_ns[sample.library_frame.package_source] += sample.ns
    frames = [part.stack[0] for part in parts]
    return Line(
        frame=next((frame for frame in frames if frame.text is not None), frames[0]),
        time_ns=sum(budget.values()),
        budget=FrozenDict(budget),
        samples=sum(sample.count for sample in samples),
        is_partial=is_partial,
        library_source=max(in_packages_ns, key=in_packages_ns.__getitem__) if in_packages_ns else None,
        _ops_of=partial(_ops, contents, records),
    )


def _ops(contents: Contents, records: Sequence[Record]) -> tuple[Op, ...]:
    return ops_of(replace(contents, records=tuple(records), group_by=None))
