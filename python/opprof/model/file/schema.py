"""Turns parsed JSON into the model's types and back. Their annotations are the file's schema.

Whatever is decoded can be summed, divided and printed without a further check. `float` is a number from 0
up, `int` a whole one, `FrozenDict` any JSON object, and a `Frame` an index into the file's frames.
`Annotated[T, rule]` passes each `T` through `rule`. A class with an `extra` field is an object, whose
unknown keys go there and whose nulls are missing keys.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import repeat
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from opprof.model.file.checks import MAX_DEPTH, MAX_NUMBER, BadValue, Range, unexpected
from opprof.model.frozen import EMPTY, FrozenDict
from opprof.model.record import Frame

Frames = Sequence[Frame] | None
Decoder = Callable[[Any, Frames], Any]

_PLAIN = frozenset({int, float, str, bool, FrozenDict})


def decode(kind: Any, value: Any, frames: Frames = None) -> Any:
    """Raises `BadValue`. Without `frames`, a `Frame` is read from an object and not from an index."""
    return _decoder(kind)(value, frames)


def encode(value: Any, index_of: Callable[[Frame], int] | None = None) -> Any:
    """What `decode` reads. Unknown figures are left out."""
    if type(value) is Frame and index_of is not None:
        return index_of(value)
    if hasattr(value, "extra"):
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        known = {
            name: item if type(item) in _PLAIN else encode(item, index_of)
            for name, item in fields.items()
            if item is not None and name != "extra"
        }
        return known | value.extra
    if type(value) is tuple and value and type(value[0]) not in _PLAIN and type(value[0]) is not tuple:
        return [encode(item, index_of) for item in value]
    return value


@cache
def _decoder(kind: Any) -> Decoder:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _decoder(arguments[0])
    if origin is Annotated:
        kind, *rules, last = arguments
        if isinstance(last, Range):
            return partial(_number, kind, last)
        inner = _decoder(Annotated[(kind, *rules)] if rules else kind)
        return lambda value, frames: last(inner(value, frames))
    if kind in (int, float):
        return partial(_number, kind, Range())
    if kind in (str, bool):
        return partial(_text_or_switch, kind)
    if kind is FrozenDict or origin is Mapping:
        return partial(_mapping, _decoder(arguments[1]) if arguments else _any_json)
    if origin is tuple and arguments[-1] is ...:
        return _whole_numbers if arguments[0] is int else partial(_list, _decoder(arguments[0]))
    if origin is tuple or "extra" not in kind.__annotations__:
        members = list(map(_decoder, arguments or kind.__annotations__.values()))
        return partial(_tuple, getattr(kind, "_make", tuple), members)
    fields = {name: _decoder(member) for name, member in kind.__annotations__.items() if name != "extra"}
    required = [name for name, it in inspect.signature(kind).parameters.items() if it.default is it.empty]
    decode_object = partial(_object, kind, fields, required)
    return partial(_frame, decode_object) if kind is Frame else decode_object


def _number(kind: type, bounds: Range, value: Any, _: Frames) -> Any:
    if type(value) is int and bounds.least <= value <= bounds.most:
        return value
    if type(value) is float and bounds.least <= value <= bounds.most:
        if kind is float:
            return value if value >= bounds.tiny else 0.0
        # Tools that hold every number as a double write 3 as 3.0.
        if value.is_integer():
            return int(value)
    noun = "whole number" if kind is int else "number"
    raise unexpected(value, f"a {noun} from {bounds.least} to {bounds.most:.0e}")


def _text_or_switch(kind: type, value: Any, _: Frames) -> Any:
    if type(value) is not kind:
        raise unexpected(value, "text" if kind is str else "true or false")
    return value


def _any_json(value: Any, _: Frames, depth: int = 0) -> Any:
    if type(value) is float and not math.isfinite(value):
        raise unexpected(value, "a finite number")
    if type(value) is not list and type(value) is not dict:
        return value
    if depth >= MAX_DEPTH:
        raise RecursionError
    return (_list if type(value) is list else _mapping)(partial(_any_json, depth=depth + 1), value, None)


def _frame(decode_object: Decoder, value: Any, frames: Frames) -> Any:
    if frames is None:
        return decode_object(value, None)
    if (index := decode(int, value)) >= len(frames):
        raise unexpected(value, f"an index into the file's {len(frames)} frames")
    return frames[index]


def _members(decoders: Iterable[Decoder], members: Iterable[tuple[Any, Any]], frames: Frames) -> list[Any]:
    """Each of `members` is an index or a key, and its value."""
    decoded = []
    for decoder, (key, member) in zip(decoders, members, strict=False):
        try:
            decoded.append(decoder(member, frames))
        except BadValue as error:
            raise error.inside(key) from None
    return decoded


def _list(decode_item: Decoder, value: Any, frames: Frames) -> Any:
    if not isinstance(value, list | tuple):
        raise unexpected(value, "a list")
    return tuple(_members(repeat(decode_item), enumerate(value), frames))


def _whole_numbers(value: Any, _: Frames) -> Any:
    # A timeline holds millions, so the usual case loops in C.
    if type(value) is list and set(map(type, value)) == {int} and 0 <= min(value) <= max(value) <= MAX_NUMBER:
        return tuple(value)
    return _list(_decoder(int), value, None)


def _tuple(make: Callable[[Any], Any], members: Sequence[Decoder], value: Any, frames: Frames) -> Any:
    if not isinstance(value, list | tuple) or len(value) != len(members):
        raise unexpected(value, "a pair" if len(members) == 2 else f"a list of {len(members)} values")
    return make(_members(members, enumerate(value), frames))


def _mapping(decode_item: Decoder, value: Any, frames: Frames) -> Any:
    if not isinstance(value, dict):
        raise unexpected(value, "an object")
    return FrozenDict(zip(value, _members(repeat(decode_item), value.items(), frames), strict=True)) or EMPTY


def _object(
    kind: type, fields: Mapping[str, Decoder], required: list[str], value: Any, frames: Frames
) -> Any:
    if not isinstance(value, dict):
        raise unexpected(value, "an object")
    known, unknown = {}, {}
    try:
        for key, member in value.items():
            if key not in fields:
                unknown[key] = _any_json(member, None)
            elif member is not None:
                known[key] = fields[key](member, frames)
        for key in required:
            if key not in known:
                raise BadValue("is missing")
    except BadValue as error:
        raise error.inside(key) from None
    return kind(**known, extra=FrozenDict(unknown) if unknown else EMPTY)
