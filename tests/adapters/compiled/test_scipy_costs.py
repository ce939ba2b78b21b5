"""SciPy's kernels against closed formulas, and their extra runs against the unprofiled call."""

import math
import warnings

import numpy as np
import pytest

from opprof import profiler

pytest.importorskip("scipy")
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.sparse
import scipy.spatial

VERSION = tuple(map(int, scipy.__version__.split(".")[:2]))
M, N, K = 12, 9, 5
TRIANGLE = N * (N + 1) // 2
STORED = 3 * N - 2  # in a tridiagonal matrix


def operands():
    rng = np.random.default_rng(0)

    def draw(*shape):
        return np.asfortranarray(rng.standard_normal(shape))

    square = draw(N, N) + N * np.eye(N, order="F")
    names = {
        "tall": draw(M, N),
        "thin": draw(N, K),
        "wide": draw(M, K),
        "square": square,
        "positive": np.asfortranarray(square @ square.T),
        "lower": np.asfortranarray(np.tril(square)),
        "x": draw(N),
        "y": draw(N),
        "long": draw(M),
        "image": rng.standard_normal((16, 32)),
        "spectrum": rng.standard_normal((16, 17)) + 1j,
        "stack": rng.standard_normal((4, N, N)),
        "band": scipy.sparse.diags([1.0, 2.0, 3.0], [-1, 0, 1], shape=(N, N)),
        "sections": scipy.signal.butter(6, 0.2, output="sos"),
    }
    names["lu"], names["pivots"] = scipy.linalg.lu_factor(square)
    names |= {kind: names["band"].asformat(kind) for kind in ("csr", "csc", "coo")}
    names["bsr"] = scipy.sparse.bsr_matrix(np.kron(np.eye(3), np.ones((3, 3))), blocksize=(3, 3))
    modules = {name: getattr(scipy, name) for name in ("fft", "linalg", "ndimage", "signal")}
    return (
        names
        | modules
        | {
            "np": np,
            "blas": scipy.linalg.blas,
            "lapack": scipy.linalg.lapack,
            "distance": scipy.spatial.distance,
        }
    )


def fft_flops(points):
    return 5 * points * math.log2(points)


# Statement, name, operations, and where they are checked the elements of 8 bytes read and written.
CASES = [
    ("blas.daxpy(x, y, a=2.0)", "blas.daxpy", 2 * N, 2 * N, N),
    ("blas.daxpy(x, y, n=3)", "blas.daxpy", 6, 6, 3),
    ("blas.dscal(2.0, x)", "blas.dscal", N, N, N),
    ("blas.dcopy(x, y)", "blas.dcopy", 0, N, N),
    ("blas.dswap(x, y)", "blas.dswap", 0, 2 * N, 2 * N),
    ("blas.drot(x, y, 0.6, 0.8, overwrite_x=1)", "blas.drot", 6 * N, 2 * N, 2 * N),
    ("blas.ddot(x, y)", "blas.ddot", 2 * N, 2 * N, 0),
    ("blas.dnrm2(long, incx=2)", "blas.dnrm2", M, M // 2, 0),
    ("blas.dgemv(1, tall, x)", "blas.dgemv", 2 * M * N, M * N + N, M),
    ("blas.dgemv(1, tall, long, 1.0, x, trans=1, overwrite_y=1)", "blas.dgemv", 2 * M * N, M * N + M + N, N),
    ("blas.dsymv(1, positive, x)", "blas.dsymv", 2 * N * N, TRIANGLE + N, N),
    ("blas.dtrsv(lower, x, lower=1, overwrite_x=1)", "blas.dtrsv", N * N, TRIANGLE + N, N),
    ("blas.dger(1, long, x, a=tall, overwrite_a=1)", "blas.dger", 2 * M * N, M + N + M * N, M * N),
    ("blas.dsyr(1, x)", "blas.dsyr", N * (N + 1), N, TRIANGLE),
    ("blas.dgemm(1, tall, thin)", "blas.dgemm", 2 * M * N * K, M * N + N * K, M * K),
    ("blas.dgemm(1, tall, wide, trans_a=1)", "blas.dgemm", 2 * M * N * K, M * N + M * K, N * K),
    (
        "blas.dgemm(1, tall, thin, 2, wide, overwrite_c=1)",
        "blas.dgemm",
        2 * M * N * K,
        M * N + N * K + M * K,
        M * K,
    ),
    ("blas.zgemm(1, tall + 1j, thin + 1j)", "blas.zgemm", 2 * M * N * K, 2 * (M * N + N * K), 2 * M * K),
    ("blas.dsyrk(1, tall, trans=1)", "blas.dsyrk", N * (N + 1) * M, M * N, TRIANGLE),
    ("blas.dsymm(1, positive, tall, side=1)", "blas.dsymm", 2 * M * N * N, TRIANGLE + M * N, M * N),
    ("blas.dtrsm(1, lower, thin, lower=1, overwrite_b=1)", "blas.dtrsm", N * N * K, TRIANGLE + N * K, N * K),
    ("linalg.lu_factor(square, overwrite_a=True)", "lapack.dgetrf", 2 * N**3 / 3),
    ("lapack.dgetrf(tall)", "lapack.dgetrf", M * N * N - N**3 / 3),
    ("linalg.lu_solve((lu, pivots), thin)", "lapack.dgetrs", 2 * N * N * K),
    ("lapack.dgesv(square, thin, 1, 1)", "lapack.dgesv", 2 * N**3 / 3 + 2 * N * N * K),
    ("lapack.dgetri(lu, pivots)", "lapack.dgetri", 4 * N**3 / 3),
    ("lapack.dpotrf(positive)", "lapack.dpotrf", N**3 / 3, N * N, N * N),
    ("lapack.dpotrf(-positive)", "lapack.dpotrf", None),
    ("lapack.dpotrs(lower, x, lower=1)", "lapack.dpotrs", 2 * N * N, TRIANGLE + N, N),
    ("lapack.dposv(positive, thin)", "lapack.dposv", N**3 / 3 + 2 * N * N * K),
    ("lapack.dtrtrs(lower, thin, lower=1)", "lapack.dtrtrs", N * N * K, TRIANGLE + N * K, N * K),
    ("lapack.dtrtri(lower, lower=1)", "lapack.dtrtri", N**3 / 3),
    ("lapack.dgeqrf(tall)", "lapack.dgeqrf", 2 * M * N * N - 2 * N**3 / 3),
    ("lapack.dgeqrf(tall, lwork=-1)[2]", "lapack.dgeqrf", 0, 0, 0),
    ("lapack.dorgqr(tall, x)", "lapack.dorgqr", 2 * M * N * N - 2 * N**3 / 3),
    ("lapack.dsyevd(positive)", "lapack.dsyevd", None, N * N, N * N + N),
    ("linalg.lu(square)", "scipy.linalg.lu", 2 * N**3 / 3),
    ("linalg.det(square)", "scipy.linalg.det", 2 * N**3 / 3),
    ("linalg.cholesky(np.array([positive] * 2))", "scipy.linalg.cholesky", 2 * N**3 / 3),
    ("linalg.solve(square, thin)", "scipy.linalg.solve", 2 * N**3 / 3 + 2 * N * N * K, N * N + N * K, N * K),
    ("linalg.solve(positive, x)", "scipy.linalg.solve", N**3 / 3 + 2 * N * N),
    ("linalg.solve(positive, x, assume_a='gen')", "scipy.linalg.solve", 2 * N**3 / 3 + 2 * N * N),
    ("linalg.solve(lower, x)", "scipy.linalg.solve", N * N),
    ("linalg.solve(band.toarray(), x)", "scipy.linalg.solve", None),
    ("linalg.inv(stack)", "scipy.linalg.inv", 4 * 2 * N**3, 4 * N * N, 4 * N * N),
    ("fft.fft(spectrum, axis=0)", "scipy.fft.fft", 17 * fft_flops(16), 2 * 16 * 17, 2 * 16 * 17),
    ("fft.ifft2(spectrum, overwrite_x=True)", "scipy.fft.ifft", fft_flops(16 * 17)),
    ("fft.fft(image)", "scipy.fft.fft", 16 * fft_flops(32) / 2, 512, 1024),
    ("fft.rfft(image)", "scipy.fft.rfft", 16 * fft_flops(32) / 2, 512, 2 * 16 * 17),
    ("fft.irfftn(spectrum)", "scipy.fft.irfft", fft_flops(512) / 2, 2 * 16 * 17, 512),
    ("fft.dct(image, overwrite_x=True)", "scipy.fft.dct", 16 * fft_flops(32) / 2, 512, 512),
    # The indices have 4 bytes.
    ("csr @ x", "sparse.csr_matvec", 2 * STORED, 1.5 * STORED + (N + 1) / 2 + 2 * N, N),
    ("csc @ x", "sparse.csc_matvec", 2 * STORED, 1.5 * STORED + (N + 1) / 2 + 2 * N, N),
    ("coo @ x", "sparse.coo_matvec", 2 * STORED, 2 * STORED + 2 * N, N),
    ("band @ x", "sparse.dia_matvec", 2 * STORED, STORED + 1.5 + 2 * N, N),
    ("bsr @ x", "sparse.bsr_matvec", 2 * 27),
    ("csr @ thin", "sparse.csr_matvecs", 2 * STORED * K),
    ("bsr @ thin", "sparse.bsr_matvecs", 2 * 27 * K),
    ("(csr @ csr).toarray()", "sparse.csr_matmat", 2 * (9 * (N - 2) + 4 * 2)),
    ("distance.cdist(wide, thin)", "spatial.cdist_euclidean", 3 * M * N * K, (M + N) * K, M * N),
    ("distance.cdist(wide, thin, 'cosine')", "spatial.cdist_cosine", 2 * M * N * K, (M + N) * K, M * N),
    ("distance.cdist(wide, thin, 'canberra')", "spatial.cdist_canberra", None),
    ("distance.pdist(wide, 'cityblock')", "spatial.pdist_cityblock", 3 * K * M * (M - 1) / 2),
    ("ndimage.correlate1d(image, x, output=image)", "ndimage.correlate1d", 2 * N * 512, 512 + N, 512),
    ("ndimage.convolve(image, np.eye(3))", "ndimage.correlate", 2 * 3 * 512, 512 + 9, 512),
    ("ndimage.uniform_filter1d(image, 7)", "ndimage.uniform_filter1d", 3 * 512, 512, 512),
    ("signal.convolve2d(image, thin, 'valid')", "signal.convolve2d", 2 * N * K * 8 * 28, 512 + N * K, 8 * 28),
    ("signal.correlate(image, thin, 'valid', 'direct')", "signal.correlate", 2 * N * K * 8 * 28),
    ("signal.lfilter([1, 2, 3], [1, 0.5], image)", "signal.lfilter", 9 * 512, 512 + 5, 512),
    ("signal.sosfilt(sections, image)", "signal.sosfilt", 9 * 3 * 512),
    ("signal.upfirdn(long, image, up=3, down=2)", "signal.upfirdn", 2 * (M / 3) * 16 * 53),
]


def bits(value):
    if isinstance(value, tuple):
        return [bits(item) for item in value]
    return np.asarray(value).tobytes()


def run(statement, **flags):
    """The bits of the result and of every array afterwards, and the profile if there are flags."""
    names = operands()
    with warnings.catch_warnings(record=True) as seen:
        if flags:
            profiler.start(**flags)
        result = eval(statement, names)
        profiler.stop()
    arrays = {name: bits(value) for name, value in names.items() if isinstance(value, np.ndarray)}
    return bits(result), arrays, len(seen)


def skip_without_model(name):
    """scipy.linalg's own kernels come and go."""
    if name in ("scipy.linalg.solve", "scipy.linalg.inv") and VERSION < (1, 17):
        pytest.skip("before SciPy 1.17 this goes to LAPACK's wrappers")
    if name == "scipy.linalg.cholesky" and VERSION < (1, 18):
        pytest.skip("before SciPy 1.18 this goes to LAPACK's wrappers")


def only_row(name):
    (op,) = (op for op in profiler.result().ops if op.name == name)
    return op


@pytest.mark.parametrize("case", CASES, ids=[case[0] for case in CASES])
def test_cost_and_extra_runs(case):
    statement, name, flops, *elements = case
    skip_without_model(name)
    assert run(statement, warmup=2, rerun=3) == run(statement)
    op = only_row(name)
    assert (op.library, op.calls, op.flops) == ("scipy", 1, flops if flops is None else round(flops))
    runs_once = name == "scipy.linalg.lu" and VERSION < (1, 18)
    assert (op.runs, op.once) == ((1, ("unsafe",)) if runs_once else (4, ()))
    if elements:
        assert [op.bytes_in / 8, op.bytes_out / 8] == elements


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("linalg.solve(square, thin, overwrite_a=True, overwrite_b=True)", "scipy.linalg.solve"),
        ("linalg.inv(square, overwrite_a=True)", "scipy.linalg.inv"),
        ("lapack.dgesdd(square * np.nan)[3]", "lapack.dgesdd"),
        ("lapack.dgetrf(np.ones((0, 0)))", "lapack.dgetrf"),
        ("blas.dscal(2, [1.0, 2.0])", "blas.dscal"),
        ("ndimage.median_filter(image, 3)", "ndimage.rank_filter"),
    ],
)
def test_what_is_not_safe_runs_once(statement, name):
    skip_without_model(name)
    assert run(statement, warmup=2, rerun=3) == run(statement)
    op = only_row(name)
    assert (op.runs, len(op.once)) == (1, 1)
