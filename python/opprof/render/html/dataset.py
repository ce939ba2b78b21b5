"""Records as the page holds them: a list of values for each field that one of its formulas reads."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from opprof.render.html.formulas import Column, Field, Formula
from opprof.render.html.packing import json_text, with_printable_texts


class Dimension(NamedTuple):
    """A way to tell records apart. The page can filter, select and group by each."""

    key: str
    name_of: Field
    is_tree: bool = False  # Its names are paths, and one stands for all that lie under it too.
    other_names: Sequence[str] = ()  # Those of groups with no record, such as a line that only waits.


class Dataset:
    """`number` is its place among the page's datasets."""

    def __init__(self, number: int, records: Sequence[Any], dimensions: Iterable[Dimension]) -> None:
        self.number = number
        self.records = records
        self.dimensions = {dimension.key: dimension for dimension in dimensions}
        self._fields: dict[Field, int] = {}
        self._values: dict[tuple[object, ...], int] = {}  # Many fields turn out to be equal.
        self._columns: dict[Column, int] = {}

    def formula(self, part: Formula | Field | object) -> object:
        """Each field is read now, and replaced by its number."""
        if isinstance(part, tuple):
            return list(map(self.formula, part))
        return ["field", self._field(part)] if callable(part) else part

    def columns(self, columns: Iterable[Column]) -> list[int]:
        return [self._columns.setdefault(column, len(self._columns)) for column in columns]

    def names(self, key: str) -> set[object]:
        number = self._field(self.dimensions[key].name_of)
        return set(list(self._values)[number])

    def to_data(self) -> dict[str, Any]:
        """Comes last, when every formula is known."""
        columns = [
            {
                "title": column.title,
                "isText": column.is_text,
                "isOfOwn": column.is_of_own,
                "meaning": column.meaning,
                **{part: self.formula(getattr(column, part)) for part in ("value", "text", "signs", "adds")},
            }
            for column in self._columns
        ]
        dimensions = [
            {
                "key": dimension.key,
                "field": self._field(dimension.name_of),
                "isTree": dimension.is_tree,
                "otherNames": dimension.other_names,
            }
            for dimension in self.dimensions.values()
        ]
        # As texts, so that the page parses a field only when a view first needs it.
        fields = [json_text(_encoded(values)) for values in self._values]
        return {"count": len(self.records), "fields": fields, "dimensions": dimensions, "columns": columns}

    def _field(self, field: Field) -> int:
        if field not in self._fields:
            values = tuple(map(field, self.records))
            self._fields[field] = self._values.setdefault(values, len(self._values))
        return self._fields[field]


def _encoded(values: tuple[object, ...]) -> object:
    """Texts, and values that often repeat, are listed once and given by number."""
    distinct = dict.fromkeys(values)
    if 4 * len(distinct) > len(values) and not any(type(value) is str for value in distinct):
        return values
    codes = {value: code for code, value in enumerate(distinct)}
    return {
        "values": with_printable_texts(list(distinct)),
        "codes": list(map(codes.__getitem__, values)) if len(codes) > 1 else None,
    }
