"""Pages that malloc hands back to the system when arrays are freed, and then has to fault in again."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.estimates import MAPPED_BYTES, fresh_pages_ns
from opprof.analysis.findings.kinds.allocation import can_fill
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, costliest_first
from opprof.model import units
from opprof.model.finding import Edit, Finding

LEAST_CALLS = 8
# The change is to the whole process, and keeps its memory from shrinking.
LEAST_SHARE = 0.1
KEPT_BYTES = 1 << 30

SETTINGS = f"MALLOC_MMAP_THRESHOLD_={MAPPED_BYTES} MALLOC_TRIM_THRESHOLD_={KEPT_BYTES}"
_CODE = f"""import ctypes
ctypes.CDLL(None).mallopt(-3, {MAPPED_BYTES >> 20} << 20)  # M_MMAP_THRESHOLD
ctypes.CDLL(None).mallopt(-1, {KEPT_BYTES >> 30} << 30)  # M_TRIM_THRESHOLD"""


def find(search: Search) -> Iterator[Finding]:
    sites = costliest_first(
        [site for site in search.sites_with_scipy if search.is_free(site) and _faults_again(site)]
    )
    if sites and _is_mended_by_out(sites):
        return
    saving_ns = sum(
        fresh_pages_ns(site) * (1 - 1 / site.record.calls) / search.shortfall(site) for site in sites
    )
    if saving_ns < LEAST_SHARE * search.profile_ns or not (
        claim := search.claim(sites, saving_ns, is_direct=True)
    ):
        return
    faults = units.counted(round(claim.on_line.total(lambda site: site.page_faults)), "page fault")
    found = claim.finding(
        "allocator",
        f"The line's ops take {claim.on_line.usage}, with {faults}: malloc hands the pages of freed arrays "
        f"back to the system, and new arrays fault them in again.{claim.elsewhere}",
        f"With glibc, have malloc keep them: start the program with {SETTINGS}, or call mallopt first. "
        "The process then holds on to up to 1 GiB that it has freed.",
    )
    module = search.statements.whole_file(claim.first.record.stack[0].file)
    yield replace(found, code=_CODE, edits=_edits(module) if module else ())


def _edits(module: Module) -> tuple[Edit, ...]:
    """After the file's opening docstring and imports."""
    for statement in module.tree.body:
        is_opening = isinstance(statement, ast.Import | ast.ImportFrom) or isinstance(
            getattr(statement, "value", None), ast.Constant
        )
        if not is_opening:
            return (
                Edit(
                    min(it.lineno for it in (statement, *getattr(statement, "decorator_list", ()))), 0, _CODE
                ),
            )
    return ()


def _is_mended_by_out(sites: Sequence[Site]) -> bool:
    """Whether one op meets all the faults, so that `allocation` has the smaller change."""
    only = sites[0]
    return len(sites) == 1 and can_fill(only) and not only.counter("temporaries")


def _faults_again(site: Site) -> bool:
    """False for results that the program keeps, which need their pages whatever it does."""
    record, new_bytes = site.record, site.counter("new_bytes")
    return (
        site.is_on_host
        and record.calls >= LEAST_CALLS
        and site.page_faults >= record.calls
        and 0 < 0.3 * new_bytes <= site.counter("reallocated_bytes")
        and new_bytes < MAPPED_BYTES * record.calls
    )
