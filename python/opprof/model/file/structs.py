"""Lets msgspec check a large file's records as it parses them, in a Struct made from `Record`.

The Struct takes only values that the schema would leave as they are. Anything else is left to the schema.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import repeat
from operator import add
from types import GenericAlias, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from opprof.model.file.checks import TINY
from opprof.model.file.schema import decode
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.limits import Limits
from opprof.model.record import Frame, Record, records_from

# A bound must fit 64 bits. Sums of squares outgrow that within seconds, so theirs is checked afterwards.
_Whole, _Fraction = Annotated[int, Meta(ge=0, le=2**63 - 1)], Annotated[float, Meta(ge=TINY, le=1e29)]
_SQUARES = get_args(Record.__annotations__["run_sum_squares"])[0]
_TYPES = {
    int: _Whole,
    float: _Whole | _Fraction,
    Frame: _Whole,
    FrozenDict: dict[str, Any],
    _SQUARES: Annotated[int, Meta(ge=0)] | _Fraction,
}


def _parsed_as(kind: Any) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _parsed_as(arguments[0]) | None
    if origin in (tuple, Mapping):
        return GenericAlias(tuple if origin is tuple else dict, tuple(map(_parsed_as, arguments)))
    return _TYPES.get(kind, kind)


_Row = msgspec.defstruct(
    "Row",
    [
        (name, _parsed_as(kind), Record._field_defaults.get(name, msgspec.NODEFAULT))
        for name, kind in Record.__annotations__.items()
        if name != "extra"
    ],
    forbid_unknown_fields=True,
    gc=False,
)
_parse_rows = msgspec.json.Decoder(GenericAlias(list, _Row)).decode


def parse(data: str | bytes) -> tuple[dict[str, Any], list[Any], Limits | None]:
    """The file's other sections, rows for `records_of`, and the limits."""
    sections = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    rows = _parse_rows(sections.pop("records"))
    limits = _limits(bytes(sections.pop("limits"))) if "limits" in sections else None
    return {"records": [], **{name: msgspec.json.decode(raw) for name, raw in sections.items()}}, rows, limits


# The ranks on one host hold the same hundreds of points.
@lru_cache(maxsize=16)
def _limits(text: bytes) -> Limits:
    limits: Limits = decode(Limits, msgspec.json.decode(text))
    return limits


def records_of(rows: list[Any], frames: Sequence[Frame]) -> tuple[Record, ...]:
    decode(_SQUARES, max([row.run_sum_squares or 0 for row in rows], default=0))
    stack_of = cache(lambda indices: tuple([frames[index] for index in indices]))
    for row in rows:
        row.stack = stack_of(row.stack)
        row.library_frame = None if row.library_frame is None else frames[row.library_frame]
        row.labels = decode(FrozenDict, row.labels) if row.labels else EMPTY
        row.counters = FrozenDict(row.counters) if row.counters else EMPTY
    return records_from(map(add, map(msgspec.structs.astuple, rows), repeat((EMPTY,))))
