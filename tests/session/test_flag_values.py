"""Flags: their four spellings, which one wins, and what is refused."""

import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from opprof import UsageError, profiler
from opprof.session.flags import FLAGS
from session_helpers import counts, runs_of, x

DEFAULTS = {
    "enable": 0,
    "warmup": 0,
    "rerun": 0,
    "record_shape": 0,
    "record_peek": 0,
    "hide_relay": 0,
    "stack_depth": 1,
    "output": None,
    "cache_geometry": None,
    "sample_rate": 200,
    "own": None,
    "save_every": 0,
    "try_fixes": 0,
    "gpu_timer": "auto",
    **dict.fromkeys(("sync", "flush_cache", "record_cache", "record_memory", "record_timeline"), 0),
}


def runs_of_one_add(**keywords):
    with profiler.profile(**keywords):
        x + x
    return runs_of("add")


def test_the_defaults():
    assert {name: getattr(profiler.flags, name) for name in dir(profiler.flags)} == DEFAULTS


def test_the_reference_lists_every_flag():
    page = (Path(__file__).parents[2] / "docs/reference/api.md").read_text()
    listed = dict(re.findall(r"^\| `(\w+)` \| (\d+|none|auto) \| [\w\[]", page, re.MULTILINE))
    assert listed == {name: str(flag.default).lower() for name, flag in FLAGS.items()}


def test_a_keyword_beats_the_flag_which_beats_the_variable(monkeypatch):
    monkeypatch.setenv("profiler_rerun", "1")
    assert runs_of_one_add() == 2
    monkeypatch.setenv("PROFILER_RERUN", "2")
    assert runs_of_one_add() == 3
    profiler.flags.rerun = 3
    assert runs_of_one_add(rerun=4) == 5
    assert runs_of_one_add(rerun=0) == 1
    assert runs_of_one_add(rerun=None) == 4
    del profiler.flags.rerun
    assert runs_of_one_add() == 3
    monkeypatch.setenv("PROFILER_RERUN", "")
    assert runs_of_one_add() == 2


@pytest.mark.parametrize(("arguments", "runs"), [((), 4), ((2, 5), 6), ((None, 0), 1), ((2,), 4)])
def test_start_takes_the_flag_for_none(arguments, runs):
    profiler.flags.rerun = 3
    profiler.start(*arguments)
    x + x
    assert (runs_of("add"), profiler.flags.rerun) == (runs, 3)


def test_a_flag_set_while_profiling_holds_from_then_on():
    profiler.start()
    x + x
    with mock.patch.object(profiler.flags, "rerun", 2):
        x * x
    x - x
    assert [runs_of(name) for name in ("add", "multiply", "subtract")] == [1, 3, 1]


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("rerun", " AUTO ", "auto"),
        ("rerun", np.int8(3), 3),
        ("warmup", "1000000", 1_000_000),
        ("stack_depth", 256, 256),
        ("record_shape", True, 1),
        ("record_shape", np.True_, 1),
        ("hide_relay", "Off", 0),
        ("output", Path("run.json"), "run.json"),
        ("output", "", None),
        ("own", " sklearn, scipy.sparse,", "sklearn,scipy.sparse"),
        ("own", ["sklearn", "pandas"], "sklearn,pandas"),
        ("own", "", None),
    ],
)
def test_other_spellings_of_a_value(name, given, meant, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    setattr(profiler.flags, name, given)
    assert getattr(profiler.flags, name) == meant


BAD_VALUES = [
    ("warmup", -1, "give a whole number from 0 up"),
    ("warmup", "auto", "give a whole number from 0 up"),
    ("warmup", 1_000_001, "the most is 1,000,000"),
    ("rerun", 2.5, 'give a whole number from 0 up, or "auto"'),
    ("rerun", "many", 'give a whole number from 0 up, or "auto"'),
    ("rerun", 2**64, "the most is 1,000,000"),
    ("stack_depth", 257, "the most is 256"),
    ("record_shape", 2, "give 0 or 1"),
    ("record_peek", "maybe", "give 0 or 1"),
    ("hide_relay", -1, "give 0 or 1"),
    ("save_every", -1, "give a number of seconds from 0 to 1,000,000"),
    ("save_every", "nan", "give a number of seconds from 0 to 1,000,000"),
    ("sample_rate", 10_001, "the most is 10,000"),
    ("own", "scikit-learn", 'give packages by the names that you import, as in "sklearn,pandas", or "all"'),
]


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        *BAD_VALUES,
        ("enable", 2, "give 0 or 1"),
        ("output", 3, "give the name of a file"),
        ("output", "a\0.json", "give the name of a file"),
    ],
)
def test_a_bad_keyword_or_flag_is_named(name, value, advice):
    with pytest.raises(UsageError, match=f"^{name} is .*; {advice}.$"):
        profiler.profile(**{name: value})
    with pytest.raises(UsageError, match=f"^flags.{name} is .*; {advice}.$"):
        setattr(profiler.flags, name, value)
    assert getattr(profiler.flags, name) == DEFAULTS[name]


@pytest.mark.parametrize(("name", "value", "advice"), BAD_VALUES)
@pytest.mark.parametrize("spell", [str.upper, str.lower])
def test_a_bad_variable_is_named_and_the_last_records_stay(name, value, advice, spell, monkeypatch):
    runs_of_one_add()
    variable = spell(f"profiler_{name}")
    monkeypatch.setenv(variable, str(value))
    with pytest.raises(UsageError) as refusal:
        profiler.start()
    x * x
    assert str(refusal.value) == f'{variable} is "{value}"; {advice}.'
    assert counts() == {"add": 1}


def test_a_bad_variable_that_is_overridden_does_no_harm(monkeypatch):
    monkeypatch.setenv("PROFILER_RERUN", "-1")
    assert runs_of_one_add(rerun=2) == 3


def test_a_nested_block_that_is_refused_does_not_keep_the_session_running(monkeypatch):
    with profiler.profile():
        monkeypatch.setenv("PROFILER_RERUN", "-1")
        with pytest.raises(UsageError, match="PROFILER_RERUN"), profiler.profile():
            pass
        monkeypatch.delenv("PROFILER_RERUN")
    x + x
    assert counts() == {}


def test_an_unknown_flag_lists_the_known_ones():
    listing = f"no flag called 'reruns'; the flags are {', '.join(FLAGS)}"
    with pytest.raises(UsageError, match=listing):
        profiler.profile(reruns=1)
    with pytest.raises(AttributeError, match=listing):
        profiler.flags.reruns = 1
    with pytest.raises(AttributeError, match=listing):
        _ = profiler.flags.reruns


def test_setting_enable_starts_and_stops():
    profiler.flags.enable = 1
    x + x
    profiler.flags.enable = 1
    x + x
    profiler.flags.enable = 0
    x * x
    assert counts() == {"add": 2}


def test_enable_set_inside_a_block_outlasts_it():
    with profiler.profile():
        profiler.flags.enable = 1
        x + x
    x * x
    assert counts() == {"add": 1, "multiply": 1}


def test_a_block_that_is_not_enabled_does_nothing():
    runs_of_one_add()
    with profiler.profile(enable=False):
        x * x
    assert counts() == {"add": 1}
