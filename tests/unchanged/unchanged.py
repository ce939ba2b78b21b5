"""Runs a program with and without the profiler, and compares all that it can show."""

import struct
import traceback
import warnings

import numpy as np

from opprof import profiler

RERUNS = {"warmup": 2, "rerun": 8}
RUNS_PER_CALL = RERUNS["rerun"] + 1


def bits_of(value):
    """Something that compares equal only for values of the same types, layouts and bits."""
    if isinstance(value, np.ndarray):
        plain = np.asarray(value)
        contents = bits_of(plain.tolist()) if plain.dtype.hasobject else plain.tobytes()
        return type(value), value.dtype, value.shape, value.strides, value.flags.writeable, contents
    if isinstance(value, np.generic):
        return type(value), value.tobytes()
    if isinstance(value, float):
        return struct.pack("d", value)
    if isinstance(value, (list, tuple)):
        return type(value), [bits_of(item) for item in value]
    if isinstance(value, dict):
        return {key: bits_of(item) for key, item in value.items()}
    return value


def caught(function, *arguments, **keywords):
    """The result, or else the exception with the place where it was raised."""
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return type(error), str(error), repr(error.__context__), place.filename, place.lineno


def with_warnings(program):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        # It comes whenever another test's garbage is collected.
        warnings.simplefilter("ignore", ResourceWarning)
        result = program()
    return result, [(each.category, str(each.message), each.filename, each.lineno) for each in seen]


def unchanged(program, **flags):
    """Asserts that profiling changes neither the result nor the warnings, and gives the profile."""
    expected = with_warnings(program)
    with profiler.profile(**(flags or RERUNS)):
        actual = with_warnings(program)
    assert bits_of(actual) == bits_of(expected), f"{actual}\nis not\n{expected}"
    return profiler.result()


def rows_named(profile, name):
    rows = [op for op in profile.ops if op.name == name]
    assert rows, f"no {name} among {sorted({op.name for op in profile.ops})}"
    return rows


def assert_rerun(profile, *names):
    for name in names:
        for op in rows_named(profile, name):
            assert (op.runs, op.once) == (op.calls * RUNS_PER_CALL, ()), name


def assert_once(profile, name, reason):
    for op in rows_named(profile, name):
        assert (op.runs, op.once) == (op.calls, (reason,)), name


def assert_rerun_or_explained(profile):
    """Some ops were rerun, and each record of one that was not says why."""
    records = [record for op in profile.ops for record in op.records if not record.relay]
    assert any(record.runs > record.calls for record in records)
    assert [record.name for record in records if record.runs == record.calls and not record.once] == []
