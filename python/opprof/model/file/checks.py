"""Checks on JSON values. Each returns the value in its immutable form, or raises `BadValue`.

Whatever passes them can be summed, divided and printed without a further check.
"""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from opprof.model.frozen import EMPTY, FrozenDict

MAX_NUMBER = 10**30
MAX_DEPTH = 64
# Anything smaller is rounding noise, and dividing by it could overflow.
TINY = 1e-9

T = TypeVar("T")
Check = Callable[[Any], Any]


class BadValue(Exception):
    """Gathers the value's place, such as `records[3].calls`, on its way up."""

    def __init__(self, problem: str, place: str = "") -> None:
        self.problem = problem
        self.place = place

    def inside(self, step: str | int) -> "BadValue":
        self.place = (
            f"[{step}]" if isinstance(step, int) else f".{json.dumps(step[:40])[1:-1]}"
        ) + self.place
        return self

    def __str__(self) -> str:
        return f"{self.place.removeprefix('.')} {self.problem}"


def unexpected(value: object, wanted: str) -> BadValue:
    if isinstance(value, list | dict):
        shown = "a list" if isinstance(value, list) else "an object"
    else:
        shown = json.dumps(value)
    return BadValue(f"is {shown if len(shown) <= 40 else shown[:37] + '...'}, not {wanted}")


def text(value: Any) -> str:
    if type(value) is str:
        return value
    raise unexpected(value, "text")


def boolean(value: Any) -> bool:
    if type(value) is bool:
        return value
    raise unexpected(value, "true or false")


def number(value: Any, limit: int = MAX_NUMBER) -> float:
    if type(value) is int and 0 <= value <= limit:
        return value
    if type(value) is float and 0 <= value <= limit:
        return value if value >= TINY else 0.0
    raise unexpected(value, f"a number from 0 to {limit:.0e}")


def squares(value: Any) -> float:
    return number(value, MAX_NUMBER**2)


def whole(value: Any) -> int:
    if type(value) is int and 0 <= value <= MAX_NUMBER:
        return value
    # Tools that hold every number as a double write 3 as 3.0.
    if type(value) is float and 0 <= value <= MAX_NUMBER and value.is_integer():
        return int(value)
    raise unexpected(value, f"a whole number from 0 to {MAX_NUMBER:.0e}")


class ListOf(Generic[T]):
    def __init__(self, check_item: Callable[[Any], T]) -> None:
        self.check_item = check_item

    def __call__(self, value: Any) -> tuple[T, ...]:
        if type(value) is not list:
            raise unexpected(value, "a list")
        items: list[T] = []
        try:
            for item in value:
                items.append(self.check_item(item))
        except BadValue as error:
            raise error.inside(len(items)) from None
        return tuple(items)


def bucket(value: Any) -> tuple[int, int]:
    if type(value) is not list or len(value) != 2:
        raise unexpected(value, "a pair of a time and a count")
    return whole(value[0]), whole(value[1])


def _mapping(value: Any, check: Check) -> FrozenDict:
    if type(value) is not dict:
        raise unexpected(value, "an object")
    if not value:
        return EMPTY
    items = {}
    for key, item in value.items():
        try:
            items[key] = check(item)
        except BadValue as error:
            raise error.inside(key) from None
    return FrozenDict(items)


def counters(value: Any) -> FrozenDict:
    return _mapping(value, number)


def open_object(value: Any) -> FrozenDict:
    return _mapping(value, anything)


def anything(value: Any, depth: int = 0) -> Any:
    """Any JSON that can be written back."""
    if type(value) is float and not math.isfinite(value):
        raise unexpected(value, "a finite number")
    if type(value) is not list and type(value) is not dict:
        return value
    if depth >= MAX_DEPTH:
        raise RecursionError
    if type(value) is list:
        return tuple([anything(item, depth + 1) for item in value])
    return _mapping(value, lambda item: anything(item, depth + 1))


def object_of(make: Callable[..., T], checks: Mapping[str, Check], *required: str) -> Callable[[Any], T]:
    """Checks an object key by key. A null is a missing key, and unknown keys go to `extra`."""

    def check_object(value: Any) -> T:
        if type(value) is not dict:
            raise unexpected(value, "an object")
        known, unknown = {}, {}
        try:
            for key, item in value.items():
                if key not in checks:
                    unknown[key] = anything(item)
                elif item is not None:
                    known[key] = checks[key](item)
        except BadValue as error:
            raise error.inside(key) from None
        for key in required:
            if key not in known:
                raise BadValue("is missing").inside(key)
        return make(**known, extra=FrozenDict(unknown) if unknown else EMPTY)

    return check_object
