"""Checks a long list of objects a column at a time, several times faster than one by one.

This is only a shortcut. It gives what `checks.object_of` gives, and leaves to that whatever is wrong,
so that an error names its place.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, TypeVar

from opprof.model.file import checks
from opprof.model.file.checks import BadValue, Check, ListOf
from opprof.model.frozen import EMPTY
from opprof.model.record import Frame, Record

Row = TypeVar("Row", Frame, Record)

# Few enough objects to stay in the cache from one column to the next.
_BATCH = 128
_MANY_OBJECTS = 100_000


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For building many objects that hold no cycles: collecting would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # Freezing and thawing makes them old at once, which spares two passes over them all.
            if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def rows_of(kind: type[Row], fields: Mapping[str, Check], *required: str) -> Callable[[Any], tuple[Row, ...]]:
    one_by_one = ListOf(checks.object_of(kind, fields, *required))

    def by_columns(objects: list[Any]) -> Iterator[Row]:
        if _types(objects) != {dict} or not (present := set().union(*objects)) <= fields.keys():
            raise BadValue("needs a closer look")
        if not present.issuperset(required):
            raise BadValue("lacks a key")
        columns = [
            _field(objects, name, fields[name], name in required, kind._field_defaults.get(name))
            if name in present
            else [kind._field_defaults[name]] * len(objects)
            for name in kind._fields
        ]
        return map(partial(tuple.__new__, kind), zip(*columns, strict=True))

    def check_rows(value: Any) -> tuple[Row, ...]:
        if type(value) is list:
            batches = (value[start : start + _BATCH] for start in range(0, len(value), _BATCH))
            with contextlib.suppress(BadValue):
                return tuple(chain.from_iterable(map(by_columns, batches)))
        return one_by_one(value)

    return check_rows


def whole_numbers(value: Any) -> tuple[int, ...]:
    if type(value) is list and _are_whole(value, _types(value)):
        return tuple(value)
    return ListOf(checks.whole)(value)


def _field(objects: list[Any], name: str, check: Check, required: bool, default: Any) -> list[Any]:
    values = list(map(dict.get, objects, repeat(name)))
    types = _types(values)
    if type(None) not in types:
        return _column(check, values, types)
    if required:
        raise BadValue("is missing")
    checked = iter(_column(check, [value for value in values if value is not None], types - {type(None)}))
    return [default if value is None else next(checked) for value in values]


def _column(check: Check, values: list[Any], types: set[type]) -> list[Any]:
    if (check is checks.text and types == {str}) or (check is checks.boolean and types == {bool}):
        return values
    if check in (checks.number, checks.whole) and _are_whole(values, types):
        return values
    if check in (checks.open_object, checks.counters) and types == {dict}:
        return [check(value) if value else EMPTY for value in values]
    if check is checks.bucket and types == {list} and set(map(len, values)) == {2}:
        numbers = list(chain.from_iterable(values))
        if _are_whole(numbers, _types(numbers)):
            return list(map(tuple, values))
    if isinstance(check, ListOf) and types == {list}:
        items = list(chain.from_iterable(values))
        checked = iter(_column(check.check_item, items, _types(items)))
        return list(map(tuple, map(islice, repeat(checked), map(len, values))))
    return list(map(check, values))


def _are_whole(values: list[Any], types: set[type]) -> bool:
    return types == {int} and min(values) >= 0 and max(values) <= checks.MAX_NUMBER


def _types(values: list[Any]) -> set[type]:
    return set(map(type, values))
