"""The code that goes with an estimate: its first rewrite, which is the one that the estimate is for."""

from dataclasses import replace

from opprof.analysis.findings.search import Search
from opprof.analysis.fixes.pasting import Placement, Unusable
from opprof.model.finding import Finding


def with_code(search: Search, finding: Finding) -> Finding:
    if not finding.rewrites or finding.code is not None:
        return finding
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
    return replace(finding, code=code, edits=edits)
