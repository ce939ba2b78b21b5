"""Reads the cost of a NumPy statement from its profile."""

import numpy as np
import pytest

from profiling import only_op, profiled


def cost(op):
    return op.bytes_in, op.bytes_out, op.flops


def cost_of(function):
    return cost(only_op(function))


def calls_by_name(profile):
    calls = {}
    for op in profile.ops:
        calls[op.name] = calls.get(op.name, 0) + op.calls
    return calls


def operands():
    """The names that a statement may use. Any element of `v`, `w`, `m`, `n`, `s` or `t` is 8 bytes."""
    return {
        "np": np,
        "v": np.arange(1.0, 13.0),
        "w": np.linspace(2.0, 3.0, 12),
        "f": np.ones(12, np.float32),
        "z": np.arange(12) * 1j,
        "i": np.arange(12) % 3,
        "picks": np.array([1, 5, 5]),
        "mask": np.arange(12) < 4,
        "m": np.arange(12.0).reshape(3, 4),
        "n": np.arange(20.0).reshape(4, 5),
        "s": np.eye(6) * 9 + 1,
        "t": np.arange(24.0).reshape(2, 3, 4),
        "rng": np.random.default_rng(0),
    }


def profile_of(statement, setup="", **flags):
    names = operands()
    exec(setup, names)
    code = compile(statement, "<statement>", "exec")
    return profiled(lambda: exec(code, names), **flags)


def op_of(statement, setup="", **flags):
    """The one call that a statement makes."""
    profile = profile_of(statement, setup, **flags)
    assert [op.calls for op in profile.ops] == [1], calls_by_name(profile)
    return profile.ops[0]


def table(*rows):
    """Parametrizes a test by rows of: statement, name, bytes in, bytes out, operations."""
    return pytest.mark.parametrize(
        ("statement", "expected"), [pytest.param(row[0], row[1:], id=row[0]) for row in rows]
    )


def named_cost(statement, setup=""):
    op = op_of(statement, setup)
    return op.name, *cost(op)
