"""The limits on a file's values, and the error for one that breaks them."""

import json
from dataclasses import dataclass

MAX_NUMBER = 10**30
MAX_DEPTH = 64
# Anything smaller is rounding noise, and dividing by it could overflow.
TINY = 1e-9


@dataclass(frozen=True)
class Range:
    """Other bounds for a number, as in `Annotated[int, Range(least=-1)]`."""

    least: int = 0
    most: int = MAX_NUMBER
    tiny: float = TINY  # Anything smaller is read as 0.


class BadValue(Exception):
    """Gathers the value's path, such as `records[3].calls`, on its way up."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def inside(self, *steps: str | int) -> "BadValue":
        shown = (
            f"[{step}]" if isinstance(step, int) else f".{json.dumps(step[:40])[1:-1]}" for step in steps
        )
        self.path = "".join(shown) + self.path
        return self

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')} {self.problem}"


def unexpected(value: object, wanted: str) -> BadValue:
    if isinstance(value, list | tuple | dict):
        return BadValue(f"is {'an object' if isinstance(value, dict) else 'a list'}, not {wanted}")
    shown = json.dumps(value)
    return BadValue(f"is {shown if len(shown) <= 40 else shown[:37] + '...'}, not {wanted}")
