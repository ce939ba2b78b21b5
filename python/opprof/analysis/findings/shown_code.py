"""The code that goes with an estimate: its first rewrite, which is the one that the estimate is for."""

import ast
import itertools
import re
from dataclasses import replace

from opprof.analysis.findings.code.changes import can_precede_loop, has_same_inputs_in
from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.operands import UNDER_AUTOCAST
from opprof.analysis.findings.search import Search
from opprof.analysis.fixes.pasting import Placement, Unusable
from opprof.model.finding import Finding
from opprof.model.rewrite import Rewrite

_ROUNDING = " The last bits may differ."
_KNOW_PANDAS = "callback", "growth"
_PRODUCT = re.compile(r" @ |einsum\(|tensordot\(|matmul\(")


def with_code(search: Search, finding: Finding) -> Finding:
    if not finding.rewrites or finding.code is not None:
        return finding
    # A trial says for itself how far the result moved.
    advice = finding.advice.replace(_ROUNDING, "")
    file = (finding.source or "").rpartition(":")[0]
    rewrites = [it for it in finding.rewrites if _suits_operands(search, finding.kind, file, it)]
    finding = replace(finding, rewrites=tuple(replace(it, advice=it.advice or advice) for it in rewrites))
    if not rewrites:
        return finding
    rewrite, module = finding.rewrites[0], search.statements.whole_file(file)
    if module is None:
        # Only the line itself is known, so there is nothing to paste it into.
        return replace(finding, code="\n".join(filter(None, (rewrite.once, rewrite.code))))
    try:
        placement = Placement(rewrite, module.text, module.tree)
    except Unusable:
        return finding
    code, edits = placement.paste(_loops_to_leave(module, placement))
    new = [name for name in re.findall(r"import (scipy\.\w+)", placement.imports) if not module.loads(name)]
    cost = "".join(
        f" The saving leaves out the time to import {name}, which may be half a second." for name in new[:1]
    )
    return replace(finding, advice=finding.advice + cost, code=code, edits=edits)


def _suits_operands(search: Search, kind: str, file: str, rewrite: Rewrite) -> bool:
    """The rules' code is for plain arrays and tensors."""
    statements = search.statements.on_lines(file, range(rewrite.first_line, rewrite.last_line + 1))
    expected = ["pandas"] * (kind in _KNOW_PANDAS)
    # Autocast would give a product half the precision of the ops that it stands for.
    is_narrowed = bool(_PRODUCT.search(rewrite.code))
    return not any(
        it.has_foreign_operands(*expected) or (is_narrowed and it.ran.counts(UNDER_AUTOCAST))
        for it in statements
    )


def _loops_to_leave(module: Module, placement: Placement) -> list[ast.For | ast.While]:
    """A rule has looked only at the loop that repeats its op, which may be a comprehension."""
    once, place = ast.parse(placement.once), placement.outer[-1]

    def can_leave(loop: ast.For | ast.While) -> bool:
        return has_same_inputs_in(module, loop, once) and can_precede_loop(module, loop, place)

    loops = placement.loops_to_leave()
    return loops if placement.rewrite.after else list(itertools.takewhile(can_leave, loops))
