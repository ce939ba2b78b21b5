"""The sentences around the table: totals and coverage above it, what was left out below it."""

from collections.abc import Sequence

from opprof.analysis.roofline.evaluator import beating_limits
from opprof.analysis.table.summary import Summary
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.budget import ThreadCoverage
from opprof.model.contents import Contents
from opprof.model.gpu_peaks import peak_notes
from opprof.model.imported import work_origin
from opprof.model.op import Op
from opprof.model.processes import SELECTION
from opprof.render.text.imported import gpu_lines, origin_lines
from opprof.render.text.model_figures import model_lines
from opprof.render.text.sheet import titled

THREADS_SHOWN = 8
_LEAST_LOST_SHARE, _LEAST_LOST_NS = 0.1, 50e6
_NAMES_IN_NOTE = 12


def no_ops(view: View) -> str:
    has_more = view.contents.scopes or (view.contents.samples and view.contents.samples.entries)
    return "No op was recorded." if has_more else "Nothing was recorded: no op ran while the profiler was on."


def heading(view: View, *, with_coverage: bool = True) -> list[tuple[str, str]]:
    """(title, sentence) pairs. An empty title continues the one above."""
    summary = view.summary
    total = f"{units.duration(summary.total_ns)} in {units.counted(summary.calls, 'call')}"
    if summary.warm:
        total += ", with warm caches"
        if summary.program_ns is not None:
            total += f"; the program paid {units.duration(summary.program_ns)}"
    traffic = _traffic(summary, work_origin(view.contents))
    lines = [
        ("Time in ops", total),
        ("Memory traffic", traffic),
        *model_lines(view),
        *(coverage(summary) if with_coverage else ()),
        *titled("Device time", [f"{units.duration(ns)} on {device}" for device, ns in summary.device_ns]),
    ]
    if summary.compile_ns:
        lines.append(
            ("Compilation", f"{units.duration(summary.compile_ns)}, which is not in the time in ops")
        )
    lines = [line for line in lines if not (view.is_brief and line[1] == "unknown")]
    return [*origin_lines(view.contents), *lines, *gpu_lines(view.contents)]


def selection_text(contents: Contents) -> str:
    """What `where` kept, as in `phase=generation, layer=0`. Empty for a whole profile."""
    kept = contents.meta.get(SELECTION)
    return ", ".join(f"{key}={value}" for key, value in kept.items()) if isinstance(kept, dict) else ""


def selection_lines(contents: Contents) -> list[tuple[str, str]]:
    text = selection_text(contents)
    return [("Selection", f"{text} only; the rest of the run is left out")] if text else []


def _traffic(summary: Summary, origin: str) -> str:
    if summary.traffic_bytes is None:
        return "unknown"
    if summary.traffic_is_partial:
        return f"at least {units.size(summary.traffic_bytes)} ({origin}; unknown for some ops)"
    return f"{units.size(summary.traffic_bytes)} ({origin})"


def coverage(summary: Summary) -> list[tuple[str, str]]:
    if summary.coverage is None:
        return [("Coverage", "unknown")]
    whole = f"{units.percent(summary.coverage)}% of {units.duration(summary.wall_ns)} wall time"
    threads = [thread for thread in summary.threads if not thread.is_idle]
    if len(threads) == 1 and threads[0].count == 1:
        # The opening sentence gives the share of ops in the thread that started the profiler.
        return [] if threads[0].is_main and summary.budget else [("Coverage", whole)]
    threads.sort(key=lambda thread: -(thread.program_ns or 0))
    lines = [("Coverage", f"{whole}, summed over {units.counted(sum(t.count for t in threads), 'thread')}")]
    lines += [("", _thread_coverage(thread)) for thread in threads[:THREADS_SHOWN]]
    if len(threads) > THREADS_SHOWN:
        lines.append(("", f"and {len(threads) - THREADS_SHOWN:,} more, with less time in ops"))
    return lines


def _thread_coverage(thread: ThreadCoverage) -> str:
    name = thread.name if thread.count == 1 else f"{thread.name} ({thread.count:,})"
    if thread.coverage is None:
        return f"unknown in {name}"
    return f"{units.percent(thread.coverage)}% of {units.duration(thread.covered_ns)} in {name}"


def omissions(view: View, shown: int) -> list[str]:
    sentences = []
    if rest := view.ops[shown:]:
        sentences.append(f"{units.counted(len(rest), 'more row')} left out{_their_share(view, rest)}.")
    if relays := view.hidden_relays:
        sentences.append(f"{units.counted(len(relays), 'relay row')} hidden{_their_share(view, relays)}.")
    return sentences


def _their_share(view: View, ops: Sequence[Op]) -> str:
    share = view.share(sum(op.share_ns for op in ops))
    return "" if share is None else f", with {units.percent(share)}% of the time"


def limit_notes(contents: Contents) -> list[str]:
    """Why Headroom and findings may be off."""
    return [*_lack_of_cpu_notes(contents), *_doubted_limits_notes(contents)]


def _lack_of_cpu_notes(contents: Contents) -> list[str]:
    threads = contents.samples.threads if contents.samples else ()
    ops_ns = sum(thread.ops_ns or 0 for thread in threads)
    lost_ns = sum((thread.ops_ns or 0) * thread.share_without_cpu for thread in threads)
    if lost_ns <= max(_LEAST_LOST_NS, _LEAST_LOST_SHARE * ops_ns):
        return []
    return [
        f"The process lacked a CPU for about {100 * lost_ns / ops_ns:.0f}% of its ops' time. "
        "Their times include that, and Headroom does not."
    ]


def _doubted_limits_notes(contents: Contents) -> list[str]:
    remedy = "Run 'opprof bandwidth' when the machine is idle, and record again."
    names = list(dict.fromkeys(point.record.name for point in beating_limits(contents)))
    if notes := peak_notes(contents, names):
        return notes
    if names:
        return [
            f"Calls of {units.listed(names, _NAMES_IN_NOTE)} beat the machine's limits, and are not judged. "
            "Unless they did less than is modelled, the limits are too low, and so is every Headroom. "
            + remedy
        ]
    if contents.limits is not None and contents.limits.busy:
        return [f"The machine was busy when its limits were measured, so Headroom may be too small. {remedy}"]
    return []


def notes(view: View, *, with_limits: bool = True) -> list[str]:
    sentences = [*view.contents.notes, *(limit_notes(view.contents) if with_limits else ())]
    if lost := view.contents.session.lost:
        sentences.append(
            f"The record limit was reached, so some later calls lost their {units.listed(lost)}. "
            "Each op's totals are exact."
        )
    return sentences
