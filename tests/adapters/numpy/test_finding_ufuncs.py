"""Ufuncs that were made before the start are seen without a search of the program's objects."""

import gc
import sys
from types import ModuleType

import numpy as np
import pytest
from op_costs import calls_by_name

from profiling import op_named, profiled

VALUES = np.arange(3.0)


def tight_loop():
    for _ in range(5000):
        np.negative(VALUES)


def test_the_start_lists_no_objects(monkeypatch):
    monkeypatch.delattr(gc, "get_objects")
    assert calls_by_name(profiled(lambda: VALUES + 1)) == {"add": 1}


def test_one_that_is_in_no_module_stays_hooked_once_it_has_been_met():
    hidden = np.frompyfunc(abs, 1, 1)
    profile = profiled(lambda: (hidden(VALUES), tight_loop(), hidden(VALUES)))
    assert calls_by_name(profile) == {"abs (vectorized)": 2, "negative": 5000}


def test_one_in_a_module_is_seen_after_a_tight_loop(monkeypatch):
    module = ModuleType("with_a_ufunc")
    module.ufunc = np.frompyfunc(abs, 1, 1)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    profile = profiled(lambda: (tight_loop(), module.ufunc(VALUES)))
    assert calls_by_name(profile) == {"abs (vectorized)": 1, "negative": 5000}


def test_the_ufunc_type_is_as_it_was_after_the_stop():
    flags = np.ufunc.__flags__
    profiled(lambda: VALUES + 1)
    assert np.ufunc.__flags__ == flags


def test_a_ufunc_has_the_library_that_made_it():
    special = pytest.importorskip("scipy.special")
    profile = profiled(lambda: (special.erf(VALUES), np.exp(VALUES)))
    assert (op_named(profile, "erf").library, op_named(profile, "exp").library) == ("scipy", "numpy")
