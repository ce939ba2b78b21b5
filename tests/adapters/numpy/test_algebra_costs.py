"""Products, factorisations and transforms. op_costs.operands has the arrays."""

from math import log2

import numpy as np
import pytest
from op_costs import calls_by_name, named_cost, op_of, profile_of, table

from profiling import op_named


@table(
    ("m @ n", "matmul", 256, 120, 2 * 3 * 5 * 4),
    ("t @ n", "matmul", 352, 240, 2 * 2 * 3 * 5 * 4),
    ("v @ w", "matmul", 192, 8, 24),
    ("m @ m.T", "matmul", 96, 72, 2 * 3 * 3 * 4),
    ("s @= s", "matmul", 288, 288, 2 * 6**3),
    ("np.matmul(m.T, n, axes=[(1, 0), (0, 1), (0, 1)])", "matmul", 256, 120, 120),
    ("np.dot(m, n)", "dot", 256, 120, 120),
    ("m.dot(n)", "dot", 256, 120, 120),
    ("np.dot(m, 2.0)", "dot", 96, 96, 12),
    ("np.inner(m, t)", "inner", 288, 144, 2 * 3 * 6 * 4),
    ("np.vdot(z, z)", "vdot", 192, 16, 24),
    ("np.tensordot(t, m, 2)", "tensordot", 288, 16, 48),
    ("np.einsum('ij,jk->ik', m, n)", "einsum", 256, 120, 120),
    ("np.einsum(b'ij,jk->ik', m, n)", "einsum", 256, 120, 120),
    ("np.einsum(m, [0, 1], n, [1, 2])", "einsum", 256, 120, 120),
    ("np.einsum('...j, jk', t, n)", "einsum", 352, 240, 240),
    ("np.einsum('i,i->i', v, w)", "einsum", 192, 96, 12),
    ("np.einsum('i,i,i->', v, w, f)", "einsum", 240, 8, 36),
    ("np.einsum('ij->j', m)", "einsum", 96, 32, 12),
    ("np.einsum('ij->ji', m)", "einsum", 0, 0, 0),
    ("np.einsum('ii', s)", "einsum", None, 8, 6),
)
def test_products(statement, expected):
    assert named_cost(statement) == expected


@table(
    ("np.vecdot(t, m)", "vecdot", 288, 48, 48),
    ("np.vecdot(m, m, axis=0)", "vecdot", 96, 32, 24),
    ("np.matvec(n.T, m)", "matvec", 256, 120, 120),
    ("np.vecmat(m, n)", "vecmat", 256, 120, 120),
)
def test_products_of_numpy_2(statement, expected):
    if not hasattr(np, expected[0]):
        pytest.skip("this NumPy does not have it")
    assert named_cost(statement) == expected


def test_an_optimised_einsum_leaves_the_operations_to_its_products():
    profile = profile_of("np.einsum('ij,jk,kl->il', m, n, n.T, optimize=['einsum_path', (0, 1), (0, 1)])")
    assert op_named(profile, "einsum").relay
    assert sum(op.flops or 0 for op in profile.ops) == 2 * 3 * 5 * 4 + 2 * 3 * 4 * 5


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("lengths", [(12, 1), (12, 4), (12, 5), (4, 12), (6, 6)])
@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_a_convolution_counts_its_terms(name, lengths, mode):
    # With ones, each output is the number of its terms.
    terms = getattr(np, name)(np.ones(lengths[0]), np.ones(lengths[1]), mode)
    found = named_cost(f"np.{name}(a, b, {mode!r})", f"a, b = map(np.ones, {lengths})")
    assert found == (name, 8 * sum(lengths), terms.nbytes, 2 * terms.sum())


@table(
    ("np.linalg.solve(s, b)", "linalg.solve", 336, 48, 144 + 72),
    ("np.linalg.solve(s, s)", "linalg.solve", 288, 288, 144 + 6 * 72),
    ("np.linalg.solve(pair, one)", "linalg.solve", 864, 576, 2 * (144 + 6 * 72)),
    ("np.linalg.inv(s)", "linalg.inv", 288, 288, 432),
    ("np.linalg.inv(pair)", "linalg.inv", 576, 576, 864),
    ("np.linalg.det(s)", "linalg.det", 288, 8, 144),
    ("np.linalg.slogdet(s)", "linalg.slogdet", 288, 16, 144),
    ("np.linalg.cholesky(s)", "linalg.cholesky", 288, 288, 72),
    ("np.linalg.qr(m.T, 'r')", "linalg.qr", 96, 72, 2 * 4 * 9 - 18),
    ("np.linalg.qr(m.T)", "linalg.qr", 96, 96 + 72, 2 * (2 * 4 * 9 - 18)),
    ("np.linalg.eigh(s)", "linalg.eigh", 288, 336, None),
    ("np.linalg.svd(m)", "linalg.svd", 96, 72 + 24 + 128, None),
)
def test_factorisations(statement, expected):
    setup = "b = np.ones(6); pair = np.stack([s, s]); one = s[None].copy()"
    assert named_cost(statement, setup) == expected


def complex_fft(points, transforms=1):
    return round(transforms * 5 * points * log2(points))


def real_fft(points, transforms=1):
    return round(transforms * 2.5 * points * log2(points))


@table(
    ("np.fft.fft(z)", "fft.fft", 192, 192, complex_fft(12)),
    ("np.fft.ifft(m, axis=0)", "fft.ifft", 96, 192, complex_fft(3, 4)),
    ("np.fft.fft(z, 32)", "fft.fft", 192, 512, complex_fft(32)),
    ("np.fft.fft(z, n=4)", "fft.fft", 64, 64, complex_fft(4)),
    ("np.fft.rfft(v)", "fft.rfft", 96, 112, real_fft(12)),
    ("np.fft.rfft(v, 5)", "fft.rfft", 40, 48, real_fft(5)),
    ("np.fft.irfft(z)", "fft.irfft", 192, 176, real_fft(22)),
    ("np.fft.irfft(z, 12)", "fft.irfft", 7 * 16, 96, real_fft(12)),
    ("np.fft.irfft(z, 4)", "fft.irfft", 3 * 16, 32, real_fft(4)),
    ("np.fft.hfft(z)", "fft.hfft", 192, 176, real_fft(22)),
    ("np.fft.ihfft(v)", "fft.ihfft", 96, 112, real_fft(12)),
    ("np.fft.fft2(t)", "fft.fft2", 192, 384, complex_fft(12, 2)),
    ("np.fft.fft2(t, axes=None)", "fft.fft2", 192, 384, complex_fft(24)),
    ("np.fft.fft2(m, (2, 8))", "fft.fft2", 2 * 4 * 8, 256, complex_fft(16)),
    ("np.fft.fftn(t)", "fft.fftn", 192, 384, complex_fft(24)),
    ("np.fft.fftn(t, axes=(0, 2))", "fft.fftn", 192, 384, complex_fft(8, 3)),
    ("np.fft.rfft2(n)", "fft.rfft2", 160, 192, real_fft(20)),
    ("np.fft.rfftn(t, axes=(2, 1))", "fft.rfftn", 192, 256, real_fft(12, 2)),
    ("np.fft.irfft2(m)", "fft.irfft2", 96, 144, real_fft(18)),
    ("np.fft.fftshift(z)", "fft.fftshift", 192, 192, 0),
)
def test_transforms(statement, expected):
    assert named_cost(statement) == expected


@pytest.mark.parametrize(
    ("statement", "shape"),
    [
        ("m @ n", "m=3 n=5 k=4"),
        ("t @ n", "batch=2 m=3 n=5 k=4"),
        ("v @ w", "m=1 n=1 k=12"),
        ("s @= s", "m=6 n=6 k=6"),
        ("np.dot(t, n)", "m=6 n=5 k=4"),
    ],
)
def test_a_product_shows_m_n_and_k(statement, shape):
    assert [str(share) for share in op_of(statement, record_shape=1).shapes] == [shape]


def test_multi_dot_relays_to_its_products():
    profile = profile_of("np.linalg.multi_dot([m, n, n.T])")
    assert calls_by_name(profile)["dot"] == 2
    assert op_named(profile, "linalg.multi_dot").relay
