"""Shows which rule put each op in its category."""

from opprof.analysis.categories.assignment import Assignment, assignment_of
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import is_imported_row
from opprof.model.kernel_names import short_names
from opprof.render.text.heading import selection_lines
from opprof.render.text.screen import Screen
from opprof.render.text.sheet import heading_lines


def category_reasons(contents: Contents, top: int | None, screen: Screen) -> str:
    """The costliest ops, under their categories, each with its rule."""
    times_ns: dict[tuple[str, Assignment], float] = {}
    shorts = short_names(record.name for record in contents.records if is_imported_row(record))
    for record in contents.records:
        key = shorts.get(record.name, record.name), assignment_of(record)
        times_ns[key] = times_ns.get(key, 0) + record.share_ns
    total_ns = sum(times_ns.values())
    ranked = sorted(times_ns.items(), key=lambda item: -item[1])
    category_ns: dict[str, float] = {}
    for (_, assignment), time_ns in ranked:
        category_ns[assignment.category] = category_ns.get(assignment.category, 0) + time_ns

    def share(time_ns: float) -> str:
        return f"{units.percent(time_ns / total_ns if total_ns else None):>5}%  "

    entries: dict[str, list[str]] = {}
    for (name, assignment), time_ns in ranked[:top]:
        lines = entries.setdefault(assignment.category, [])
        lines += screen.paragraph(f"  {share(time_ns)}", name)
        lines += [screen.paint(line, "dim") for line in screen.paragraph(" " * 12, assignment.reason)]
    lines = heading_lines(selection_lines(contents), screen)
    for category in sorted(entries, key=lambda name: -category_ns[name]):
        lines += [
            screen.paint(line, "bold") for line in screen.paragraph(share(category_ns[category]), category)
        ]
        lines += entries[category]
    if top is not None and len(ranked) > top:
        lines += screen.paragraph(
            "", f"{units.counted(len(ranked) - top, 'more op')} left out; --top all shows them."
        )
    return "".join(f"{line}\n" for line in lines)
