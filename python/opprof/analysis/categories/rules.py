"""Reads the TOML files that say which names belong to which category."""

import difflib
import os
import re
import sys
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from opprof.errors import UsageError
from opprof.model.file.decoding import read_text

MAX_FILE_BYTES = 1 << 20
_BUILT_IN = os.path.join(os.path.dirname(__file__), "categories.toml")
_KEYS = ("category", "library", "names", "ops", "function", "pattern")
_EXAMPLE = 'Write each rule as [[rule]], category = "gemm" and pattern = "my_matmul", on three lines.'


@dataclass(frozen=True)
class Rule:
    """It matches if all the conditions that it has hold. docs/reference/categories.md describes them."""

    category: str
    origin: str
    libraries: frozenset[str]
    names: frozenset[str]
    ops: frozenset[str]
    function: tuple[re.Pattern[str], ...]
    pattern: tuple[re.Pattern[str], ...]


@cache
def built_in_rules() -> tuple[Rule, ...]:
    """Their patterns have no flags or references of their own, so each list can be one faster search."""
    rules = _rules_in(_BUILT_IN, "built-in rule")
    return tuple(
        replace(rule, function=_joined(rule.function), pattern=_joined(rule.pattern)) for rule in rules
    )


def _joined(patterns: tuple[re.Pattern[str], ...]) -> tuple[re.Pattern[str], ...]:
    return patterns and (re.compile("|".join(each.pattern for each in patterns), re.IGNORECASE),)


def read_rules(path: str) -> tuple[Rule, ...]:
    """A built-in category is the same in any letter case."""
    known = {rule.category for rule in built_in_rules()}
    return tuple(
        replace(rule, category=rule.category.lower()) if rule.category.lower() in known else rule
        for rule in _rules_in(path, f"{os.path.basename(path)}, rule")
    )


def _rules_in(path: str, origin: str) -> tuple[Rule, ...]:
    document = _parse(path)
    entries = document.pop("rule", None)
    if document:
        raise UsageError(f"{path}: {next(iter(document))!r} is not a rule. {_EXAMPLE}")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UsageError(f"{path}: it has no list of rules. {_EXAMPLE}")
    rules = []
    for number, entry in enumerate(entries, 1):
        try:
            rules.append(_rule(entry, f"{origin} {number}"))
        except ValueError as error:
            raise UsageError(f"{path}, rule {number}: {error}.") from None
    return tuple(rules)


def _parse(path: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    text = read_text(path, MAX_FILE_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = " Put a pattern that has backslashes in 'single quotes'." if "\\" in str(error) else ""
        raise UsageError(f"{path}: it is not valid TOML: {error}.{hint}") from None


def _rule(entry: dict[str, Any], origin: str) -> Rule:
    for key in entry.keys() - _KEYS:
        close = difflib.get_close_matches(key.lower(), _KEYS, 1)
        raise ValueError(f"{key!r} is not a key of a rule; use {close[0] if close else ', '.join(_KEYS)}")
    category = entry.get("category")
    if not isinstance(category, str) or not category.strip():
        raise ValueError('it needs a category, such as category = "gemm"')
    if len(entry) == 1:
        raise ValueError(f"it needs something to match: one of {', '.join(_KEYS[1:])}")
    return Rule(
        category.strip(),
        origin,
        frozenset(map(str.lower, _texts(entry, "library"))),
        frozenset(_texts(entry, "names")),
        frozenset(" ".join(_texts(entry, "ops")).lower().split()),
        _expressions(entry, "function"),
        _expressions(entry, "pattern"),
    )


def _texts(entry: dict[str, Any], key: str) -> list[str]:
    if key not in entry:
        return []
    texts = entry[key] if isinstance(entry[key], list) else [entry[key]]
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise ValueError(f"{key} must be a text in quotes or a list of them, and not empty")
    return texts


def _expressions(entry: dict[str, Any], key: str) -> tuple[re.Pattern[str], ...]:
    """Compiled one by one: joined, they would share their group numbers and flags."""
    try:
        return tuple(re.compile(text, re.IGNORECASE) for text in _texts(entry, key))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{key} is not a regular expression: {error}") from None
