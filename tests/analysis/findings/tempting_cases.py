"""Programs whose obvious fix would be wrong. Each leaves `result`, which any code offered must keep.

`kind` is the finding that must stay, or None if it may go with the code. `code` is a part of the code that
must still be offered.
"""

# A case reads best on one line.
# ruff: noqa: E501

from functools import partial

import cause_cases

TEMPTING: dict[str, cause_cases.Case] = {}
case, line = partial(cause_cases.case, into=TEMPTING), partial(cause_cases.line, into=TEMPTING)

# fmt: off
case("a piece that the loop rewrites", "growth", "append", """
    state, result = np.zeros(200), np.empty((0, 200))
    for _ in range(300):
        state += 1.0
        result = np.append(result, [state], axis=0)
""")
case("a growing array that a method reads", "growth", "append", """
    class Log:
        rows = np.zeros(1)
        def last(self):
            return self.rows[-1]
        def run(self):
            for _ in range(300):
                chunk = np.full(300, self.last() + 1)
                self.rows = np.append(self.rows, chunk)
            return self.rows
    result = Log().run()
""")
case("a conversion that a method writes to", None, "astype", """
    class Damper:
        def apply(self, v):
            v[:1000] *= 0.5
    damper, raw, result = Damper(), np.ones(100_000, np.float32), 0
    for _ in range(40):
        wide = raw.astype(np.float64)
        damper.apply(wide)
        result += wide[0]
""")
case("a small call with another width", "short_axis", "sum", """
    def lengths(p):
        return p.sum(axis=1)
    pairs = values(100_000, 2)
    result = [lengths(pairs) for _ in range(5)] + [lengths(values(10, 3))]
""")
case("a sort of fewer than are wanted", "sort", "argsort", """
    def nearest(d, k=10):
        return np.argsort(d)[:k]
    result = [nearest(values(n)) for n in (100_000, 100_000, 100_000, 7)]
""")
case("a callback that sums another array", "callback", "python", """
    a, w = values(2000, 12), values(12)
    result = np.apply_along_axis(lambda r: (r * w).sum() / w.sum(), 1, a)  # here
""")
case("a diagonal from a list", "product_order", "matmul", """
    a, w = values(300, 300), [1 / (i + 1) for i in range(300)]
    for _ in range(4):
        result = np.diag(w) @ a
""")

# Arrays whose ops mean other things.
MASKED = "m = np.ma.masked_greater(values(50_000, 2), 1.4)"
line("a masked sum", "short_axis", "sum", MASKED, "result = m.sum(axis=1).filled(-1)")
line("a masked sum by function", "short_axis", "sum", MASKED, "result = np.sum(m, axis=1).filled(-1)")
line("masked terms", "product", "multiply sum", "m = np.ma.masked_greater(values(200, 300), 1.4); v = values(300)", "result = np.multiply(m, v).sum(1).filled(-1)")
line("a masked piece", "growth", "vstack", "result = np.ones((1, 500)); m = np.ma.masked_greater(values(1, 500), 1.4)", "result = np.vstack([result, m])", turns=60)
line("a matrix's sum", "short_axis", "sum", "m = values(50_000, 2).view(np.matrix)", "result = np.asarray(np.max(m, axis=1)), np.asarray(np.sum(m, axis=0))")
line("a matrix's power", "power", "power", "m = values(200, 200).view(np.matrix)", "result = np.power(m, 3)")
case("a subclass with a sum of its own", "short_axis", "sum", """
    class Angles(np.ndarray):
        def __add__(self, other):
            return np.add(self, other) % 1
    result = values(50_000, 2).view(Angles).sum(axis=1).tolist()[:9]
""")
case("a subclass of Tensor", "short_axis", "sum", """
    class Angles(torch.Tensor):
        def __add__(self, other):
            return torch.add(self, other) % 1
    result = tensor(50_000, 2).as_subclass(Angles).sum(1).tolist()[:9]
""")
line("a Parameter", "short_axis", "sum", "p = torch.nn.Parameter(tensor(50_000, 2))", "result = p.sum(1).detach()", "p[:, 0] + p[:, 1]")
FRAME = "import pandas as pd; df = pd.DataFrame(values(150, 30)); a = values(150, 150) + 150 * np.eye(150)"
line("an inverse times a frame", "inverse", "inv", FRAME, "result = np.linalg.inv(a + i) @ df")
line("a frame's values", "power", "power", FRAME, "result = df.to_numpy() ** 3", "x * x * x")
case("a product under autocast", "product", "multiply sum", """
    a, v = tensor(200, 300), tensor(300)
    with torch.autocast('cpu'):
        result = (a * v).sum(1)
""")

# A line that is reached with other operands.
case("a sort of another rank", "sort", "sort", """
    def least(x):
        return np.sort(x)[:3]
    result = least(values(50_000)), least(values(50_000)), least(values(20, 100))
""")
case("a sum over another rank", "product", "multiply sum", """
    def total(a, b):
        return (a * b).sum(1)
    result = total(values(200, 300), values(300)), total(values(4, 5, 6), values(6))
""")
case("a fifth set of operands, of another rank", "sort", "sort", """
    def least(x):
        return np.sort(x)[:3]
    result = [least(values(50_000 + n)) for n in range(4)] + [least(values(250, 200))]
""")
line("only other lengths", "sort", "sort", "result = []", "result.append(np.sort(values(50_000 + i))[:3])", "partition", turns=9)
case("an exponent that is a parameter", "power", "power", """
    class Kernel:
        def of(self, r, p=3):
            return r ** p
    result = Kernel().of(values(50_000)), Kernel().of(values(50_000), 5)
""")
case("an axis that is a parameter", "short_axis", "sum", """
    def total(p, axis):
        return p.sum(axis=axis)
    result = total(values(50_000, 2), 1)
""")
line("a call that did not run", "short_axis", "sum", "p = values(50_000, 2)", "result = p.sum(1) if i >= 0 else p.sum(0)")
line("a root of a number too", "power", "power", "r = tensor(50_000); s = 2.0", "result = r ** 2.5 * s ** 2.5")

# Effects, and names.
line("two draws", "power", "power", "pass", "result = values(50_000) - values(50_000) ** 3")
line("a draw times a draw", "product", "multiply sum", "pass", "result = (values(200, 300) * values(200, 300)).sum(1)")
line("a fresh draw that is converted", None, "to_copy", "torch.manual_seed(0); p = tensor(300, 300).double() / 2; result = 0", "result = result + torch.bernoulli(p).float()")
line("a power in place", "power", "power", "result = tensor(50_000)", "result.pow_(2.5)", turns=1)
line("terms in place", "product", "multiply sum", "result = tensor(200, 300); v = tensor(300)", "total = result.mul_(v).sum(1)")
line("a sort in place", "dtype", "sort", "result = values(50_000).astype('f2')", "result.sort()")
line("a power of picked elements", "power", "power", "result = values(90_000); big = result > 0.6", "result[big] **= 3", turns=1)
line("a variable named j", "short_axis", "mean", "p = values(3, 30_000, 3); j = 1", "result = p[j].mean(axis=0)", "for j2 in")
line("a variable named min", "sort", "sort", "x = values(20_000); min = 0", "result = np.sort(x)[:10]")
line("NumPy's own min", "sort", "sort", "from numpy import *; x = values(20_000)", "result = sort(x)[:10]")
case("a parameter named np", "power", "power", """
    def force(r, np=3):
        return np * r ** 1.5
    result = force(values(50_000))
""")
line("in an f-string", "product", "multiply sum", "a = values(200, 300)", "result = float(f'{(a * a).sum():.3f}')")
case("terms that feed the next turn", None, "multiply sum", """
    x, v, result = values(200, 300), values(300), 0
    for i in range(4):
        x = x * v
        result = result + x.sum(1)
""")
case("terms that a branch replaces", None, "multiply sum", """
    a, v = values(200, 300), values(300)
    for i in range(4):
        terms = a * v
        if i == 3:
            terms = a
        result = terms.sum(1)
""")

# Leaving a loop.
M = "m = values(300, 300).astype('f4'); v = values(300); result = 0"
line("a write through a view", None, "astype", f"{M}; row = m[0]", "result = m.astype(float) @ v; row += 1")
line("a shuffle", None, "astype", M, "result = m.astype(float) @ v; rng.shuffle(m)")
case("an outer loop that writes through a view", "conversion", "astype", f"""
    {M}
    for row in m[:3]:
        row *= 2
        for i in range(4):
            result = m.astype(float) @ v
""", "m_ready @ v")
case("a loop round a comprehension that writes through a view", "conversion", "astype", f"""
    {M}
    for row in m[:3]:
        row *= 2
        result = [m.astype(float) @ v for i in range(4)]
""", "m_ready @ v")
case("an operand that may be None", "conversion", "astype", f"""
    {M}
    def total(m):
        out = v
        for i in range(4):
            if m is not None:
                out = m.astype(float) @ v
        return out
    result = total(m), total(None)
""")
case("a comprehension in a comprehension", "conversion", "astype", f"{M}\nresult = [[each.astype(float) @ v for i in range(4)] for each in (m, m.T)]")
case("copies that are kept", "conversion", "astype", f"""
    {M}; result = []
    for i in range(4):
        result.append(m.astype(float))
    result[0] += 1
""")
case("a weight that an optimiser changes", None, "to_copy", """
    w, v = torch.nn.Parameter(tensor(300, 300)), tensor(300).double()
    optimizer = torch.optim.SGD([w], 0.1)
    for i in range(4):
        result = (w.double() @ v).sum()
        result.backward()
        optimizer.step()
    result = result.detach()
""")
line("solves in two precisions", "factorization", "solve", "a = (values(150, 150) + np.eye(150)).astype('f4'); b = values(8, 150)", "result = np.linalg.solve(a, b[i])", turns=8)
line("a sparse solve of a column", "factorization", "gssv", "import scipy.sparse.linalg as sl, scipy.sparse as sp; a = sp.csc_matrix(values(150, 150) + 150 * np.eye(150)); b = values(4, 150, 1)", "result = sl.spsolve(a, b[i])", "squeeze")
line("a column's indices", "sparse_format", "get_csr_submatrix", "import scipy.sparse as sp; m = sp.csr_matrix(values(300, 300))", "result = m[:, i].indices", "asformat", turns=20)

# Growth.
line("numbers after float32", "growth", "append", "result = np.ones(600, 'f4')", "result = np.append(result, i / 3)", "ravel", turns=3000)
case("a buffer that a function refills", "growth", "vstack", """
    buffer, result = np.zeros(500), np.empty((0, 500))
    def read():
        buffer[:] = values(500)
        return buffer
    for i in range(60):
        result = np.vstack([result, read()])
""", "np.copy(read())")
line("a history that starts as the state", "growth", "vstack", "state = values(500); result = state", "state += 1; result = np.vstack([result, state])", turns=60)
case("a loop that is broken off", "growth", "append", """
    result, chunks = np.empty(0), iter(values(60, 500))
    try:
        while True:
            result = np.append(result, next(chunks))
    except StopIteration:
        pass
""")

# Autograd.
GRADIENT = "x = tensor({}); x[0] = 0; x.requires_grad_()\n({}).sum().backward()\nresult = x.grad"
case("the gradient of a root at 0", "power", "power", GRADIENT.format("50_000", "x ** 1.5"))
case("the gradient of a length at 0", "short_axis", "norm", GRADIENT.format("30_000, 3", "x.norm(dim=1)"))
case("the gradient of equal maxima", "short_axis", "max", GRADIENT.format("30_000, 3", "x.amax(dim=1)"))
case("the gradient of a fifth power", "power", "power", GRADIENT.format("50_000", "x ** 5"), "(x * x) ** 2 * x")
line("out= with gradients", None, "copy", "w = tensor(200, 200).requires_grad_(); p = tensor(200, 200)", "p.copy_(w + w); result = p.detach()")

# Products.
AB = "a = values(200, 200); b = values(200, 200); v = values(200)"
line("a number as the last factor", None, "multiply sum", AB, "result = (a * b * 2).sum(1)")
line("a number as the first factor", "product", "multiply sum", AB, "result = (0.5 * a * b).sum(1)", "einsum")
line("a tensor scaled from the left", "product_order", "multiply", "a = tensor(200, 200); x = tensor(200)", "result = 2 * a @ x", "2 * (a @ x)")
line("columns scaled by a list", "product_order", "multiply", f"{AB}; scales = v.tolist()", "result = a * scales @ v")
line("a scaled matrix of bytes", "product_order", "multiply", "a = (100 * values(200, 200)).astype('u1')", "result = 0.5 * a @ a[0]")
line("a chain from booleans", "product_order", "matmul", f"{AB}; a = a > 1", "result = a @ a @ v")
line("a vector inside a chain", "inverse", "inv", f"{AB}; a += 200 * np.eye(200)", "result = np.linalg.inv(a + i) @ v @ b", "solve(a + i, v) @ b")
line("a product of integers that wraps", "blas", "matmul", "a = rng.integers(0, 30_000, (200, 200), 'i4')", "result = a @ a", "np.int32")
line("distances in two precisions", "pairwise", "subtract sum", "x = tensor(100, 16); y = tensor(80, 16).double()", "result = ((x[:, None] - y) ** 2).sum(2)")

# Others.
line("keepdims as a number", "short_axis", "sum", "p = values(50_000, 2)", "result = p.sum(1, keepdims=1)", "None]")
line("a row of another precision", "short_axis", "subtract", "p = tensor(30_000, 3); c = tensor(3).double()", "result = p - c")
line("a stable sort", "sort", "argsort", "x = rng.integers(0, 9, 20_000)", "result = np.argsort(x, kind='stable')[:10]")
case("counts of a comprehension", "sort", "argsort", "order = np.argsort(values(20_000))\nresult = [order[:k] for k in (2, 5)]")
line("rows picked by a short list", "copy_into_place", "setitem", "result = values(3, 30_000); q = values(2, 30_000); rows = [0, 2]", "result[rows] = q + i")
line("a product into a block", "copy_into_place", "setitem", "result = values(200, 400); a = values(200, 2); b = values(2, 200)", "result[:, :200] = np.dot(a, b)", "np.matmul(a, b, out=")
line("a norm into place", None, "setitem", "result = values(50_000); a = values(9, 50_000)", "result[:] = np.linalg.norm(a, axis=0)")
line("a join that reads its target", None, "setitem", "result = values(50_000); q = values(9)", "result[:] = np.concatenate([q, result[:-9]])")
line("values in a list", "scatter", "add.at", "rows = rng.integers(0, 50, 20_000); w = values(20_000).tolist(); result = np.zeros(50)", "np.add.at(result, rows, w)")
line("indices that are bytes", "scatter", "add.at", "rows = rng.integers(0, 250, 20_000, 'u1'); result = np.zeros(300)", "np.add.at(result, rows, 1)")
line("a filter in another precision", "convolution", "convolve", "x = values(20_000).astype('f4'); h = values(1000)", "result = np.convolve(x, h)")

# Callbacks.
BYTES = "x = rng.integers(0, 256, 2000, 'u1'); x[0] = 1"
line("vectorize on bytes", "callback", "python", BYTES, "result = np.vectorize(lambda v: (v + v) / 2)(x)")
line("vectorize on a list", "callback", "python", "x = values(2000).tolist()", "result = np.vectorize(lambda v: v * 2)(x)", "np.asarray(x)")
line("vectorize with otypes", "callback", "python", "x = values(2000)", "result = np.vectorize(lambda v: v * 2, otypes=['f4'])(x)")
line("a first result that is an integer", "callback", "python", "x = values(2000); x[0] = 0", "result = np.vectorize(lambda v: v * 2 if v > 1 else 0)(x)")
line("a choice of integers", "callback", "python", "x = values(2000)", "result = np.vectorize(lambda v: 1 if v > 1 else 0)(x)", "np.where")
line("truth values that are added", "callback", "python", "x = values(2000)", "result = np.vectorize(lambda v: ((v > 0.7) + (v > 1)) / 2)(x)")
line("Python's max of NaN", "callback", "python", "x = values(2000); x[5] = np.nan", "result = np.vectorize(lambda v: max(1.0, v))(x)", "np.where")
line("a weight along the first axis", "callback", "python", "a = values(50, 50); w = values(50)", "result = np.apply_along_axis(lambda r: (r * w).sum(), 0, a)")
case("a global that the caller hides", "callback", "python", """
    scale = 2.0
    def scaled(v):
        return v * scale
    def run(x, scale):
        return np.vectorize(scaled)(x)  # here
    result = run(values(2000), 3.0)
""")
TABLE = f"import pandas as pd; {BYTES}; df = pd.DataFrame({{'k': x % 6, 'b': x, 'size': values(2000), 'y': values(2000)}})"
FLOATS = "import pandas as pd; df = pd.DataFrame({'size': values(600), 'y': values(600)})"
line("map on bytes", "callback", "python", TABLE, "result = df['b'].map(lambda v: v * 2)", turns=1)
line("rows with bytes", "callback", "python", TABLE, "result = df.apply(lambda row: row.b * row.k, axis=1)", turns=1)
line("a column named size", "callback", "python", FLOATS, "result = df.apply(lambda row: row.y / row.size, axis=1)", turns=1)
line("rows of one column", "callback", "python", FLOATS, "result = df.apply(lambda row: row.y * 2, axis=1)", "rename(None)", turns=1)
line("branches on a column", "callback", "python", FLOATS, "result = df['y'].map(lambda v: v if v > 1 else 0.0)", "name=", turns=1)
line("branches on a whole frame", "callback", "python", FLOATS, "result = df.map(lambda v: v if v > 1 else 0.0)", turns=1)
line("groups with a missing key", "callback", "python", f"{FLOATS}; df['k'] = [1.0, np.nan, 2.0] * 200", "result = df.groupby('k')['y'].transform(lambda s: s * 2)", turns=1)
line("a pseudo-inverse of collinear columns", "inverse", "svd", "a = np.c_[np.ones(3000), np.eye(3)[rng.integers(0, 3, 3000)], values(3000, 296)]; b = values(3000)", "result = np.linalg.pinv(a * (i + 1)) @ b", "lstsq", turns=1)
line("a batch times torch's inverse", "inverse", "inv", "a = tensor(150, 150) + 150 * torch.eye(150); b = tensor(4, 8, 150)", "result = b @ torch.linalg.inv(a + i)", ".mT")
line("as many inverses as rows", "inverse", "inv", "a = tensor(40, 40, 40) + 40 * torch.eye(40); b = tensor(40, 40)", "result = torch.linalg.inv(a + i) @ b")
SYSTEM = "a = values(300, 300) + 300 * np.eye(300); result = values(300)"
for spelling in ("np.multiply(a, 1.01, a)", "np.clip(a, 0, 200 - i, a)", "np.dot(a.copy(), np.eye(300) / 2, a)", "a.clip(0, 200 - i, a)"):
    case(f"a write by {spelling}", None, "solve", f"{SYSTEM}\nfor i in range(8):\n    result = np.linalg.solve(a, result)\n    out = {spelling}")
case("a matrix that is a property", None, "solve", f"""
    {SYSTEM}
    class Model:
        t = 0
        @property
        def matrix(self):
            return a + self.t
        def run(self, x):
            for _ in range(8):
                self.t += 1
                x = np.linalg.solve(self.matrix, x)
            return x
    result = Model().run(result)
""")
case("a buffer that a method fills", None, "astype", """
    import io
    stream, frame, result = io.BytesIO(rng.bytes(4_000_000)), np.zeros(200_000, np.uint8), 0
    for _ in range(20):
        count = stream.readinto(frame)
        result += frame.astype(np.float64).sum()
""")
case("a sparse right-hand side", "factorization", "gssv", """
    import scipy.sparse as sp
    from scipy.sparse.linalg import spsolve
    a, sides = sp.csc_matrix(values(200, 200) + 200 * np.eye(200)), sp.eye(200, format="csc")
    for i in range(8):
        result = spsolve(a, sides[:, [i]])
""")
case("a negative power of integers", "callback", "python", """
    import pandas as pd
    scores = pd.Series(rng.integers(1, 5, 5000))
    result = scores.apply(lambda q: 10 ** -q)  # here
""")
# fmt: on
