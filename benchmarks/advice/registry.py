"""Lists the programs here. A slow one has a twin, `NAME_fixed`, and its slow lines end in `# here`."""

import importlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[[], object])


class Program(NamedTuple):
    module: str
    name: str
    kinds: tuple[str, ...]  # Of the findings that name its cause; none for a sound program.


def slow(*kinds: str) -> Callable[[Function], Function]:
    def mark(function: Function) -> Function:
        vars(function)["kinds"] = kinds
        return function

    return mark


sound = slow()


def programs_in(module: str) -> list[Program]:
    functions = vars(importlib.import_module(f"advice.{module}"))
    return [Program(module, name, it.kinds) for name, it in functions.items() if hasattr(it, "kinds")]
