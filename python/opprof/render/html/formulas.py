"""Formulas, which the page works out over the records of a row. assets/formulas.js is their interpreter.

A formula is a constant, or a tuple of an operator and its operands. An operand can also be a field: a
function that gives one record's value. `None` means unknown, and makes unknown whatever is computed from it.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from opprof.model.record import Record

Field: TypeAlias = Callable[[Any], object]
RecordField: TypeAlias = Callable[[Record], object]
Formula: TypeAlias = tuple[object, ...] | str | float | None


class Column(NamedTuple):
    """A column is shown if one of the rows on screen has a `value` and meets `adds`."""

    title: str
    value: Formula  # What it is sorted by.
    text: Formula
    signs: Formula = ""  # Marks that the legend explains. They go before a figure, and after a text.
    is_text: bool = False
    meaning: str = ""
    adds: Formula = 1
    is_of_own: bool = False  # Only in a tree, and over the row's records that are in none of its children.


def figure(title: str, value: Formula, unit: Callable[[Any], str], **more: Any) -> Column:
    return Column(title, value, worded(unit, value), **more)


def words(title: str, text: Formula, **more: Any) -> Column:
    return Column(title, text, text, is_text=True, **more)


def worded(unit: Callable[[Any], str], value: Formula) -> Formula:
    """`unit` is a function of `model.units`. assets/units.js has each under the same name."""
    return "unit", unit.__name__, value


def total(field: Field) -> Formula:
    """Of the records that know it."""
    return "sum", field


def least(field: Field) -> Formula:
    return "least", field


def most(field: Field) -> Formula:
    return "most", field


def first(field: Field) -> Formula:
    return "first", field


def some(field: Field) -> Formula:
    return "some", field


def among(field: Field, formula: Formula) -> Formula:
    """Over only the records for which `field` is true."""
    return "among", field, formula


def in_best(field: Field, score: Formula, formula: Formula) -> Formula:
    """Splits the records by `field`, and works `formula` out over the part with the highest score."""
    return "inBest", field, score, formula


def costliest(field: Field, cost: Formula) -> Formula:
    return in_best(field, cost, first(field))


def listing(field: Field, cost: Formula, most_named: int) -> Formula:
    """The field's values, costliest first, as in "a, b and 3 more"."""
    return "listing", field, cost, most_named


def varies(field: Field) -> Formula:
    return "varies", field


def over_filtered(formula: Formula) -> Formula:
    """Over all the records that pass the filter, whichever row they are in."""
    return "overFiltered", formula


def over_all(formula: Formula) -> Formula:
    return "overAll", formula


def when(condition: Formula, then: Formula, otherwise: Formula = None) -> Formula:
    """An unknown condition is false."""
    return "when", condition, then, otherwise


def unless(condition: Formula, then: Formula) -> Formula:
    return when(condition, None, then)


def known_or(value: Formula, fallback: Formula) -> Formula:
    return "knownOr", value, fallback


def sign(text: str, condition: Formula) -> Formula:
    return when(condition, text, "")


def plus(*terms: Formula) -> Formula:
    """It also joins texts."""
    return reduce(lambda sum_so_far, term: ("plus", sum_so_far, term), terms)


def minus(first: Formula, second: Formula) -> Formula:
    return "minus", first, second


def times(first: Formula, second: Formula) -> Formula:
    return "times", first, second


def over(amount: Formula, whole: Formula) -> Formula:
    """Unknown if `whole` is 0."""
    return "over", amount, whole


def root(square: Formula) -> Formula:
    return "root", square


def smaller(first: Formula, second: Formula) -> Formula:
    return "smaller", first, second


def larger(first: Formula, second: Formula) -> Formula:
    return "larger", first, second


def above(first: Formula, second: Formula) -> Formula:
    return "above", first, second


def at_least(first: Formula, second: Formula) -> Formula:
    return "atLeast", first, second


def differ(first: Formula, second: Formula) -> Formula:
    return "differ", first, second


def rounded(value: Formula, digits: int) -> Formula:
    """As text."""
    return "rounded", value, digits


def merged_histogram(field: Field) -> Formula:
    return "histogram", field


def quantile(histogram: Formula, fraction: float) -> Formula:
    return "quantile", histogram, fraction


def counter(name: str) -> RecordField:
    return lambda record: record.counters.get(name)
