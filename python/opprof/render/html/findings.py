"""Findings, each tied to its line and op."""

from collections.abc import Sequence
from typing import Any

from opprof.analysis.table.caveats import steady_ns
from opprof.model import units
from opprof.model.finding import Finding
from opprof.render.html.dimensions import OpNames


def findings_data(findings: Sequence[Finding], names: OpNames) -> dict[str, Any]:
    return {"findings": [_finding(finding, names) for finding in findings]}


def _finding(finding: Finding, names: OpNames) -> dict[str, Any]:
    line = finding.source and names.files.cell(finding.source)
    texts = {
        "kind": finding.kind,
        "saving": units.duration(finding.saving_ns),
        "basis": "measured" if finding.measured else "estimated",
        "place": line or names.short(finding.op),
        "inside": finding.library_source and f"in {finding.library_source}",
        "evidence": finding.evidence,
        "advice": finding.advice,
        "untried": finding.untried,
        "steady": _steady_sentence(finding, names),
    }
    links = {"line": line, "op": names.short(finding.op)}
    return {
        **{name: text for name, text in texts.items() if text},
        "code": (finding.code or "").expandtabs(4).splitlines(),
        "links": [[key, name] for key, name in links.items() if name],
    }


def _steady_sentence(finding: Finding, names: OpNames) -> str | None:
    """Why the finding's time is not the table's, if it is not."""
    records = [r for r in names.contents.records if r.name == finding.op and r.source == finding.source]
    steady = [time_ns for record in records if (time_ns := steady_ns(record)) is not None]
    in_table, judged = units.duration(sum(r.total_ns for r in records)), units.duration(sum(steady))
    if not steady or in_table == judged:
        return None
    if any(record.warm_calls for record in records):
        reason = "the table's is with warm caches"
    elif len(steady) < len(records):
        reason = "it leaves out calls that raised or waited for the GIL"
    else:
        reason = "it leaves out the excess of a slow first execution"
    op = names.short(finding.op)
    return f"The table gives {op} {in_table} here. Findings go by its steady time, {judged}: {reason}."
