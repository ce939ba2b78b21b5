"""Decodes a large profile's records straight into their types, twice as fast as parsing and then checking.

This is only a shortcut. It takes nothing that the reader's checks would refuse or change, and leaves to
them whatever is unusual, so that an error names its place.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from types import GenericAlias
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from opprof.model.file import checks
from opprof.model.file.checks import Check, ListOf
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.record import Frame, Record

# A bound must fit 64 bits.
_Whole = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_Fraction = Annotated[float, Meta(ge=checks.TINY, le=1e29)]
_TYPES: dict[Check, Any] = {
    checks.text: str,
    checks.boolean: bool,
    checks.whole: _Whole,
    checks.number: _Whole | _Fraction,
    # These outgrow 64 bits within seconds, so their bound is checked afterwards.
    checks.squares: Annotated[int, Meta(ge=0)] | _Fraction,
    checks.bucket: tuple[_Whole, _Whole],
    checks.open_object: dict[str, Any],
    checks.counters: dict[str, _Whole | _Fraction],
}


class Decoder:
    """`fields` has the check for each key of a record, whose `stack` is of indices."""

    def __init__(self, sections: Sequence[str], fields: Mapping[str, Check]) -> None:
        row = _struct("Row", [_field(name, fields[name]) for name in Record._fields if name != "extra"])
        document = _struct("Document", [("records", list[row]), *((name, Any, None) for name in sections)])  # type: ignore[valid-type]
        self._decoder = msgspec.json.Decoder(document)

    def document(self, data: str | bytes) -> dict[str, Any] | None:
        """The file's sections, with rows for `records_of` as its records. None if it needs a closer look."""
        try:
            return msgspec.structs.asdict(self._decoder.decode(data))
        except (msgspec.MsgspecError, ValueError, RecursionError):
            return None

    @staticmethod
    def records_of(rows: list[Any], frames: Sequence[Frame]) -> tuple[Record, ...]:
        """Raises `BadValue`, without a place."""
        try:
            stacks = {stack: tuple([frames[at] for at in stack]) for stack in {row.stack for row in rows}}
            for row in rows:
                row.library_frame = None if row.library_frame is None else frames[row.library_frame]
        except IndexError:
            raise checks.BadValue("is not a frame") from None
        checks.squares(max([row.run_sum_squares or 0 for row in rows], default=0))
        for row in rows:
            row.stack = stacks[row.stack]
            row.labels = checks.open_object(row.labels) if row.labels else EMPTY
            row.counters = FrozenDict(row.counters) if row.counters else EMPTY
        no_extra, astuple = (EMPTY,), msgspec.structs.astuple
        return tuple(map(partial(tuple.__new__, Record), [astuple(row) + no_extra for row in rows]))


def _struct(name: str, fields: list[Any]) -> type[msgspec.Struct]:
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True, gc=False)


def _field(name: str, check: Check) -> tuple[Any, ...]:
    kind: Any = (
        GenericAlias(tuple, (_TYPES[check.check_item], ...)) if isinstance(check, ListOf) else _TYPES[check]
    )
    if name not in Record._field_defaults:
        return name, kind
    default = Record._field_defaults[name]
    return (name, kind | None, None) if default is None or default is EMPTY else (name, kind, default)
