"""Lists findings in the terminal."""

from collections.abc import Sequence

from opprof.model import units
from opprof.model.finding import Finding
from opprof.render.text.escaping import cut_path
from opprof.render.text.screen import Screen

SHOWN_UNDER_TABLE = 3


def best_lines(findings: Sequence[Finding], screen: Screen) -> list[str]:
    """What goes under the table."""
    if not findings:
        return []
    lines = ["", *finding_lines(findings[:SHOWN_UNDER_TABLE], screen)]
    if rest := findings[SHOWN_UNDER_TABLE:]:
        more = f"And {len(rest)} more: see Profile.findings() or 'opprof findings FILE'."
        lines += screen.dim([more])
    return lines


def finding_lines(findings: Sequence[Finding], screen: Screen) -> list[str]:
    lines = [screen.paint("Findings, with estimated savings", "bold")]
    for finding in findings:
        saving = screen.text(units.duration(finding.saving_ns)).rjust(8)
        room = screen.width - len(f"{saving}  {finding.kind} at ")
        source = cut_path(screen.text(finding.source or finding.op), room, screen.glyph("…"))
        lines.append(f"{screen.paint(f'{saving}  {finding.kind}', 'bold')} at {screen.paint(source, 'cyan')}")
        indent = " " * (10 if screen.width >= 60 else 2)
        if finding.library_source:
            lines += [
                screen.paint(line, "dim") for line in screen.paragraph(indent, f"in {finding.library_source}")
            ]
        lines += screen.paragraph(indent, finding.message)
    return lines
