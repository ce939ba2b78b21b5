"""Finds changes that would save time. Each module in `kinds` has one rule, as a function `find(search)`.

A wrong finding is worse than none, so each needs a cause that was recorded and a time that bears it out.
"""

import importlib
import pkgutil

from opprof.analysis.findings import kinds
from opprof.analysis.findings.search import Search
from opprof.analysis.tried import with_trials
from opprof.model.contents import Contents
from opprof.model.finding import Finding

# An op's time is offered once, to the first rule that claims it. So those with a narrower cause run first.
_FIRST = ("transfer", "object", "blas", "power", "strided", "overhead", "upcast", "temporaries")


def findings_of(contents: Contents) -> list[Finding]:
    """The largest saving first, with what the trials measured."""
    return with_trials(estimates_of(contents), contents)


def estimates_of(contents: Contents) -> list[Finding]:
    """All that the rules find, with those too unsure to show without a trial."""
    search = Search(contents)
    found = [module.name for module in pkgutil.iter_modules(kinds.__path__)]
    names = dict.fromkeys([*(name for name in found if name.startswith("model_")), *_FIRST, *found])
    rules = [importlib.import_module(f"{kinds.__name__}.{name}").find for name in names]
    return [finding for find in rules for finding in find(search)]
