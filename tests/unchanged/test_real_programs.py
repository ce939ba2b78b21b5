"""The examples, and programs that use libraries built on NumPy."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from unchanged import assert_rerun, assert_rerun_or_explained, unchanged, with_warnings

from profiling import output_of

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL_SIZES = {
    "stencil": (32, 5),
    "black_scholes": (1000, 2),
    "kmeans": (300, 4, 3, 3),
    "nbody": (20, 3),
    "mlp": (64, 16, 8, 16, 3),
    "fft_filter": (2, 2000, 33, 256),
}
POINTS = np.random.default_rng(0).normal(size=(80, 4))


def check(program):
    # What a library does on first use, such as importing with a warning, must not count as a difference.
    with_warnings(program)
    profile = unchanged(program)
    assert_rerun_or_explained(profile)
    assert unchanged(program, rerun="auto").ops
    return profile


@pytest.mark.parametrize("name", SMALL_SIZES)
def test_example(name):
    main = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]
    check(lambda: main(*SMALL_SIZES[name]))


def test_scikit_learn():
    pytest.importorskip("sklearn")
    from sklearn import decomposition, ensemble, linear_model, mixture, pipeline, preprocessing

    def program():
        labels = POINTS[:, 0] + POINTS[:, 1] ** 2 > 0.5
        steps = preprocessing.StandardScaler(), decomposition.PCA(3), linear_model.LogisticRegression()
        classifier = pipeline.make_pipeline(*steps).fit(POINTS, labels)
        forest = ensemble.RandomForestClassifier(4, random_state=0).fit(POINTS, labels)
        blobs = mixture.GaussianMixture(2, max_iter=3, init_params="random", random_state=0).fit(POINTS)
        return classifier.predict_proba(POINTS), forest.predict_proba(POINTS), blobs.covariances_

    check(program)


def test_scipy():
    pytest.importorskip("scipy")
    from scipy import integrate, linalg, optimize, signal, sparse, special, stats
    from scipy.sparse.linalg import cg

    def program():
        gram = POINTS.T @ POINTS
        with special.errstate(all="warn"):
            poles = special.gammaln(np.arange(-1.0, 3.0))
        return (
            poles,
            optimize.minimize(optimize.rosen, POINTS[0], method="BFGS", options={"maxiter": 8}).x,
            integrate.solve_ivp(lambda t, y: -gram @ y / 80, (0, 1), POINTS[1]).y,
            linalg.lu_factor(np.asfortranarray(gram * 2), overwrite_a=True),
            signal.filtfilt(*signal.butter(3, 0.2), POINTS[:, 0]),
            cg(sparse.csr_matrix(gram), POINTS[2]),
            stats.gamma(2).rvs(5, random_state=1),
        )

    assert_rerun(check(program), "gammaln")


def test_pandas():
    pd = pytest.importorskip("pandas")

    def program():
        frame = pd.DataFrame(POINTS, columns=list("abcd"), copy=True)
        frame["group"] = np.where(frame.a > 0, "high", "low")
        frame.loc[frame.b < -1, "c"] = np.nan
        frame["d"] += frame.c.fillna(0).rolling(5, min_periods=1).mean()
        means = frame.groupby("group").agg({"c": "mean", "d": "std"})
        merged = frame.merge(means, on="group").sort_values("a")
        return merged.to_csv(), merged.describe().to_numpy(), np.log(frame.a).to_numpy()

    check(program)


NUMBA_PROGRAM = """
    import numpy as np
    from opprof import profiler

    def program():
        import numba

        @numba.njit
        def accumulate(a):
            total = np.zeros(a.size) + np.ones(a.size)
            a += total
            return a.sum()

        @numba.vectorize
        def scaled(x, y):
            return 2 * x + y

        a = np.linspace(0, 1, 5)
        scaled(a, a, out=a)
        return accumulate(a), scaled(a, a).tobytes(), scaled.reduce(a), np.exp(a).tobytes()

    if {early}:
        import numba
    with profiler.profile(warmup=2, rerun=8):
        profiled = program()
    ops = {{op.name: op for op in profiler.result().ops}}
    print(profiled == program(), ops["exp"].runs, *ops["scaled"].once)
"""


@pytest.mark.parametrize("imported", ["early", "late"])
def test_numba_imported_before_or_after_the_start(imported):
    pytest.importorskip("numba")
    source = NUMBA_PROGRAM.format(early=imported == "early")
    assert output_of(source).split() == ["True", "9", "unsafe"]
