"""Small programs for each cause, in many spellings, and near misses that must get no finding.

Each leaves `result`. The line to be named ends in `# here`. `slow` names the ops that get a made-up long time.
"""

# A case reads best on one line.
# ruff: noqa: E501

import textwrap
from typing import NamedTuple

OPENING = """\
import numpy as np
rng = np.random.default_rng(0)
def values(*shape):
    return rng.uniform(0.5, 1.5, shape)
"""
TORCH_OPENING = """\
import torch
def tensor(*shape):
    return torch.from_numpy(values(*shape)).float()
"""


class Case(NamedTuple):
    kind: str | None
    slow: tuple[str, ...]
    source: str
    code: str | None  # A part of the code that is shown; None if there is none.
    words: str
    tolerance: float | None  # None if the result is meant to change.


CASES: dict[str, Case] = {}


def case(name, kind, slow, source, code=None, words="", tolerance=1e-9, into=CASES):
    source = textwrap.dedent(source).lstrip("\n")
    is_torch = "torch" in source or "tensor(" in source
    tolerance = tolerance and max(tolerance, 1e-4 * is_torch)
    assert name not in into
    into[name] = Case(
        kind, tuple(slow.split()), OPENING + TORCH_OPENING * is_torch + source, code, words, tolerance
    )


def line(name, kind, slow, setup, statement, *more, turns=4, **options):
    """A statement in a loop. `setup` may hold several, with semicolons."""
    case(name, kind, slow, f"{setup}\nfor i in range({turns}):\n    {statement}  # here\n", *more, **options)


# fmt: off
PAIRS, POINTS = "pairs = values(50_000, 2)", "p = values(30_000, 3); c = values(3); w = values(30_000)"
line("sum of pairs", "short_axis", "sum", PAIRS, "result = pairs.sum(axis=1)", "result = pairs[:, 0] + pairs[:, 1]", "only 2 turns")
line("under an alias", "short_axis", "sum", f"import numpy as xp; {PAIRS}", "result = 2 * xp.sum(pairs, -1)", "2 * (pairs[:, 0] + pairs[:, 1])")
line("a module in a variable", "short_axis", "sum", f"lib = np; {PAIRS}", "result = lib.sum(pairs, axis=1)", "pairs[:, 0] + pairs[:, 1]")
case("a module as a parameter", "short_axis", "sum", f"{PAIRS}\ndef total(xp):\n    return xp.sum(pairs, axis=1)  # here\nresult = total(np)", "pairs[:, 0] + pairs[:, 1]")
line("imported by name", "short_axis", "max", f"from numpy import amax as top; {POINTS}", "result = top(p, axis=1, keepdims=True)", "np.maximum(np.maximum(")
line("mean of bytes", "short_axis", "mean", "image = (150 * values(100, 200, 3)).astype('u1')", "result = image.mean(2)", "astype(np.float64)")
line("column means", "short_axis", "mean", POINTS, "result = p.mean(axis=0)", "for j in range(3)")
line("channel deviations", "short_axis", "std", "image = values(100, 200, 3)", "result = image.std(axis=(0, 1), keepdims=True)", "np.std(image[..., j])")
line("lengths", "short_axis", "norm", POINTS, "result = np.linalg.norm(p, axis=1)", "einsum")
line("all of a comparison", "short_axis", "all", POINTS, "result = (p > 0.6).all(axis=1)", "x[:, 0] & x[:, 1] & x[:, 2]")
line("inside a comprehension", "short_axis", "sum", PAIRS, "result = [np.abs(pairs).sum(1) for _ in 'ab']", "(x := np.abs(pairs))")
line("a broadcast row", "short_axis", "subtract", POINTS, "result = p - c", "order='F'")
line("a broadcast in place", "short_axis", "multiply", f"{POINTS}; result = p", "p *= w[:, None]", "out=p")
line("torch's sum of pairs", "short_axis", "sum", "pairs = tensor(50_000, 2)", "result = pairs.sum(dim=1)", "pairs[:, 0] + pairs[:, 1]")
line("long rows", None, "sum", "x = values(300, 300)", "result = x.sum(axis=1), x.sum(axis=0)")
line("all of a narrow array", None, "sum multiply", POINTS, "result = p.sum(), p * p, p * 2")
line("a narrow array stored by columns", None, "sum subtract", f"{POINTS}; p = np.asfortranarray(p)", "result = p.sum(1), p - c")

TABLE = "table = np.arange(200_000, dtype=np.uint64)"
line("a key of another dtype", "conversion", "searchsorted", TABLE, "result = np.searchsorted(table, i + 7)", "table.dtype.type(i + 7)", "uint64 elements to float64")
line("a table with gaps", "conversion", "searchsorted", "t = np.sort(values(200_000, 2), 0)", "result = t[:, 0].searchsorted(1.0 + i / 9)", "ascontiguousarray(t[:, 0]")
line("a key of the table's dtype", None, "searchsorted", TABLE, "result = np.searchsorted(table, np.uint64(i))")
line("two lists", "conversion", "interp", "xs = list(range(3000)); ys = values(3000).tolist()", "result = np.interp(i + 0.5, xs, ys)", "np.interp(i + 0.5, xs_ready, ys_ready)", "list of 3,000")
line("a draw from a list", "conversion", "choice", "items = list(range(5000))", "result = rng.choice(items, 2)", "items_ready", "list of 5,000")
line("a list that is new each time", None, "array mean", "x = values(2000)", "result = np.array([i] * 2000), np.mean([v + i for v in range(2000)])")
line("byte order", "conversion", "multiply", "x = values(50_000).astype('>f4')", "result = x * i", "newbyteorder('=')", "swaps the bytes")
line("a float32 matrix", "conversion", "matmul", "m = values(400, 300).astype('f4'); v = values(4, 300)", "result = m @ v[i]", "m.astype(np.float64)", "400 × 300")
line("BLAS in C order", "conversion", "dgemv", "from scipy.linalg import blas; m = values(300, 300)", "result = blas.dgemv(1.0, m, m[i])", words="Fortran order")
line("a sparse matrix's dtype", "conversion", "csr_matvec", "import scipy.sparse as sp; m = sp.csr_matrix(values(200, 200), dtype='f4'); v = values(4, 200)", "result = m @ v[i]", "m.astype(np.float64)")
line("astype in a loop", "conversion", "astype", "m = values(300, 300) > 1; v = values(4, 300)", "result = m.astype(float) @ v[i]", "m_ready = m.astype(float)")
line("torch's conversion in a loop", "conversion", "to_copy", "m = tensor(300, 300).double(); v = tensor(4, 300)", "result = m.float() @ v[i]", "m_ready = m.float()")
case("a copy that the loop changes", None, "astype", """
    m = values(300, 300)
    for i in range(4):
        result = m.astype('f4')
        result[i] = 0
    for i in range(4):
        result = m.astype('f4').sum()
        m += 1
""")
case("a list of arrays", "conversion", "tensor", """
    rows = list(values(20, 500))
    batch = torch.tensor(rows)  # here
    result = batch.sum(1)
""", "torch.from_numpy(np.array(rows))", "one number at a time")

line("append", "growth", "append", "result = np.empty(0); chunk = values(500)", "result = np.append(result, chunk + i)", "result_parts.append(chunk + i)", "in 60 calls", turns=60)
case("vstack of a reused row on an attribute", "growth", "vstack", """
    class Log:
        def fill(self):
            self.rows, row = np.empty((0, 400)), np.empty(400)
            for count in range(60):
                row[:] = count
                self.rows = np.vstack([  # here
                    self.rows,
                    row,
                ])
            return self.rows
    result = Log().fill()
""", "rows_parts.append(np.copy(row))")
line("cat", "growth", "concatenate", "result = tensor(1, 500); x = tensor(2, 500)", "result = torch.cat((result, x * i), dim=0)", "torch.cat(result_parts, dim=0)", turns=60)
line("append to a long array", "growth", "append", "result = values(60_000); chunk = values(2000)", "result = np.append(result, chunk + i)", "result_parts.append(chunk + i)", turns=300)
line("growth that the loop reads", "growth", "append", "result = values(500)", "result = np.append(result, result[-500:] + 1)", None, "allocate the full size", turns=60)
line("growth by r_", "growth", "concatenate", "result = values(1); chunk = values(500)", "result = np.r_[result, chunk]", turns=60)
line("a frame that grows", "growth", "concatenate", "import pandas as pd; result = rows = pd.DataFrame(values(200, 3))", "result = pd.concat([result, rows + i], ignore_index=True)", "pd.concat(result_parts, ignore_index=True)", turns=30)
line("a sliding window", None, "concatenate", "result = values(9000); x = values(9)", "result = np.concatenate((result[9:], x))", turns=60)

case("slices by time step", "slice_gradient", "select_backward", """
    x = tensor(8, 40, 64).requires_grad_()
    total = 0
    for t in range(40):
        total = total + x[:, t].tanh()  # here
    total.sum().backward()
    result = x.grad
""", "x.unbind(1)", "40 slices")
case("assignments to slices", "slice_gradient", "copy", """
    w, out = tensor(512).requires_grad_(), torch.zeros(40, 512)
    for t in range(40):
        out[t] = w * t  # here
    out.sum().backward()
    result = w.grad
""", None, "torch.stack")
case("a few slices", None, "select_backward", "x = tensor(3, 9000).requires_grad_()\n(x[0] * x[1] + x[2]).sum().backward()\nresult = x.grad")

AB = "a = values(200, 300); b = values(200, 300); v = values(300)"
line("windows", "product", "multiply sum", "window = values(4, 5, 5, 8); weights = values(5, 5, 8, 32)", "result = np.sum(window[..., None] * weights, axis=(1, 2, 3))", "np.tensordot(window, weights, ([1, 2, 3], [0, 1, 2]))")
line("a matrix product by hand", "product", "multiply sum", "a = values(40, 50); b = values(50, 60)", "result = (a[:, :, None] * b[np.newaxis]).sum(1)", "result = a @ b")
line("row by row", "product", "multiply sum", AB, "result = (a * b).sum(axis=-1, keepdims=True)", "einsum('ab,ab->a', a, b)[:, None]")
line("a weighted mean", "product", "multiply mean", AB, "result = np.mean(np.multiply(a, v), axis=1)", "a @ v / a.shape[1]")
line("a sum of squares", "product", "square power sum", AB, "result = np.sum((a - b) ** 2)", "x = a - b")
line("torch's matrix times a vector", "product", "multiply sum", "a = tensor(200, 300); v = tensor(300)", "result = a.mul(v).sum(1)", "a @ v")
case("terms on an earlier line", "product", "multiply sum", f"""
    {AB}
    def total():
        terms = a * v
        other = 1
        return terms.sum(axis=1) + other  # here
    result = total(), total()
""", "other = 1\nreturn (a @ v) + other")
case("terms that are kept", None, "multiply sum", f"{AB}\nterms = a * v\nresult = terms.sum(axis=1), terms")

XY = "x = values(100, 16); y = values(80, 16)"
line("squared distances", "pairwise", "subtract sum", XY, "result = ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)", "cdist(x, y, 'sqeuclidean')")
case("distances over two lines", "pairwise", "subtract", f"""
    {XY}
    gaps = y - x[:, np.newaxis]  # here
    result = np.linalg.norm(gaps, axis=2)
""", "cdist(x, y)")
line("torch's distances", "pairwise", "subtract", "x = tensor(100, 16); y = tensor(80, 16)", "result = (x.unsqueeze(1) - y).pow(2).sum(2)", "torch.cdist(", tolerance=1e-3)

M = "a = values(200, 200); b = values(200, 200); x = values(200); alpha = 0.5"
line("scaled first", "product_order", "multiply", M, "result = alpha * a @ x", "alpha * (a @ x)")
line("a chain from the left", "product_order", "matmul", M, "result = a @ b @ a.T @ x", "a @ (b @ (a.T @ x))")
case("a chain over two lines", "product_order", "", f"""
    {M}
    for i in range(4):
        both = a @ b  # here
        result = both @ x
""", "\n# here\nresult = a @ (b @ x)")
line("a chain of dots", "product_order", "matmul", M, "result = np.dot(x, a.dot(b))", "x @ a @ b")
line("an outer product", "product_order", "outer", M, "result = np.outer(x, x + 1) @ x", "x * ((x + 1) @ x)")
line("a trace", "product_order", "matmul", M, "result = np.trace(a @ b)", "einsum('ij,ji->', a, b)")
line("diagonal factors", "product_order", "matmul", M, "result = np.diag(x) @ a @ np.diag(1 / x)", "np.reshape(x, (-1, 1)) * a * (1 / x)")
case("a diagonal whose name is written elsewhere", "product_order", "matmul", f"""
{M}
def clear(x, d):
    x[0] = d[0] = 0
def scale():
    d = np.diag(x)
    return d @ a @ np.diag(x)  # here
result = scale()
""")
case("a diagonal that is filled in", None, "matmul", f"{M}\nd = np.diag(x)\nd[0] = 1\nresult = d @ a  # here")
line("torch's chain", "product_order", "matmul", "a = tensor(200, 200); x = tensor(200, 2)", "result = torch.mm(a, a).mm(x)", "a @ (a @ x)")
line("square products", None, "matmul", M, "result = a @ b @ a, a @ (b @ x)")
line("a diagonal that is taken", None, "matmul", M, "result = np.diag(a) @ b")

S = "a = values(150, 150) + 150 * np.eye(150); b = values(4, 150)"
line("an inverse", "inverse", "inv", S, "result = np.linalg.inv(a + i) @ b[i]", "np.linalg.solve(a + i, b[i])")
line("an inverse on the right", "inverse", "inv", f"from scipy.linalg import inv; {S}", "result = b.dot(inv(a + i))", "scipy.linalg.solve((a + i).T, b.T, check_finite=False).T")
line("torch's inverse", "inverse", "inv", "a = tensor(150, 150) + 150 * torch.eye(150); b = tensor(150)", "result = (a + i).inverse() @ b", "torch.linalg.solve(a + i, b)")
line("an inverse times a number", None, "inv", S, "result = np.dot(np.linalg.inv(a + i), 2.0)")
line("a pseudo-inverse", "inverse", "svd", "a = values(200, 60); b = values(200)", "result = np.linalg.pinv(a + i) @ b", "lstsq(a + i, b, rcond=None)[0]")
case("normal equations", "inverse", "inv", """
    x, y = values(300, 100), values(300)
    inverse = np.linalg.inv(x.T @ x)  # here
    result = inverse @ x.T @ y
""", "np.linalg.solve(x.T @ x, x.T @ y)")
case("an inverse that serves a loop", None, "inv", f"{S}\ninverse = np.linalg.inv(a)\nresult = [inverse @ row for row in b]")
case("an inverse that is wanted", None, "inv", f"{S}\ninverse = np.linalg.inv(a)\nresult = inverse @ b[0], inverse[0, 0]")

line("one matrix for many solves", "factorization", "solve", f"{S}; result = b[0]", "result = np.linalg.solve(a, 150 * result)", "a_lu = scipy.linalg.lu_factor(a)", turns=8)
line("sparse solves", "factorization", "gssv", f"import scipy.sparse.linalg as sl, scipy.sparse as sp; {S}; a = sp.csc_matrix(a)", "result = sl.spsolve(a, b[i])", "splu")
line("torch's solves", "factorization", "solve", "a = tensor(150, 150) + 150 * torch.eye(150); b = tensor(4, 150)", "result = torch.linalg.solve(a, b[i])", "lu_solve(*a_lu")
STEP = f"{S}\ndef step(matrix, state):\n    {{}}\n    return np.linalg.solve(matrix, 150 * state)  # here\n"
STEPS = "result = b[0]\nfor i in range(8):\n    result = step(a, result)\n"
case("solves in a function", "factorization", "solve", STEP.format("state = state + 1") + STEPS)
case("a function that changes its matrix", None, "solve", STEP.format("matrix[0, 0] += 1") + STEPS)
case("a function that changes a global", None, "solve", STEP.format("a[0, 0] += 1") + STEPS)
case("a global converted in a function", "conversion", "array", """
    WEIGHTS = values(3000).tolist()
    def score(x):
        return np.array(WEIGHTS) @ x  # here
    result = [score(row) for row in values(4, 3000)]
""")
line("a matrix that changes", None, "solve", S, "result = np.linalg.solve(a, b[i]); a[i, i] += 1")

X = "x = values(20_000); d = values(20, 2000); k = 5"
case("a count that may be None", None, "argsort", "def ranked(x, top_k=None):\n    return np.argsort(x)[:top_k]\nresult = ranked(values(20_000))")
line("the least ten", "sort", "sort", X, "result = np.sort(x)[:10]", "np.sort(np.partition(x, min(10, x.shape[0] - 1))[:10])", "only 10 are")
line("the best, in order", "sort", "argsort", X, "result = (-x).argsort()[::-1][:k]", "argpartition(keys, -min(k, keys.shape[0]))")
line("items by rank", "sort", "argsort", f"{X}; items = np.arange(20_000)", "result = items[np.argsort(x)][-k:]", "argpartition(x, -min(k, x.shape[0]))")
line("neighbours", "sort", "argsort", X, "result = np.argsort(d, axis=1)[:, 1 : k + 1]", "take_along_axis")
line("the median", "sort", "sort", X, "result = np.sort(x)[len(x) // 2]", "np.partition(x, len(x) // 2)[len(x) // 2]")
line("torch's best", "sort", "sort", "x = tensor(20_000)", "result = x.sort(descending=True).values[:5]", "x.topk(min(5, x.shape[0]), largest=True).values")
line("torch's last", "sort", "sort", "x = tensor(8, 2000)", "result = torch.argsort(x)[..., -3:]", "indices.flip(1)")
case("an order kept in a variable", "sort", "argsort", f"""
    {X}
    def best(scores, count=3):
        order = np.argsort(scores)  # here
        return order[-count:]
    result = best(x), best(-x)
""", "argpartition(scores, -min(count, scores.shape[")
line("most of a sort", None, "sort argsort", X, "result = np.argsort(x)[:15_000]")
line("a few rows of a sort", None, "sort", X, "result = np.sort(d)[:2]")
case("both ends and all", None, "argsort", f"{X}\norder = np.argsort(x)\nresult = order[:3], x[order]")

case("float16 on several lines", "dtype", "multiply", """
    h = values(50_000).astype(np.float16)
    for i in range(4):
        square = h * h  # here
        result = square + h
""", "h_float32 * h_float32", "4 calls in float16", 2e-3)
line("long double", "dtype", "multiply", "x = values(50_000).astype(np.longdouble)", "result = x * i", "np.float64", "16 digits")
line("float16 that is only stored", None, "astype", "x = values(50_000)", "result = (x + i).astype(np.float16)")

R = "r = values(50_000)"
line("an inverse cube", "power", "power", R, "result = r**-1.5", "1 / (r * np.sqrt(r))")
line("two powers", "power", "power", R, "result = 2 * r**3 - np.power(r + 1, 4)", "x = r + 1\nresult = 2 * (r * r * r) - ((x * x) ** 2)")
line("a power in place", "power", "power", f"{R}; result = r", "r **= 3", "r[...] = r * r * r", turns=2)
line("a fixed base", "power", "power", R, "result = 10 ** r", "np.exp(r * 2.30258")
line("torch's power", "power", "power", "r = tensor(50_000)", "result = r.pow(2.5)", "r * r * torch.sqrt(r)")
line("any other power", None, "power", R, "result = r**0.37")

line("a prime length", "fft_length", "rfft", "x = values(10_007)", "result = np.fft.rfft(x)", "n=10125", "frequency grid", None)
line("SciPy's FFT", "fft_length", "fft", "from scipy import fft; x = values(211, 223) + 0j", "result = fft.fft2(x)", "s=(216, 225)", "223 points", None)
line("torch's FFT", "fft_length", "fft_r2c", "x = tensor(2 * 5003, 2)", "result = torch.fft.rfft(x, dim=0)", "n=10125", "factor 5,003", None)
line("a fast length", None, "rfft", "x = values(10_007, 8)", "result = np.fft.rfft(x, 10_240, 0), np.fft.rfft(x)")

line("subnormal numbers", "subnormal", "multiply", "x = values(50_000) * 1e-310", "result = x * 0.5 + 1", "np.finfo(x.dtype).tiny", "loses values")
line("torch's subnormal numbers", "subnormal", "multiply", "x = tensor(50_000) * 1e-40", "result = x * 0.5", None, "set_flush_denormal")
line("zeros and small numbers", None, "multiply", "x = values(50_000) * 1e-300; x[::2] = 0", "result = x * 0.5")

P = "result = p = values(200, 200); q = values(200, 200)"
line("a minimum", "copy_into_place", "setitem", P, "p[:] = np.minimum(p, q)", "np.minimum(p, q, out=p)")
line("a product into a row", "copy_into_place", "setitem", "result = values(4, 50_000); x = values(50_000)", "result[i] = x * i", "np.multiply(x, i, out=result[i])")
line("a stack into place", "copy_into_place", "setitem", "result = values(2, 50_000); x = values(50_000)", "result[:] = np.vstack([x, x])", None, "so use np.concatenate")
line("torch's copy", "copy_into_place", "copy", "result = p = tensor(200, 200); q = tensor(200, 200)", "p.copy_(p + q)", "torch.add(p, q, out=p)")
line("a shifted view of the target", None, "setitem", P, "p[1:] = p[:-1] + q[1:]")
line("an index array", None, "setitem", f"{P}; rows = np.arange(200)", "p[rows] = p + q")

I = "rows = rng.integers(-50, 50, 20_000); columns = rows[::-1].copy(); w = values(20_000)"  # noqa: E741
line("a histogram", "scatter", "add.at", f"{I}; result = np.zeros((50, 50))", "np.add.at(result, (rows, columns), w)", "ravel_multi_index")
line("counts", "scatter", "add.at", f"{I}; result = np.zeros(50)", "np.add.at(result, rows, 1)", "minlength=result.size")
line("rows added up", "scatter", "add.at", f"{I}; result = np.zeros((50, 3)); w = values(20_000, 3)", "np.add.at(result, rows, w)", "for column in w.T")

line("a long filter", "convolution", "convolve", "x = values(20_000); h = values(1000)", "result = np.convolve(x, h, mode='same')", "fftconvolve(x, h, 'same')", "time to import scipy.signal")
line("a template", "convolution", "convolve2d", "from scipy import signal; x = values(100, 100); h = values(15, 15)", "result = signal.correlate2d(x, h, 'valid')", "method='fft'")
line("a short filter", None, "convolve", "x = values(20_000); h = values(9)", "result = np.convolve(x, h)")

CSR = "import scipy.sparse as sp; m = sp.csr_matrix(values(300, 300))"
line("columns of CSR", "sparse_format", "get_csr_submatrix", CSR, "result = m[:, i].toarray()", "m_csc = m.tocsc()", turns=20)
line("new entries in CSR", "sparse_format", "csr_sample_offsets", "import scipy.sparse as sp, warnings; m = sp.eye(300, format='csr'); result = 0", "with warnings.catch_warnings(record=True): warnings.simplefilter('ignore'); m[i, i + 1] = 1", None, "coo_array", turns=20)

line("integers", "blas", "matmul", "a = rng.integers(0, 9, (200, 200))", "result = a @ a", "(a_float @ a_float).astype(np.int64)")
line("einsum", "blas", "einsum", M, "result = np.einsum('ij,jk', a, b)", "optimize=True")
line("dot past two dimensions", "blas", "matmul", "a = values(8, 50, 200); b = values(200, 200)", "result = a.dot(b)", "tensordot")
line("a transposed operand", "strided", "add", M, "result = a + b.T", "np.ascontiguousarray(b.T)")
line("a float64 gain", "upcast", "multiply", "x = values(200, 200).astype('f4'); gain = values(200)", "result = x * gain", "gain.astype(np.float32)", tolerance=1e-6)

case("a package's own loop", None, "", "from scipy import optimize\nresult = optimize.minimize(optimize.rosen, np.zeros(6), method='Nelder-Mead').x")

# The time of these is outside ops, and is made up as a sample on the line.
FRAME = "import pandas as pd; df = pd.DataFrame({'k': np.arange(60) % 6, 'x': values(60), 'y': values(60)})"
line("rows of a frame", "callback", "python", FRAME, "result = df.apply(lambda row: row['x'] * row.y + 1, axis=1)", "df['x'] * df['y'] + 1", "each row")
line("groups", "callback", "python", FRAME, "result = df.groupby('k')['x'].transform(lambda s: (s - s.mean()) / s.std())", ".transform('std')", "each group")
line("along an axis", "callback", "python", "a = values(50, 8)", "result = np.apply_along_axis(lambda v: v.max() - np.min(v), 1, a)", "np.max(a_array, axis=1, keepdims=True)")
line("rows scaled", "callback", "python", "a = values(50, 8)", "result = np.apply_along_axis(lambda v: v / v.sum(), 0, a)", "a_array / np.sum(a_array, axis=0, keepdims=True)")
case("a vectorized function", "callback", "python", """
    import math
    def ramp(value, low):
        '''A docstring.'''
        gap = value - low
        if gap < 0 or gap > 9:
            return 0.0
        return math.exp(gap)
    ramps, x = np.vectorize(ramp), values(100)
    result = ramps(x, 1.0)  # here
""", "np.where((x_array - 1.0 < 0) | (x_array - 1.0 > 9), 0.0, np.exp(x_array - 1.0))", "calling ramp from Python")
line("a library's function", "callback", "python", "import math; x = values(100)", "result = np.vectorize(math.atan)(x)", "x_array = np.asarray(x)\nresult = np.arctan(x_array)", "calling math.atan")
line("a reduction of each row", "callback", "python", "a = values(50, 8)", "result = np.apply_along_axis(np.median, 1, a)", "np.median(a_array, axis=1")
line("a dict", None, "python", f"{FRAME}; names = dict.fromkeys(range(6), 'a')", "result = df['k'].map(names)")
line("a function beyond rewriting", "callback", "python", FRAME, "result = df['x'].map(lambda v: len(str(v)))", None)
line("a method by name", None, "python", FRAME, "result = df.groupby('k')['x'].transform('mean')")
line("another library's map", None, "python", "from concurrent.futures import ThreadPoolExecutor as Pool", "with Pool(1) as pool: result = list(pool.map(lambda v: v, [1]))")

STEPPER = """
    class Heat:
        def __init__(self):
            self.a, self.u = values(300, 300) + 300 * np.eye(300), values(300)
        def step(self):
            self.u = np.linalg.solve(self.a, self.u)  # here
        def stiffen(self):
            {}
    heat, others = Heat(), [Heat() for _ in range(8)]
    for {} in others:
        heat.step()
        heat.stiffen()
    result = heat.u
"""
case("a matrix that a method solves with", "factorization", "solve", STEPPER.format("self.u += 1", "_"))
case("a matrix that another method changes", None, "solve", STEPPER.format("self.a += 1", "_"))
case("a matrix that another method changes by a view", None, "solve", STEPPER.format("row = self.a[0]; row[0] += 1", "_"))
HOLDER = """
    class Holder:
        def __init__(self, a):
            self.a = a
            self.diagonal = self.a.reshape(-1)[::301]
        def heat(self):
            self.diagonal += 1
        def step(self, x):
            return np.linalg.solve(self.a, x)
    a, result = values(300, 300) + 300 * np.eye(300), values(300)
    holder = Holder(a)
    for i in range(8):
        {}
        result = holder.step(result)
"""
case("a held matrix that changes by a view", None, "solve", HOLDER.format("holder.heat()"))
for change in ("a += 1", "setattr(holder, 'a', a + i)", "holder.__init__(a + i)"):
    case(f"a held matrix and {change}", None, "solve", HOLDER.replace("self.diagonal += 1", "pass").format(change))
case("a held matrix that stays", "factorization", "solve", HOLDER.replace("self.diagonal += 1", "pass").replace("a, x)", "a, x)  # here").format("pass"))
case("the matrices of several objects", None, "solve", STEPPER.format("pass", "heat"))
# fmt: on
