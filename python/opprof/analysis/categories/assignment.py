"""Gives each record a category: the user's rules first, then what was recorded, then the built-in rules."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from opprof.analysis.categories.rules import Rule, built_in_rules
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.kernel_names import function_of
from opprof.model.record import Record

OTHER = "other"
# The key under which a record remembers which of the user's rules gave its category.
_RULE_KEY = "category_rule"

_OP = re.compile(
    r"(?:aten::|prims::)?_*(?:native_|cudnn_|miopen_|mkldnn_|foreach_|special_)?"
    r"(\w{1,64}?)(?:_backward\w*|_back|_forward)?_*(?:[.+][\w.+]*)?"
)


class Verdict(NamedTuple):
    category: str
    reason: str


_UNMATCHED = Verdict(OTHER, "no rule matches")


def category_of(record: Record) -> str:
    return verdict_on(record).category


def verdict_on(record: Record) -> Verdict:
    if record.category is not None and _RULE_KEY in record.extra:
        return Verdict(record.category, str(record.extra[_RULE_KEY]))
    if record.category not in (None, OTHER):
        return Verdict(str(record.category), "as recorded")
    return _built_in_verdict(record.name)


def category_of_name(name: str, rules: Sequence[Rule] = ()) -> str:
    return (_first_match(name, rules) or _built_in_verdict(name)).category


def categorised(contents: Contents) -> Contents:
    """With a category in every record."""
    if all(record.category not in (None, OTHER) for record in contents.records):
        return contents
    records = [
        record
        if record.category not in (None, OTHER) or (category := category_of(record)) == record.category
        else record._replace(category=category)
        for record in contents.records
    ]
    return replace(contents, records=tuple(records))


def with_rules(contents: Contents, rules: Sequence[Rule]) -> Contents:
    """Writes the category into each record that one of the user's rules matches, so that a save keeps it."""
    verdicts = {name: _first_match(name, rules) for name in {record.name for record in contents.records}}
    records = [
        record._replace(category=found.category, extra=FrozenDict(record.extra, **{_RULE_KEY: found.reason}))
        if (found := verdicts[record.name])
        else record
        for record in contents.records
    ]
    return replace(contents, records=tuple(records))


@lru_cache(maxsize=1 << 16)
def _built_in_verdict(name: str) -> Verdict:
    return _first_match(name, built_in_rules()) or _UNMATCHED


def _first_match(name: str, rules: Sequence[Rule]) -> Verdict | None:
    function = function_of(name)
    op = match[1].lower() if (match := _OP.fullmatch(name)) else None
    for rule in rules:
        if (rule.names and name not in rule.names) or (rule.ops is not None and op not in rule.ops):
            continue
        in_function = in_name = None
        if rule.function and not (in_function := rule.function.search(function)):
            continue
        if rule.pattern and not (in_name := rule.pattern.search(name)):
            continue
        evidence = (
            rule.names and "the name is listed",
            rule.ops and f'the op is "{op}"',
            in_function and f'the function has "{in_function[0][:40]}"',
            in_name and f'the name has "{in_name[0][:40]}"',
        )
        return Verdict(rule.category, f"{rule.place}: {' and '.join(str(part) for part in evidence if part)}")
    return None
