"""Gives each record a category: the user's rules first, then what was recorded, then the built-in rules."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from opprof.analysis.categories.rules import Rule, built_in_rules
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.imported import LAUNCHED_BY
from opprof.model.kernel_names import function_of
from opprof.model.record import Record

OTHER = "other"
# What a compiled call without a cost model is recorded as. A rule may know its kind of work by its name.
COMPILED = "compiled"
# The key under which such a record remembers that, once a rule has given it another category.
WAS_COMPILED_KEY = "unmodelled"
# The key under which a record remembers which of the user's rules gave its category.
_RULE_KEY = "category_rule"
# The built-in rules may replace these.
_OPEN = (None, OTHER, COMPILED)
# An op of these kinds says nothing of a kernel that it launches.
_NO_KERNELS_WORK = (OTHER, "view", "creation", "autograd")

_OP = re.compile(
    r"(?:aten::|prims::)?_*(?:native_|cudnn_|miopen_|mkldnn_|foreach_|special_)?"
    r"(\w{1,64}?)(?:_backward\w*|_back|_forward)?_*(?:[.+][\w.+]*)?"
)


class Assignment(NamedTuple):
    category: str
    reason: str


_UNMATCHED = Assignment(OTHER, "no rule matches")


def category_of(record: Record) -> str:
    return assignment_of(record).category


def assignment_of(record: Record) -> Assignment:
    if record.category is not None and _RULE_KEY in record.extra:
        return Assignment(record.category, str(record.extra[_RULE_KEY]))
    if record.category not in _OPEN:
        return Assignment(str(record.category), "as recorded")
    assignment = _built_in_assignment(record.name, record.library, record.category == COMPILED)
    op = record.labels.get(LAUNCHED_BY)
    if assignment is _UNMATCHED and isinstance(op, str):
        by_op = _built_in_assignment(op, None)
        if by_op.category not in _NO_KERNELS_WORK:
            return Assignment(by_op.category, f"its op is {op[:60]}; {by_op.reason}")
    return assignment


def category_of_name(name: str, rules: Sequence[Rule] = (), library: str | None = None) -> str:
    return (_first_match(name, library, rules) or _built_in_assignment(name, library)).category


def categorised(contents: Contents) -> Contents:
    """With a category in every record."""
    if all(record.category not in _OPEN for record in contents.records):
        return contents
    records = [r if (c := category_of(r)) == r.category else _with_category(r, c) for r in contents.records]
    return replace(contents, records=tuple(records))


def with_rules(contents: Contents, rules: Sequence[Rule]) -> Contents:
    """Writes the category into each record that one of the user's rules matches, so that a save keeps it."""
    matches = {op: _first_match(*op, rules) for op in {(r.name, r.library) for r in contents.records}}
    records = [
        _with_category(record, found.category, **{_RULE_KEY: found.reason})
        if (found := matches[record.name, record.library])
        else record
        for record in contents.records
    ]
    return replace(contents, records=tuple(records))


def _with_category(record: Record, category: str, **extra: object) -> Record:
    if record.category == COMPILED:
        extra[WAS_COMPILED_KEY] = True
    return record._replace(
        category=category, extra=FrozenDict(record.extra, **extra) if extra else record.extra
    )


@lru_cache(maxsize=1 << 16)
def _built_in_assignment(name: str, library: str | None, is_compiled: bool = False) -> Assignment:
    if is_compiled:
        # The words in GPU kernels' names mean other things in a library's own functions.
        rules = [rule for rule in built_in_rules() if rule.libraries]
        return _first_match(name, library, rules) or Assignment(COMPILED, "as recorded")
    return _first_match(name, library, built_in_rules()) or _UNMATCHED


def _first_match(name: str, library: str | None, rules: Sequence[Rule]) -> Assignment | None:
    function = function_of(name)
    op = match[1].lower() if (match := _OP.fullmatch(name)) else None
    owner = library and library.lower()
    for rule in rules:
        if (rule.libraries and owner not in rule.libraries) or (rule.ops and op not in rule.ops):
            continue
        if rule.names and name not in rule.names:
            continue
        in_function = in_name = None
        if rule.function and not (in_function := _search(rule.function, function)):
            continue
        if rule.pattern and not (in_name := _search(rule.pattern, name)):
            continue
        evidence = (
            rule.libraries and f"the library is {library}",
            rule.names and "the name is listed",
            rule.ops and f'the op is "{op}"',
            in_function and f'the function has "{in_function[0][:40]}"',
            in_name and f'the name has "{in_name[0][:40]}"',
        )
        return Assignment(rule.category, f"{rule.origin}: {' and '.join(map(str, filter(None, evidence)))}")
    return None


def _search(patterns: Sequence[re.Pattern[str]], text: str) -> re.Match[str] | None:
    for pattern in patterns:
        if match := pattern.search(text):
            return match
    return None
