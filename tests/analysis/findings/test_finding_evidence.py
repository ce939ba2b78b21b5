"""The counters that real calls leave, and the findings that they lead to when the times are made up."""

import linecache
import runpy
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from made_limits import under_limits
from profiling import profiled

A = np.ones((256, 256))
B = A.copy()
ROW = np.ones(256)
LARGE = np.ones(2**19)
NAMES = {"np": np, "A": A, "B": B, "ROW": ROW, "OUT": A.copy(), "Fraction": Fraction}


def counters_of(source, names=NAMES, **flags):
    code = compile(source, "<case>", "exec")
    counters = Counter()
    for op in profiled(lambda: exec(code, dict(names)), **flags).ops:
        counters.update(op.counters)
    return counters


@pytest.mark.parametrize(
    ("source", "counter", "expected"),
    [
        ("A + B.T", "strided_calls", 1),
        ("A[:, ::2] * 2", "strided_calls", 1),
        ("np.negative(A, out=OUT.T)", "strided_calls", 1),
        ("A[:, ::4].sum()", "strided_calls", 1),
        ("A[::2, ::2] @ B[::2, ::2]", "strided_calls", 1),
        ("A.T + B.T; A + ROW; A * B[:, :1]; A * B[:, 0]; ROW[:, None] * ROW", "strided_calls", 0),
        ("A[1:, 1:] + B[:-1, :-1]; A[::2] + 1; A[:, ::-1] + B", "strided_calls", 0),
        ("A.sum(axis=0); A.T.sum(); A.T.copy(); A @ B.T; np.outer(ROW, ROW)", "strided_calls", 0),
        ("for _ in range(3): A[:4] ** 3", "small_power_calls", 3),
        ("A ** 3.0; np.power(A, np.int32(5)); A ** 8", "small_power_multiplies", 2 + 3 + 3),
        ("A ** 2.5; A ** -3; A ** 9; A ** B; 3 ** A; A ** float('nan')", "small_power_calls", 0),
        ("np.full(999, 1.5, object) * 2; np.full(999, 7, object).sum()", "boxed_number_calls", 2),
        ("np.full(999, 'a', object) * 2; np.full(999, Fraction(1, 3)) * 2", "boxed_number_calls", 0),
        ("np.full(999, 2**70, object) + 1; np.full(999, 2**62, object) * 4", "boxed_number_calls", 0),
        ("np.dot(A.reshape(4, 64, 256), B); np.dot(A, B)", "stacked_dot_calls", 1),
        ("A @ A.T; A @ A; A @ B.T", "spared_flops", 256**3),
        ("np.add(A, B, out=OUT); np.add(A, B, OUT); np.add(A, B, out=(OUT,)); A.ravel()", "new_bytes", 0),
        ("A.copy(); np.sort(A)", "new_bytes", 2 * A.nbytes),
    ],
)
def test_counter(source, counter, expected):
    assert counters_of(source)[counter] == expected


@pytest.mark.parametrize("flags", [{}, {"rerun": 2}], ids=str)
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("np.exp(X * X + X * 2)", 3),
        ("((X - 1) * X).sum()", 2),
        ("t = X * X\nu = t + X\nu * 2", 0),
        ("for _ in range(4): X = X * 1.0", 0),
    ],
)
def test_temporaries(source, expected, flags):
    counters = counters_of(source, {"np": np, "X": np.ones(2**22)}, **flags)
    assert (counters["temporaries"], counters["temporary_bytes"]) == (expected, expected * 2**25)


def test_results_that_are_dropped_are_told_from_those_that_are_kept():
    names = {"X": np.ones(2**22)}
    assert counters_of("for _ in range(6): X + 1", names)["reallocated_bytes"] >= 3 * 2**25
    assert counters_of("\n[X + 1 for _ in range(6)]", names)["reallocated_bytes"] == 0


def test_a_tiny_call_has_no_counters():
    assert not counters_of("ROW[:8] ** 3; ROW[:16:2] + 1").keys() - {"page_faults", "page_fault_calls"}


def strided():
    return A + B.T


def upcast():
    return SINGLE * A


def blas():
    return WHOLE @ WHOLE


def temporaries():
    return HUGE * HUGE + HUGE * 2 - HUGE


def allocation():
    return [(HUGE + 1).size for _ in range(4)]


def overhead():
    return [ROW[index] + 1 for index in range(256)]


def boxed():
    return BOXED * 2


def power():
    return A**3


SINGLE, WHOLE, BOXED, HUGE = A.astype(np.float32), A.astype(np.int64), A.astype(object), np.ones(2**23)


@pytest.mark.parametrize(
    ("program", "ns_per_byte"),
    [
        *[(program, 1) for program in (strided, upcast, overhead, boxed, power)],
        *[(blas, 10), (temporaries, 0.1), (allocation, 0.07)],
    ],
)
def test_a_slow_program_gets_its_finding_at_its_line(program, ns_per_byte):
    profile = profiled(lambda: [program() is None for _ in range(3)])
    (finding,) = under_limits(profile, ns_per_byte).findings()
    assert finding.kind == program.__name__.replace("boxed", "object")
    assert finding.source == f"{__file__}:{program.__code__.co_firstlineno + 1}"


def test_well_written_code_gets_none_however_slow_the_machine():
    def program():
        out, image = np.empty_like(LARGE), LARGE.reshape(512, 1024)
        for _ in range(5):
            np.multiply(LARGE, LARGE, out=out)
            out += LARGE
            np.exp(out, out=out)
            np.sort(A @ B.T + ROW)
            np.einsum("ij,ij->i", image, image)
            SINGLE.sum(dtype=np.float64)
            np.subtract(image[1:, 1:], image[:-1, :-1], out=out.reshape(image.shape)[1:, 1:])
            np.power(LARGE, 1.37, out=out)

    profile = profiled(program)
    for ns_per_byte in (0.05, 1, 20):
        # Whether small results meet fresh pages depends on the allocator's past.
        assert {f.kind for f in under_limits(profile, ns_per_byte).findings()} <= {"allocation", "allocator"}


def test_the_tuned_example_gives_the_same_prices_and_loses_its_findings():
    examples = Path(__file__).parents[3] / "examples"
    plain, tuned = (
        runpy.run_path(str(examples / f"black_scholes{end}.py"))["main"] for end in ("", "_tuned")
    )
    np.testing.assert_allclose(tuned(40_000, 2), plain(40_000, 2), rtol=0, atol=1e-10)
    findings = under_limits(profiled(lambda: plain(200_000, 2))).findings()
    file, _, line = next(f for f in findings if f.kind == "power").source.rpartition(":")
    assert "k**3" in linecache.getline(file, int(line))
    kinds = {finding.kind for finding in under_limits(profiled(lambda: tuned(200_000, 2))).findings()}
    assert kinds <= {"allocation", "allocator"}
