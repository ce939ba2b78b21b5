"""A loop that makes the host wait for a GPU on each turn, in a copy or a synchronisation."""

from collections.abc import Iterator

from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, by_line, costliest_first
from opprof.analysis.launches import is_mostly_launch
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import HOST_DEVICE

LEAST_CALLS = 8


def find(search: Search) -> Iterator[Finding]:
    repeated = [s for s in search.sites if s.record.calls >= LEAST_CALLS and s.record.device != HOST_DEVICE]
    kernels = [s for s in repeated if s.time_ns and s.counter("host_ns") and not s.is_transfer]
    for line in by_line(filter(_makes_host_wait, repeated)):
        calls = max(site.record.calls for site in line)
        alongside = [site for site in kernels if 2 * site.record.calls >= calls]
        if not alongside:
            continue
        # Waiting for earlier kernels is no loss. The copy is, and so is the idle time until the next launch.
        launch_ns = min(site.counter("host_ns") / site.record.calls for site in alongside)
        timed = [site for site in line if not is_mostly_launch((site.record,))]
        saving_ns = (1 - 1 / calls) * (sum(site.typical_ns for site in timed) + calls * launch_ns)
        if claim := search.claim(costliest_first(line), saving_ns, saves_launches=True):
            evidence, advice = _evidence_and_advice(claim.first, units.counted(claim.calls, "time"))
            if len(timed) < len(line):
                evidence += " The saving counts the host's time to launch the next kernel, and not the copy."
            yield claim.finding("transfer", evidence, advice)


def _makes_host_wait(site: Site) -> bool:
    """A copy that the host does not wait for is overlapped already."""
    if is_mostly_launch((site.record,)):
        # Such a time cannot tell a wait from a launch, but a program that fetches a value waits for it.
        return site.counter("to_host_bytes") > 0
    return site.is_transfer and 2 * site.counter("host_ns") >= site.time_ns


def _evidence_and_advice(site: Site, times: str) -> tuple[str, str]:
    def copies(moved_bytes: float, target: str | None) -> str:
        size = units.size(moved_bytes / site.record.calls)
        return f"{site.name} copies {size} to {target} {times} in a loop, and no kernel runs meanwhile."

    if moved_bytes := site.counter("to_host_bytes"):
        return copies(
            moved_bytes, "the host"
        ), "Keep the values on the device, and fetch them once after the loop."
    if moved_bytes := site.counter("to_device_bytes"):
        return copies(moved_bytes, site.record.device), (
            "Copy the data once, before the loop. "
            "If it is new each time, copy it from pinned memory on another stream."
        )
    return (
        f"{site.name} waits for {site.record.device} {times} in a loop, which then idles until a launch.",
        "Wait once, after the loop: work on one stream runs in order.",
    )
