"""Sums records into ops."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import compress
from typing import Any, TypeVar

from opprof.analysis.categories.assignment import categorised
from opprof.analysis.launches import is_mostly_launch
from opprof.analysis.roofline.evaluator import RooflineEvaluator, evaluator_of
from opprof.analysis.table.grouping import group_namer, records_to_group
from opprof.analysis.traits import is_unmodelled
from opprof.model.contents import Contents
from opprof.model.imported import is_imported_row
from opprof.model.op import Op, runs_describe, sum_if_known
from opprof.model.record import HOST_DEVICE, Record

T = TypeVar("T")
PeekRates = Mapping[tuple[str | None, int | None], float | None]

# The sum of what is known, its rate per second, and whether some records did not know.
Figure = tuple[float | None, float | None, bool]
_UNKNOWN: Figure = None, None, False
_NOTHING_PARTIAL: frozenset[str] = frozenset()

_RATES = (
    "bytes_in_per_second",
    "bytes_out_per_second",
    "bytes_per_second",
    "flops_per_second",
    "peek_bytes_per_second",
)


def ops_of(contents: Contents) -> tuple[Op, ...]:
    """One op for each name, library, dtypes, layout, device and relay, or for each group; costliest first."""
    name_of = None if contents.group_by is None else group_namer(contents, contents.group_by)
    rows: dict[tuple[str, Hashable], list[Record]] = {}
    for record in records_to_group(categorised(contents), contents.group_by):
        if name_of is None:
            kind = record.library, record.dtypes, record.layout, record.device, record.relay
            # A vendor's kernel is one row over all devices, whichever ops launched it.
            key: tuple[str, Hashable] = record.name, None if is_imported_row(record) else kind
        else:
            key = name_of(record), None
        rows.setdefault(key, []).append(record)
    is_group = name_of is not None
    peek, evaluator = _yardsticks(contents)
    ops = [
        _sum(name, tuple(records), is_group, peek, evaluator)
        if is_group or len(records) > 1 or is_unmodelled(records[0])
        else _alone(records[0], peek, evaluator)
        for (name, _), records in rows.items()
    ]
    return tuple(sorted(map(_without_false_rates, ops), key=lambda op: -op.total_ns))


def group_summer(contents: Contents) -> Callable[[str, Sequence[Record]], Op]:
    """Sums any of the profile's records into a group of the given name."""
    peek, evaluator = _yardsticks(contents)
    return lambda name, records: _without_false_rates(_sum(name, tuple(records), True, peek, evaluator))


def _without_false_rates(op: Op) -> Op:
    """Work over the time of its launch is no rate of the device's."""
    if op.device == HOST_DEVICE or not is_mostly_launch(op.records):
        return op
    unknown: dict[str, Any] = {rate: None for rate in _RATES if rate != "peek_bytes_per_second"}
    return op._replace(**unknown)


def _yardsticks(contents: Contents) -> tuple[PeekRates, RooflineEvaluator | None]:
    peek: PeekRates = {(rate.device, rate.size_class): rate.bytes_per_second for rate in contents.peek}
    return peek, evaluator_of(contents)


def _sum(
    name: str,
    summed: tuple[Record, ...],
    is_group: bool,
    peek: PeekRates,
    evaluator: RooflineEvaluator | None,
) -> Op:
    # A record with no calls, such as a helper thread's, only carries counters.
    records = tuple(record for record in summed if record.calls or record.total_ns) or summed
    # The records side by side: `each.calls` holds the calls of each.
    each: Any = Record._make(zip(*records, strict=True))
    shares_ns = [record.share_ns for record in records] if None in each.self_ns else each.self_ns
    times_ns = shares_ns if is_group else each.total_ns
    calls = sum(each.calls)
    total_ns = sum(times_ns)
    avg_ns = total_ns / calls if calls else None
    timed = runs_describe(records, is_group)
    # The average takes part because a writer's rounding can leave it a hair outside.
    average = () if avg_ns is None else (avg_ns,)

    # The sizes of an unmodelled call's operands are worth keeping, but a rate of them would be false.
    unmodelled = list(map(is_unmodelled, records))
    read, written = (
        [None if is_left_out else size for size, is_left_out in zip(sizes, unmodelled, strict=True)]
        for sizes in (each.bytes_in, each.bytes_out)
    )
    # Whether a compiled call only hands work on is known only now, from its times.
    hands_on = not is_group and all(unmodelled) and 2 * sum(shares_ns) < total_ns
    traffic = list(map(_add, read, written))
    _, input_rate, some_in = _figure(read, times_ns)
    _, output_rate, some_out = _figure(written, times_ns)
    _, traffic_rate, some_traffic = _figure(traffic, times_ns)
    flops, compute_rate, some_flops = _figure(each.flops, times_ns)
    _, peek_rate, some_peek = _peek_figure(records, traffic, peek)
    return Op(
        name=name,
        dtypes=_common(each.dtypes),
        layout=_common(each.layout),
        device=_common(each.device),
        category=_common(each.category),
        relay=all(each.relay) or hands_on,
        source=_costliest_source(records, times_ns),
        calls=calls,
        total_ns=total_ns,
        self_ns=sum_if_known(each.self_ns),
        share_ns=sum(shares_ns),
        avg_ns=avg_ns,
        min_ns=min(each.min_ns + average) if timed and None not in each.min_ns else None,
        max_ns=max(each.max_ns + average) if timed and None not in each.max_ns else None,
        bytes_in=_figure(each.bytes_in, times_ns)[0],
        bytes_out=_figure(each.bytes_out, times_ns)[0],
        flops=flops,
        bytes_in_per_second=input_rate,
        bytes_out_per_second=output_rate,
        bytes_per_second=traffic_rate,
        flops_per_second=compute_rate,
        peek_bytes_per_second=peek_rate,
        partial=frozenset(compress(_RATES, (some_in, some_out, some_traffic, some_flops, some_peek))),
        is_group=is_group,
        records=summed,
        evaluate_roofline=evaluator,
    )


def _alone(record: Record, peek: PeekRates, evaluator: RooflineEvaluator | None) -> Op:
    """What `_sum` gives for one record, but faster. A profile with many rows is made of these."""
    total_ns, min_ns, max_ns = record.total_ns, record.min_ns, record.max_ns
    avg_ns = total_ns / record.calls if record.calls else None
    traffic = _add(record.bytes_in, record.bytes_out)
    return Op(
        name=record.name,
        dtypes=record.dtypes,
        layout=record.layout,
        device=record.device,
        category=record.category,
        relay=record.relay,
        source=record.source,
        calls=record.calls,
        total_ns=total_ns,
        self_ns=record.self_ns,
        share_ns=record.share_ns,
        avg_ns=avg_ns,
        min_ns=min_ns if min_ns is None or avg_ns is None else min(min_ns, avg_ns),
        max_ns=max_ns if max_ns is None or avg_ns is None else max(max_ns, avg_ns),
        bytes_in=record.bytes_in,
        bytes_out=record.bytes_out,
        flops=record.flops,
        bytes_in_per_second=_rate(record.bytes_in, total_ns),
        bytes_out_per_second=_rate(record.bytes_out, total_ns),
        bytes_per_second=_rate(traffic, total_ns),
        flops_per_second=_rate(record.flops, total_ns),
        peek_bytes_per_second=_peek_figure((record,), [traffic], peek)[1],
        partial=_NOTHING_PARTIAL,
        is_group=False,
        records=(record,),
        evaluate_roofline=evaluator,
    )


def _rate(amount: float | None, time_ns: float) -> float | None:
    return amount * 10**9 / time_ns if time_ns and amount is not None else None


def _add(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


def _figure(amounts: Sequence[Any], times_ns: Sequence[float]) -> Figure:
    partial = None in amounts
    if partial:
        known = [amount is not None for amount in amounts]
        amounts, times_ns = list(compress(amounts, known)), list(compress(times_ns, known))
    if not amounts:
        return _UNKNOWN
    total = sum(amounts)
    return total, _rate(total, sum(times_ns)), partial


def _peek_figure(records: tuple[Record, ...], traffic: list[float | None], peek: PeekRates) -> Figure:
    """Each record's traffic is copied at the rate of its own size class."""
    if not peek:
        return _UNKNOWN
    amounts: list[float | None] = []
    times_ns: list[float] = []
    for record, amount in zip(records, traffic, strict=True):
        rate = peek.get((record.device, record.size_class))
        if amount != 0:
            amounts.append(amount if rate else None)
            times_ns.append(amount * 10**9 / rate if amount and rate else 0)
    return _figure(amounts, times_ns)


def _costliest_source(records: tuple[Record, ...], times_ns: Sequence[float]) -> str | None:
    if len(records) == 1:
        return records[0].source
    by_source_ns: dict[str, float] = {}
    for record, time_ns in zip(records, times_ns, strict=True):
        if (source := record.source) is not None:
            by_source_ns[source] = by_source_ns.get(source, 0) + time_ns
    return max(by_source_ns, key=by_source_ns.__getitem__, default=None)


def _common(values: tuple[T, ...]) -> T | None:
    return values[0] if values.count(values[0]) == len(values) else None
