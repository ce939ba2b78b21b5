"""A large result that is allocated, faulted in and dropped on each turn of a loop."""

import inspect
from collections.abc import Iterator
from functools import cache
from operator import attrgetter

from opprof.analysis.findings.estimates import HUGE_PAGE_BYTES, MAPPED_BYTES, PAGE_BYTES, fresh_pages_ns
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, by_line, costliest_first
from opprof.analysis.traits import NUMPY
from opprof.model import units
from opprof.model.finding import Finding

LEAST_REPEATS = 3
# These make a new array each time, and have a form that fills a given one.
_TAKES_OUT = ("elementwise", "reduction", "gemm", "concat")
_STAND_INS = {
    "where": "np.copyto with where=",
    **dict.fromkeys(("hstack", "vstack", "dstack", "column_stack"), "np.concatenate"),
}


def find(search: Search) -> Iterator[Finding]:
    faulting = [site for site in search.sites if site.counter("page_faults") and _allocates_again(site)]
    heap_faults = sum(site.page_faults for site in faulting if _is_from_heap(site))
    for line in by_line(faulting):
        # Lines share the heap: where several make it grow, mending one passes its faults to the next.
        if sum(site.page_faults for site in line if _is_from_heap(site)) < 2 / 3 * heap_faults:
            line = [site for site in line if not _is_from_heap(site)]
        # The one array that takes the results' place needs its pages once.
        saving_ns = sum(fresh_pages_ns(s) * (1 - 1 / s.record.calls) / search.shortfall(s) for s in line)
        if claim := search.claim(costliest_first(line), saving_ns):
            size = units.size(claim.first.counter("new_bytes") / claim.first.record.calls)
            faults = units.counted(round(claim.total(lambda site: site.page_faults)), "page fault")
            yield claim.finding(
                "allocation",
                f"{claim.first.name} takes {claim.usage}, with {faults}: "
                f"each {size} result gets fresh pages.",
                "Allocate the result once, outside the loop, and pass it as out=."
                + stand_in_words(claim.first),
            )


def can_fill(site: Site) -> bool:
    """Whether the op, or one that can stand in for it, writes into an array that it is given."""
    lacks_out = site.library == NUMPY and site.name not in _STAND_INS and _numpy_lacks_out(site.name)
    return site.record.category in _TAKES_OUT and not lacks_out


def stand_in_words(site: Site) -> str:
    other = _STAND_INS.get(site.name) if site.library == NUMPY else None
    return f" np.{site.name} has no out=, so use {other}." if other else ""


@cache
def _numpy_lacks_out(name: str) -> bool:
    import numpy as np

    try:
        parameters = inspect.signature(attrgetter(name)(np)).parameters
    except (AttributeError, TypeError, ValueError):
        return False
    return "out" not in parameters and "kwargs" not in parameters


def _is_from_heap(site: Site) -> bool:
    return site.counter("new_bytes") < MAPPED_BYTES * site.record.calls


def _allocates_again(site: Site) -> bool:
    """False for results that the program keeps, which need their pages whatever it does."""
    record = site.record
    # Some faults now and then are the heap finding its size. Past a huge page, few faults may be all of them.
    least_bytes = min(site.counter("new_bytes"), HUGE_PAGE_BYTES * record.calls) / 2
    return (
        can_fill(site)
        and (site.page_faults * PAGE_BYTES >= least_bytes or not _is_from_heap(site))
        and record.calls >= LEAST_REPEATS
        and site.counter("reallocated_bytes") >= 0.3 * site.counter("new_bytes") > 0
    )
