"""A loop of calls on so little data that the time goes into calling."""

import math
from collections.abc import Iterator, Sequence

from opprof.analysis.findings.code.flow import loop_of
from opprof.analysis.findings.estimates import CALL_NS, ns_per_byte
from opprof.analysis.findings.search import Claim, Search
from opprof.analysis.findings.sites import SCIPY, Site, by_line, costliest_first
from opprof.analysis.launches import is_mostly_launch
from opprof.analysis.roofline.evaluator import TINY_BYTES, TINY_FLOPS, is_bound_by_overhead
from opprof.analysis.traits import CUPY, NUMPY, TORCH, is_streaming
from opprof.model import units
from opprof.model.finding import Finding

LEAST_CALLS = 500
# The interpreter's work on a number that indexing gave or took, which is in no op's time.
SCALAR_NS = 40
# Stands in for the measured bandwidth in a profile without limits.
SLOW_NS_PER_BYTE = 0.1

# As much as a slow op of its kind takes.
_NS_PER_ELEMENT = {"random": 100, "linalg": 100, "sort": 30, "fft": 10, "elementwise": 8}

_COMPILE = {
    NUMPY: "compile the loop, as with Numba",
    CUPY: "use cupy.fuse or a CUDA graph",
    TORCH: "use torch.compile",
}


def find(search: Search) -> Iterator[Finding]:
    for loop in _loops(
        [
            s
            for s in search.sites_with_scipy
            if s.record.calls >= LEAST_CALLS and not s.is_transfer and search.is_free(s)
        ]
    ):
        tiny = [site for site in loop if site.library != SCIPY and _is_tiny(site)]
        tiny_ns = sum(_paid_ns(site) - _work_ns(site) for site in tiny)
        # Slicing a large job into blocks makes tiny calls too, and is no fault.
        if tiny_ns < 2 / 3 * sum(map(_paid_ns, loop)) or not tiny:
            continue
        line = max(by_line(tiny), key=lambda line: sum(map(_paid_ns, line)))
        if line[0].package and _is_called_once(search, line[0]):
            continue
        # The user's own calls and a package's are not mended by the same change.
        tiny = [site for site in tiny if site.package == line[0].package]
        others = [site for site in tiny if not any(site is other for other in line)]
        saving_ns = sum(_paid_ns(site) + _scalar_ns(site) - _batched_ns(site) for site in tiny)
        saving_ns += 0 if line[0].package else _interpreter_ns(search, tiny)
        if claim := search.claim([*costliest_first(line), *others], saving_ns, saves_launches=True):
            yield claim.finding(
                "overhead",
                _evidence(claim),
                "Stack the data and make one call on all of it. "
                f"If each turn needs the last, {_COMPILE[claim.first.library]}.",
                for_caller="If your line calls it, or has it call you, once for each item, "
                "pass it all the data at once.",
            )


def _evidence(claim: Claim) -> str:
    size = units.size(claim.on_line.total(lambda site: site.traffic_bytes) / claim.on_line.calls)
    sites = [site._replace(time_ns=_paid_ns(site)) if _is_hosts_time(site) else site for site in claim.sites]
    shown = Claim(sites, claim.saving_ns)
    whose = " That is the host's time, not the GPU's." if _is_hosts_time(claim.first) else ""
    return (
        f"A loop spends {shown.usage} on {size} each, so the time goes into calling and not into work."
        f"{whose}{shown.elsewhere}"
    )


def _loops(sites: Sequence[Site]) -> list[list[Site]]:
    """Two ops are in one loop if the second first ran before the first can have made all its calls."""
    loops: list[list[Site]] = []
    thread, busy_until_ns = None, -math.inf
    for site in sorted(sites, key=lambda site: (site.record.thread or 0, site.record.first_at_ns or 0)):
        start_ns = site.record.first_at_ns or 0
        if site.record.thread != thread or start_ns > busy_until_ns:
            loops.append([])
            thread, busy_until_ns = site.record.thread, start_ns
        loops[-1].append(site)
        busy_until_ns += _paid_ns(site)
    return loops


def _is_tiny(site: Site) -> bool:
    record = site.record
    sizes = (record.bytes_in or 0) / record.calls, (record.bytes_out or 0) / record.calls
    if is_mostly_launch((record,)):
        is_known = record.bytes_in is not None and record.bytes_out is not None
        return is_known and site.call_bytes <= TINY_BYTES and (record.flops or 0) <= TINY_FLOPS * record.calls
    call_ns = site.limits and site.limits.memory_ns(*sizes)
    return is_bound_by_overhead(record, site.typical_ns, call_ns * record.calls if call_ns else None)


def _is_hosts_time(site: Site) -> bool:
    """For a GPU op: whether the host takes longer than the GPU, or the GPU's time is mostly launch."""
    return is_mostly_launch((site.record,)) or site.counter("host_ns") > site.typical_ns


def _paid_ns(site: Site) -> float:
    return site.counter("host_ns") if _is_hosts_time(site) else site.typical_ns


def _scalar_ns(site: Site) -> float:
    is_element = site.record.category == "index" and 0 < site.call_bytes <= 32
    return SCALAR_NS * site.record.calls if is_element else 0


def _batched_ns(site: Site) -> float:
    moving_ns = site.traffic_bytes * (ns_per_byte(site.limits, site.traffic_bytes) or SLOW_NS_PER_BYTE)
    return max(moving_ns, _work_ns(site))


def _work_ns(site: Site) -> float:
    """The most that the op may spend on its elements, if it does more with them than move them."""
    record = site.record
    if not site.is_on_host or is_streaming(record) or record.category not in _NS_PER_ELEMENT:
        return 0
    elements = max(record.bytes_in or 0, record.bytes_out or 0) / 8
    past_call_ns = _paid_ns(site) - CALL_NS[site.library] * record.calls
    return max(0, min(past_call_ns, _NS_PER_ELEMENT[record.category] * elements))


def _interpreter_ns(search: Search, sites: Sequence[Site]) -> float:
    """Their share of the time between the ops on their lines, as far as `_scalar_ns` has not counted it."""
    time_ns = 0.0
    for line in by_line(sites):
        ran = search.statements.ran_at(line[0])
        if is_mostly_launch(ran.records):
            continue
        share = sum(map(_paid_ns, line)) / max(ran.time_ns - ran.outside_ns, 1)
        time_ns += min(1, share) * ran.outside_ns
    return max(0, time_ns - sum(map(_scalar_ns, sites)))


def _is_called_once(search: Search, site: Site) -> bool:
    """Whether the loop is a package's own, so that its caller has nothing to batch."""
    statement = search.statements.of(site)
    if statement is None or any(loop_of(statement.module, node) for node in statement.nodes):
        return False
    return any(record.calls == 1 for record in statement.ran.records)
