"""Rewrites that hand an op converted operands: converted before the loop where they do not change in it."""

import ast
from collections.abc import Callable

from opprof.analysis.findings.code.calls import Call, is_plain
from opprof.analysis.findings.code.draft import Draft
from opprof.analysis.findings.code.effects import is_for_effect
from opprof.analysis.findings.operands import Array
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.analysis.findings.statements import Statement
from opprof.model.rewrite import Changes, Rewrite

# An operand's template, in terms of `X`; None to leave it.
Conversion = Callable[[Array], str | None]


def with_operands_converted(
    search: Search,
    site: Site,
    suffix: str,
    conversion: Conversion,
    changes: Changes = "rounding",
    *,
    only_once: bool = False,
) -> list[Rewrite]:
    """For the site's op, if the statement has just one call of it."""
    statement = search.statement_of(site)
    call = (
        statement.only_call(*(("square", "power") if site.op == "square" else (site.op,)))
        if statement
        else None
    )
    if statement is None or call is None or is_for_effect(statement.module, call):
        return []
    draft = statement.draft(site)
    converted = convert_operands(statement, draft, call, site, suffix, conversion, only_once=only_once)
    for operand, new in converted.items():
        draft.replace(operand, "X", X=new)
    return draft.done(changes=changes)


def convert_operands(
    statement: Statement,
    draft: Draft,
    call: Call,
    site: Site,
    suffix: str,
    conversion: Conversion,
    *,
    only_once: bool = False,
) -> dict[ast.expr, ast.expr]:
    """What each argument becomes. With `only_once`, those that the loop changes are left."""
    by_text: dict[str, ast.expr] = {}
    converted = {}
    for operand, value in statement.operands_of(call, site):
        if not isinstance(value, Array) or (template := conversion(value)) is None:
            continue
        text, is_fixed = ast.unparse(operand), is_plain(operand) and statement.is_fixed(operand)
        if text not in by_text and is_fixed:
            by_text[text] = draft.once(suffix, template, X=operand)
        elif text not in by_text and not only_once:
            by_text[text] = draft.expression(template, X=operand)
        if text in by_text:
            converted[operand] = by_text[text]
    return converted
