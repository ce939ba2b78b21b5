"""Lists findings in the terminal and in Markdown."""

import re
from collections.abc import Sequence

from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.finding import Finding
from opprof.model.paths import short_sources
from opprof.render.text.escaping import cut_path, for_markdown
from opprof.render.text.screen import Screen
from opprof.system.messages import printable

SHOWN_UNDER_TABLE = 3
TITLE = "What to change"
# Below this width, a finding's text starts under its saving and not beside it.
WIDE_SCREEN = 100


def best_lines(findings: Sequence[Finding], contents: Contents, screen: Screen) -> list[str]:
    """What goes under the table."""
    if not findings:
        return []
    lines = ["", *finding_lines(findings[:SHOWN_UNDER_TABLE], contents, screen)]
    if rest := findings[SHOWN_UNDER_TABLE:]:
        more = f"And {len(rest)} more: see Profile.findings() or 'opprof findings FILE'."
        lines += screen.dim([more])
    return lines


def finding_lines(findings: Sequence[Finding], contents: Contents, screen: Screen) -> list[str]:
    # The user must know which file to change, also where its namesake has no finding.
    users_files = (frame.file for frame in contents.frames if not frame.package_path)
    sources = short_sources([finding.source or "" for finding in findings], users_files)
    lines = [screen.paint(TITLE, "bold")]
    savings = [screen.text(_saving(finding)) for finding in findings]
    width = max(map(len, savings), default=0) + 1
    indent = " " * (width + 2 if screen.width >= WIDE_SCREEN else 4 if screen.width >= 60 else 2)
    for finding, saving, short in zip(findings, savings, sources, strict=True):
        source = screen.text(short or finding.op)
        head = f"{saving.rjust(width)}  {screen.text(finding.kind)}"
        if (room := screen.width - len(f"{head} at ")) >= min(20, len(source)):
            source = cut_path(source, room, screen.glyph("…"))
            lines.append(f"{screen.paint(head, 'bold')} at {screen.paint(source, 'cyan')}")
        else:
            lines += [screen.paint(line, "bold") for line in screen.paragraph("", f"{saving} {finding.kind}")]
            source = cut_path(source, screen.width - len(f"{indent}at "), screen.glyph("…"))
            lines.append(f"{indent}at {screen.paint(source, 'cyan')}")
        if finding.library_source:
            lines += [
                screen.paint(line, "dim") for line in screen.paragraph(indent, f"in {finding.library_source}")
            ]
        lines += screen.paragraph(indent, finding.message)
        # Code is not wrapped: it must still run when it is pasted.
        for line in _code_lines(finding):
            lines.append(indent + screen.paint(screen.text(line), "dim" if line.startswith("#") else "green"))
    return lines


def findings_markdown(findings: Sequence[Finding]) -> list[str]:
    items = []
    for finding in findings:
        items.append(f"1. {for_markdown(finding.summary)}")
        if code := [printable(line) for line in _code_lines(finding)]:
            fence = "`" * max(3, 1 + max(map(len, re.findall("`+", "".join(code))), default=0))
            items += [f"   {line}" for line in (f"{fence}python", *code, fence)]
    return [f"**{TITLE}**", "\n".join(items)] if items else []


def _saving(finding: Finding) -> str:
    return f"{units.duration(finding.saving_ns)}, {'measured' if finding.measured else 'estimated'}"


def _code_lines(finding: Finding) -> list[str]:
    return finding.code.expandtabs(4).split("\n") if finding.code else []
