"""Code for a model's findings. It changes another statement than the slow one, such as a constructor's."""

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace

from opprof.analysis.findings.code.draft import Draft
from opprof.analysis.findings.code.module import Module, own_parts
from opprof.analysis.findings.search import Search
from opprof.analysis.fixes import syntax
from opprof.analysis.fixes.pasting import Placement
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

# It is given the finding's file and line.
Rewriter = Callable[[Module, int], Sequence[Rewrite]]


def with_rewrite(search: Search, finding: Finding, rewriter: Rewriter) -> Finding:
    """It stays without code if its file is not known, or does not show what to change."""
    file, _, line = (finding.source or "").rpartition(":")
    module = search.statements.whole_file(file) if line.isdigit() else None
    if module is None or not (rewrites := rewriter(module, int(line))):
        return finding
    code, edits = Placement(rewrites[0], module.text, module.tree).paste_naming_lines()
    return replace(finding, code=code, edits=edits)


def calls_in(module: Module, is_wanted: Callable[[str], object]) -> list[ast.Call]:
    """By the function's full name if it is imported, or else as it is written."""
    return [
        node
        for node in ast.walk(module.tree)
        if isinstance(node, ast.Call) and is_wanted(module.path_of(node.func) or ast.unparse(node.func))
    ]


def maker_of_what_is_used(module: Module, makers: Sequence[ast.Call], line: int) -> ast.Call | None:
    """The one whose result goes to a variable that the line uses, or else the only one."""
    statement = module.statement_at(line)
    used = list(syntax.paths_in(own_parts(statement))) if statement else []
    named = [
        maker
        for maker in makers
        if any(syntax.is_within(path, name) for name in variables_given(module, maker) for path in used)
    ]
    return found[0] if len(found := named or makers) == 1 else None


def with_keyword(module: Module, call: ast.Call, name: str, value: bool, *dropped: str) -> list[Rewrite]:
    """No rewrite if it has that keyword already, or `**options` may hold it."""
    has_it = f"{name}={value}" in map(ast.unparse, call.keywords)
    if has_it or any(keyword.arg is None for keyword in call.keywords) or not is_rewritable(module, call):
        return []
    keywords = [keyword for keyword in call.keywords if keyword.arg not in (name, *dropped)]
    changed = ast.Call(call.func, call.args, [*keywords, ast.keyword(name, ast.Constant(value))])
    return Draft(module, call).replace(call, "X", X=changed).done()


def is_rewritable(module: Module, call: ast.Call) -> bool:
    """A decorator stands above its statement's first line."""
    return module.statement_of(call).lineno <= call.lineno


def variables_given(module: Module, call: ast.Call) -> set[str]:
    statement = module.statement_of(call)
    targets = getattr(statement, "targets", [getattr(statement, "target", statement)])
    return set(filter(None, map(syntax.path_of, targets)))
