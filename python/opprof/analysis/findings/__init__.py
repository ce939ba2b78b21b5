"""Finds changes that would save time. Each module in `kinds` has one rule, as a function `find(search)`.

A wrong finding is worse than none, so each needs a cause that was recorded and a time that bears it out.
"""

import importlib
import pkgutil

from opprof.analysis.findings import kinds
from opprof.analysis.findings.search import Search
from opprof.model.contents import Contents
from opprof.model.finding import Finding

# An op's time is offered once, to the first rule that claims it. So those with a narrower cause run first.
_FIRST = ("transfer", "object", "blas", "power", "strided", "overhead", "upcast", "temporaries")


def findings_of(contents: Contents) -> list[Finding]:
    """The largest saving first."""
    search = Search(contents)
    names = dict.fromkeys([*_FIRST, *(module.name for module in pkgutil.iter_modules(kinds.__path__))])
    rules = [importlib.import_module(f"{kinds.__name__}.{name}").find for name in names]
    return sorted((finding for find in rules for finding in find(search)), key=lambda f: -f.saving_ns)
