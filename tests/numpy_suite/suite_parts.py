"""Which of NumPy's tests each part runs. Paths are NumPy 2's, relative to the numpy package."""

from collections import defaultdict
from collections.abc import Iterable

QUICK_FILES = (
    "_core/tests/test_ufunc.py",
    "_core/tests/test_umath.py",
    "_core/tests/test_multiarray.py",
    "_core/tests/test_einsum.py",
    "_core/tests/test_overrides.py",
    "linalg/tests/test_linalg.py",
    "fft/tests/test_pocketfft.py",
)
FULL_FILES = (
    *QUICK_FILES,
    "_core/tests/test_umath_accuracy.py",
    "_core/tests/test_umath_complex.py",
    "_core/tests/test_indexing.py",
    "_core/tests/test_numeric.py",
    "_core/tests/test_function_base.py",
    "lib/tests/test_function_base.py",
    "linalg/tests/test_regression.py",
    "fft/tests/test_helper.py",
    "random/tests/test_generator_mt19937.py",
    "random/tests/test_generator_mt19937_regressions.py",
)
FILES = {"quick": QUICK_FILES, "full": FULL_FILES}

QUICK_CASES_PER_FUNCTION = 6
# Huge arrays or thousands of inputs: with reruns, these would take much of the quick part's time.
FULL_ONLY_FUNCTIONS = frozenset(
    {
        "test_abs_neg_blocked",
        "test_accelerate_framework_sgemv_fix",
        "test_argsort_largearrays",
        "test_largish_file",
        "test_round_trip",
        "test_sincos_float32",
        "test_sort_degraded",
        "test_sort_largearrays",
        "test_various_alignments",
    }
)


def function_of(test_id: str) -> str:
    """Return the id without its parameters."""
    return test_id.partition("[")[0]


def quick_sample(test_ids: Iterable[str]) -> set[str]:
    """Return a few evenly spaced cases of each test function, whatever order they were collected in."""
    cases_by_function = defaultdict(list)
    for test_id in sorted(test_ids):
        cases_by_function[function_of(test_id)].append(test_id)
    return {
        cases[index * len(cases) // QUICK_CASES_PER_FUNCTION]
        for function, cases in cases_by_function.items()
        if function.rpartition("::")[2] not in FULL_ONLY_FUNCTIONS
        for index in range(QUICK_CASES_PER_FUNCTION)
    }
