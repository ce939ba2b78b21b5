"""Folds numbered layers, so that `layers.0/mlp` and `layers.1/mlp` are one block, `layers.*/mlp`."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from opprof.model.model_run import MODULE
from opprof.model.record import Record

Path = tuple[str, ...]

_NUMBER = re.compile(r"(?<![^.])[0-9]+(?![^.])")


def with_outer(path: Path) -> list[Path]:
    """The scope and those around it, outermost first."""
    return [path[:depth] for depth in range(1, len(path) + 1)]


def block_folder(records: Iterable[Record]) -> Callable[[Path], Path]:
    """The numbered layers of a `Sequential` stay apart if they hold no others and differ in class."""
    classes = {record.scope: record.labels.get(MODULE) for record in records if record.scope}
    holders = {scope[:depth] for scope in classes for depth in range(1, len(scope))}
    siblings: dict[Path, set[object]] = {}
    for scope, layer_class in classes.items():
        if scope[-1].isdigit() and scope not in holders:
            siblings.setdefault(scope[:-1], set()).add(layer_class)

    @cache
    def folded(scope: Path) -> Path:
        if not scope:
            return ()
        outer, name = scope[:-1], scope[-1]
        stays_apart = name.isdigit() and scope not in holders and len(siblings.get(outer, ())) > 1
        return (*folded(outer), name if stays_apart else _NUMBER.sub("*", name))

    # Outermost first, so that a deep scope does not recurse deeply.
    for scope in sorted(holders, key=len):
        folded(scope)
    return folded
