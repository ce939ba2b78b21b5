"""The code that goes with an estimate: its first rewrite, which is the one that the estimate is for."""

import re
from dataclasses import replace

from opprof.analysis.findings.search import Search
from opprof.analysis.fixes.pasting import Placement, Unusable
from opprof.model.finding import Finding

_ROUNDING = " The last bits may differ."


def with_code(search: Search, finding: Finding) -> Finding:
    if not finding.rewrites or finding.code is not None:
        return finding
    # A trial says for itself how far the result moved.
    advice = finding.advice.replace(_ROUNDING, "")
    finding = replace(
        finding, rewrites=tuple(replace(it, advice=it.advice or advice) for it in finding.rewrites)
    )
    rewrite = finding.rewrites[0]
    module = search.statements.whole_file((finding.source or "").rpartition(":")[0])
    if module is None:
        # Only the line itself is known, so there is nothing to paste it into.
        return replace(finding, code="\n".join(filter(None, (rewrite.once, rewrite.code))))
    try:
        placement = Placement(rewrite, module.text, module.tree)
    except Unusable:
        return finding
    code, edits = placement.paste(placement.loops_to_leave())
    new = [name for name in re.findall(r"import (scipy\.\w+)", placement.imports) if not module.loads(name)]
    cost = "".join(
        f" The saving leaves out the time to import {name}, which may be half a second." for name in new[:1]
    )
    return replace(finding, advice=finding.advice + cost, code=code, edits=edits)
