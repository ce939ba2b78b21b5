"""Finds changes that would save time. Each module in `kinds` has one rule, as a function `find(search)`.

A wrong finding is worse than none, so each needs a cause that was recorded and a time that bears it out.
"""

import importlib
import pkgutil

from opprof.analysis.findings import kinds
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.shown_code import with_code
from opprof.analysis.tried import with_trials
from opprof.model.contents import Contents
from opprof.model.finding import Finding
from opprof.system.messages import warn

# An op's time is offered once, to the first rule that claims it. So those with a narrower cause run first.
_FIRST = """
    transfer callback growth slice_gradient object subnormal
    factorization inverse product_order pairwise product sort scatter convolution sparse_format fft_length
    blas conversion_in_loop conversion_of_arrays conversion dtype power short_axis strided overhead upcast
    threads copy_into_place allocator temporaries allocation
""".split()  # noqa: SIM905


def findings_of(contents: Contents) -> list[Finding]:
    """The largest saving first, with what the trials measured."""
    return with_trials(estimates_of(contents), contents)


def estimates_of(contents: Contents) -> list[Finding]:
    """All that the rules find, with those too unsure to show without a trial."""
    search = Search(contents)
    found = [module.name for module in pkgutil.iter_modules(kinds.__path__)]
    names = dict.fromkeys([*(name for name in found if name.startswith("model_")), *_FIRST, *found])
    return [finding for name in names for finding in _found_by(name, search)]


def _found_by(rule: str, search: Search) -> list[Finding]:
    find = importlib.import_module(f"{kinds.__name__}.{rule}").find
    try:
        return [with_code(search, finding) for finding in search.found_by(find)]
    except Exception as error:
        # Rules read any program's source, and a fault in one must not cost the user the report.
        warn(f"the rule {rule} failed, so its findings are missing: {error!r}. Please report this.")
        return []
