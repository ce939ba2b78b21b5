"""Which tests each part runs. Paths are relative to the package; NumPy's are those of NumPy 2."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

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
SCIPY_FILES = (
    "linalg/tests/test_blas.py",
    "linalg/tests/test_fblas.py",
    "linalg/tests/test_lapack.py",
    "linalg/tests/test_basic.py",
    "linalg/tests/test_decomp_lu.py",
    "linalg/tests/test_decomp_cholesky.py",
    "fft/tests/test_basic.py",
    "fft/tests/test_real_transforms.py",
    "sparse/tests/test_csr.py",
    "sparse/tests/test_coo.py",
    "sparse/tests/test_arithmetic1d.py",
    "sparse/linalg/_dsolve/tests/test_linsolve.py",
    "spatial/tests/test_distance.py",
    "ndimage/tests/test_filters.py",
    "signal/tests/test_upfirdn.py",
    "signal/tests/test_signaltools.py",
    "optimize/tests/test_minpack.py",
)
SKLEARN_FILES = (
    "cluster/tests/test_k_means.py",
    "ensemble/_hist_gradient_boosting/tests/test_grower.py",
    "neighbors/tests/test_ball_tree.py",
    "svm/tests/test_sparse.py",
    "decomposition/tests/test_truncated_svd.py",
    "utils/tests/test_sparsefuncs.py",
    "utils/tests/test_cython_blas.py",
)
PANDAS_FILES = (
    "tests/test_algos.py",
    "tests/test_take.py",
    "tests/libs/test_join.py",
    "tests/libs/test_lib.py",
    "tests/groupby/test_libgroupby.py",
    "tests/groupby/test_reductions.py",
    "tests/window/test_rolling.py",
    "tests/apply/test_frame_apply.py",
    "tests/reshape/merge/test_join.py",
)


class Part(NamedTuple):
    package: str
    files: tuple[str, ...]
    cases_per_function: int | None  # None for all


PARTS = {
    "quick": Part("numpy", QUICK_FILES, 6),
    "full": Part("numpy", FULL_FILES, None),
    "scipy": Part("scipy", SCIPY_FILES, 2),
    "sklearn": Part("sklearn", SKLEARN_FILES, 2),
    "pandas": Part("pandas", PANDAS_FILES, 2),
}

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


def quick_sample(test_ids: Iterable[str], cases_per_function: int) -> set[str]:
    """Return a few evenly spaced cases of each test function, whatever order they were collected in."""
    cases_by_function = defaultdict(list)
    for test_id in sorted(test_ids):
        cases_by_function[function_of(test_id)].append(test_id)
    return {
        cases[index * len(cases) // cases_per_function]
        for function, cases in cases_by_function.items()
        if function.rpartition("::")[2] not in FULL_ONLY_FUNCTIONS
        for index in range(cases_per_function)
    }
