"""An immutable mapping, for the parts of a profile whose keys are open."""

from typing import Any, NoReturn


class FrozenDict(dict[str, Any]):
    """A dict that cannot change. Unlike a mapping proxy, it hashes, pickles and dumps as JSON."""

    __slots__ = ()

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a profile cannot be changed; copy this mapping with dict() first")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type["FrozenDict"], tuple[dict[str, Any]]]:
        return FrozenDict, (dict(self),)


EMPTY = FrozenDict()
