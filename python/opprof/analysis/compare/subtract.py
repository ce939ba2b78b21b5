"""The steady step: what a long run did beyond a short one."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opprof.analysis.budget.shares import thread_time_ns
from opprof.analysis.categories.assignment import category_of
from opprof.analysis.compare.merge import left_out_notes, shared_cache, shared_limits
from opprof.analysis.compare.merge_notes import MISSING, listed, unlike_notes
from opprof.analysis.compare.subtract_samples import STEP_THREAD, step_samples, step_scopes
from opprof.analysis.configurations import PartKey, paired_parts
from opprof.analysis.ranks.runs import by_run
from opprof.errors import UsageError
from opprof.model.about import ABOUT
from opprof.model.contents import Contents, Session, Thread
from opprof.model.frozen import FrozenDict
from opprof.model.imported import is_imported_row
from opprof.model.kernel_names import short_name
from opprof.model.kernels import merged_timer
from opprof.model.model_run import STAGE
from opprof.model.op import sum_if_known
from opprof.model.processes import SELECTION, processes_of
from opprof.model.record import Record
from opprof.model.samples import Sample, SampledThread, Samples

NAMES_IN_NOTE = 8

# Measured figures are noisy, and are averaged over both runs. Modelled ones are exact, and are subtracted.
_MEASURED = ("total_ns", "self_ns", "program_ns", "runs", "warm_calls")
_MODELLED = ("bytes_in", "bytes_out", "flops")
_DESCRIPTIONS = (
    *("library", "category", "device", "stack", "library_frame", "scope"),
    *("size_class", "shape", "shape_kind", "once"),
)

_KEPT_META = ("producer", "program", "hooks", ABOUT, SELECTION)

# The ways to split an op's records, finest first.
_DETAILS = (("stack", "scope", "size_class", "shape"), ("size_class",))

# A layer's call for a prompt is not like its call for one token, nor a forward pass like a backward one.
_LABELS_KEPT_APART = ("rank", "phase", STAGE)

_MISMATCHES = {
    "only_in_long": "Only in the long run, and counted whole",
    "only_in_short": "Only in the short run, and left out",
    "fewer_calls": "Fewer calls in the long run, and left out",
}


@dataclass(frozen=True)
class _Side:
    """Some records of a profile that may pool several runs."""

    records: Sequence[Record]
    runs: int

    def sum(self, figure: str) -> float | None:
        return sum_if_known([getattr(record, figure) for record in self.records])

    @property
    def calls(self) -> float:
        return _ratio(self.sum("calls") or 0, self.runs)


def steady_step(long: Contents, short: Contents, steps: float = 1) -> Contents:
    """`steps` is how many more steps the long run made."""
    long_ops, short_ops = map(_by_op, (long, short), _graph_parts(long, short))
    pairs: list[tuple[_Side, _Side]] = []
    mismatches: dict[str, dict[str, None]] = {kind: {} for kind in _MISMATCHES}
    long_runs, short_runs = (len(by_run(processes_of(contents))) for contents in (long, short))
    for key, some in (short_ops | long_ops).items():
        more, fewer = _Side(long_ops.get(key, ()), long_runs), _Side(short_ops.get(key, ()), short_runs)
        if not more.records or more.calls < fewer.calls:
            mismatches["fewer_calls" if more.records else "only_in_short"][some[0].name] = None
            continue
        if not fewer.records:
            mismatches["only_in_long"][some[0].name] = None
        pairs += [pair for pair in _pairs(more, fewer) if pair[0].calls > pair[1].calls]
    if not pairs:
        raise UsageError(
            "no op has more calls in the long run than in the short one. Give the long run first."
        )

    step = Contents(
        records=tuple(_step(*pair, steps) for pair in pairs),
        meta=FrozenDict(
            {key: long.meta[key] for key in _KEPT_META if key in long.meta},
            steady_step=FrozenDict({kind: tuple(names) for kind, names in mismatches.items()}, steps=steps),
        ),
        flags=FrozenDict({flag: value for flag, value in long.flags.items() if flag != "record_peek"}),
        limits=shared_limits((long, short)),
        cache=shared_cache((long, short)),
        scopes=step_scopes(long, short, steps),
        trials=long.trials,
        extra=merged_timer((long, short)),
    )
    if (samples := step_samples(long, short, steps)) is not None:
        step = _with_budget(step, long, [more for more, _ in pairs], samples)
    notes = [
        "One steady step: each op's extra calls in the long run, at their mean time over both runs. "
        "Barriers are left out.",
        *(
            f"{_MISMATCHES[kind]}: {listed(list(map(short_name, names)), NAMES_IN_NOTE)}."
            for kind, names in mismatches.items()
            if names
        ),
        *_sample_notes(long, short, step),
        *_warnings(long, short),
    ]
    # The notes above say what became of the samples and the scopes.
    wholes = [replace(contents, samples=None, scopes=None) for contents in (long, short)]
    return replace(step, notes=(*notes, *left_out_notes(wholes, step, "a whole run")))


def _with_budget(
    step: Contents, long: Contents, sides: Sequence[_Side], samples: tuple[Sample, ...]
) -> Contents:
    """`sides` holds the long run's records behind each of the step's."""
    main = {process.thread for process in processes_of(long)}
    shares = [
        sum(r.calls for r in side.records if r.thread in main) / (side.sum("calls") or 1) for side in sides
    ]
    records = list(zip(step.records, shares, strict=True))
    ops_ns = sum(thread_time_ns(record) * share for record, share in records)
    return replace(
        step,
        records=tuple(
            record._replace(thread=STEP_THREAD) if share == 1 else record for record, share in records
        ),
        session=Session(thread=STEP_THREAD),
        threads=(Thread(STEP_THREAD, "the main thread"),),
        samples=Samples(samples, (SampledThread(STEP_THREAD, ops_ns),)),
    )


def _sample_notes(long: Contents, short: Contents, step: Contents) -> list[str]:
    if step.samples is not None:
        return ["The time outside ops is the difference of the two runs' samples, without imports."]
    if long.samples or short.samples:
        return ["The time outside ops is unknown, as the two runs were not both sampled throughout."]
    return []


def _warnings(long: Contents, short: Contents) -> list[str]:
    notes = [note for note in long.notes if note in short.notes and not note.startswith(MISSING)]
    for name, contents in (("long", long), ("short", short)):
        notes += [f"In the {name} run: {note}" for note in contents.notes if note not in notes]
    return notes + unlike_notes((long, short), "The runs", "may not subtract")


def _graph_parts(long: Contents, short: Contents) -> list[dict[int, PartKey]]:
    """On each side, the part of each of ggml's records, by the record's id. A prompt is not like a token."""
    graphs = (replace(c, records=tuple(r for r in c.records if r.library == "ggml")) for c in (long, short))
    pairs = paired_parts(*graphs)
    return [
        {id(r): key for key, pair in pairs.items() if (part := pair[side]) for r in part.contents.records}
        for side in (0, 1)
    ]


def _by_op(contents: Contents, parts: Mapping[int, PartKey]) -> dict[Hashable, list[Record]]:
    ops: dict[Hashable, list[Record]] = {}
    for r in contents.records:
        if category_of(r) != "barrier":
            # An imported kernel is one op over all devices, whichever ops launched it.
            kind = None if is_imported_row(r) else (r.dtypes, r.layout, r.relay, r.device)
            ops.setdefault((r.name, kind, parts.get(id(r))), []).append(r)
    return ops


def _pairs(more: _Side, fewer: _Side) -> list[tuple[_Side, _Side]]:
    """Split as finely as the runs agree, so that a large call in the set-up stays out of the mean."""
    for details in () if is_imported_row(more.records[0]) else _DETAILS:
        long_parts, short_parts = _split(more, details), _split(fewer, details)
        nothing = _Side((), fewer.runs)
        if all(
            key in long_parts and long_parts[key].calls >= side.calls for key, side in short_parts.items()
        ):
            return [(side, short_parts.get(key, nothing)) for key, side in long_parts.items()]
    return [(more, fewer)]


def _split(side: _Side, details: tuple[str, ...]) -> dict[Hashable, _Side]:
    parts: dict[Hashable, list[Record]] = {}
    for record in side.records:
        key = *map(record.labels.get, _LABELS_KEPT_APART), *(getattr(record, detail) for detail in details)
        parts.setdefault(key, []).append(record)
    return {key: _Side(records, side.runs) for key, records in parts.items()}


def _step(more: _Side, fewer: _Side, steps: float) -> Record:
    both = _Side([*more.records, *fewer.records], 1)
    calls = _ratio(more.calls - fewer.calls, steps)
    figures: dict[str, Any] = {}
    for name in _MEASURED:
        total = both.sum(name)
        figures[name] = None if total is None else _ratio(calls * total, both.calls)
    for name in _MODELLED:
        larger, smaller = more.sum(name), fewer.sum(name)
        extra = None if larger is None or smaller is None else larger / more.runs - smaller / fewer.runs
        figures[name] = None if extra is None or extra < 0 else _ratio(extra, steps)
    counters: dict[str, float] = {}
    for record in both.records:
        for name, value in record.counters.items():
            counters[name] = counters.get(name, 0) + value * calls / both.calls

    first, *others = more.records
    agreed = [name for name in _DESCRIPTIONS if all(getattr(r, name) == getattr(first, name) for r in others)]
    labels = {
        name: value
        for name, value in first.labels.items()
        if all(r.labels.get(name) == value for r in others)
    }
    step = Record(first.name, calls, 0, dtypes=first.dtypes, layout=first.layout, relay=first.relay)
    return step._replace(
        **{name: getattr(first, name) for name in agreed} | figures,
        labels=FrozenDict(labels),
        counters=FrozenDict(counters),
    )


def _ratio(amount: float, divisor: float) -> float:
    """An int if the quotient is whole."""
    quotient = amount / divisor
    return int(quotient) if quotient.is_integer() else quotient
