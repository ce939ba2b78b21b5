"""Sums records into ops."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

from opprof.analysis.grouping import group_namer
from opprof.model.contents import Contents
from opprof.model.op import Op, row_time_ns, runs_describe, sum_if_known
from opprof.model.record import Record

T = TypeVar("T")
PeekRates = Mapping[tuple[str | None, int | None], float | None]

_RATES = (
    "bytes_in_per_second",
    "bytes_out_per_second",
    "bytes_per_second",
    "flops_per_second",
    "peek_bytes_per_second",
)


def ops_of(contents: Contents) -> tuple[Op, ...]:
    """One op for each name, dtypes, layout, device and relay, or one for each group; costliest first."""
    name_of = None if contents.group_by is None else group_namer(contents, contents.group_by)
    rows: dict[tuple[str, Hashable], list[Record]] = {}
    for record in contents.records:
        if name_of is None:
            key: tuple[str, Hashable] = (
                record.name,
                (record.dtypes, record.layout, record.device, record.relay),
            )
        else:
            key = name_of(record), None
        rows.setdefault(key, []).append(record)
    peek: PeekRates = {(rate.device, rate.size_class): rate.bytes_per_second for rate in contents.peek}
    ops = [_sum(name, tuple(records), name_of is not None, peek) for (name, _), records in rows.items()]
    return tuple(sorted(ops, key=lambda op: -op.total_ns))


def _sum(name: str, records: tuple[Record, ...], is_group: bool, peek: PeekRates) -> Op:
    times_ns = [row_time_ns(record, is_group) for record in records]
    calls = sum([record.calls for record in records])
    total_ns = sum(times_ns)
    avg_ns = total_ns / calls if calls else None
    min_ns, max_ns = _extremes_ns(records, avg_ns) if runs_describe(records, is_group) else (None, None)

    traffic = [
        None if r.bytes_in is None or r.bytes_out is None else r.bytes_in + r.bytes_out for r in records
    ]
    figures = (
        _figure([record.bytes_in for record in records], times_ns),
        _figure([record.bytes_out for record in records], times_ns),
        _figure(traffic, times_ns),
        _figure([record.flops for record in records], times_ns),
        _peek_figure(records, traffic, peek),
    )
    bytes_in, bytes_out, in_out, flops, copy = figures
    return Op(
        name=name,
        dtypes=_common({record.dtypes for record in records}),
        layout=_common({record.layout for record in records}),
        device=_common({record.device for record in records}),
        category=_common({record.category for record in records}),
        relay=False not in {record.relay for record in records},
        source=_costliest_source(records, times_ns),
        calls=calls,
        total_ns=total_ns,
        self_ns=sum_if_known([record.self_ns for record in records]),
        share_ns=sum([record.share_ns for record in records]),
        avg_ns=avg_ns,
        min_ns=min_ns,
        max_ns=max_ns,
        bytes_in=bytes_in[0],
        bytes_out=bytes_out[0],
        flops=flops[0],
        bytes_in_per_second=bytes_in[1],
        bytes_out_per_second=bytes_out[1],
        bytes_per_second=in_out[1],
        flops_per_second=flops[1],
        peek_bytes_per_second=copy[1],
        partial=frozenset([rate for rate, figure in zip(_RATES, figures, strict=True) if figure[2]]),
        is_group=is_group,
        records=records,
    )


# The sum of what is known, its rate per second, and whether some records did not know.
Figure = tuple[float | None, float | None, bool]


def _figure(amounts: list[float | None], times_ns: list[float]) -> Figure:
    total: float = 0
    time_ns: float = 0
    unknown = 0
    for index, amount in enumerate(amounts):
        if amount is None:
            unknown += 1
        else:
            total += amount
            time_ns += times_ns[index]
    if unknown == len(amounts):
        return None, None, False
    return total, total * 10**9 / time_ns if time_ns else None, unknown > 0


def _peek_figure(records: tuple[Record, ...], traffic: list[float | None], peek: PeekRates) -> Figure:
    """Each record's traffic is copied at the rate of its own size class."""
    if not peek:
        return None, None, False
    amounts: list[float | None] = []
    times_ns: list[float] = []
    for record, amount in zip(records, traffic, strict=True):
        rate = peek.get((record.device, record.size_class))
        if amount != 0:
            amounts.append(amount if rate else None)
            times_ns.append(amount * 10**9 / rate if amount and rate else 0)
    return _figure(amounts, times_ns)


def _extremes_ns(records: tuple[Record, ...], avg_ns: float | None) -> tuple[float | None, float | None]:
    lows = [record.min_ns for record in records if record.min_ns is not None]
    highs = [record.max_ns for record in records if record.max_ns is not None]
    # A writer's rounding can leave the average a hair outside.
    bounds = [] if avg_ns is None else [avg_ns]
    return (
        min(lows + bounds) if len(lows) == len(records) else None,
        max(highs + bounds) if len(highs) == len(records) else None,
    )


def _costliest_source(records: tuple[Record, ...], times_ns: list[float]) -> str | None:
    if len(records) == 1:
        return records[0].source
    by_source_ns: dict[str, float] = {}
    for record, time_ns in zip(records, times_ns, strict=True):
        if (source := record.source) is not None:
            by_source_ns[source] = by_source_ns.get(source, 0) + time_ns
    return max(by_source_ns, key=by_source_ns.__getitem__, default=None)


def _common(values: set[T]) -> T | None:
    return values.pop() if len(values) == 1 else None
