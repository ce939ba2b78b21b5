"""What can be said about a compiled callable beyond what the general rules find."""

from typing import NamedTuple

from opprof import _native

Kind = _native.CompiledKind


class Recipe(NamedTuple):
    """csrc/adapters/compiled/callable.h describes the fields."""

    kind: Kind = Kind.BY_OPERANDS
    name: str = ""
    spec: _native.OpSpec | None = None
    backward_spec: _native.OpSpec | None = None
    runtime: object = None


# By "function" or "Class.method".
Recipes = dict[str, Recipe]
