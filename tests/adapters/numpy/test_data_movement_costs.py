"""Indexing, views, copies, creation, joining, sorting and draws. op_costs.operands has the arrays."""

import pytest
from op_costs import calls_by_name, named_cost, profile_of, table


@table(
    ("v[3]", "getitem", 8, 8, 0),
    ("m[1]", "getitem", 0, 0, 0),
    ("m[::2, None, 1:]", "getitem", 0, 0, 0),
    ("v[picks]", "getitem", 24 + 24, 24, 0),
    ("f[[1, 2]]", "getitem", 8 + 16, 8, 0),
    ("v[mask]", "getitem", 32 + 12, 32, 0),
    ("m[:, [0, 3]]", "getitem", 48 + 16, 48, 0),
    ("v[3] = 1", "setitem", 0, 8, 0),
    ("m[:, 1] = 0", "setitem", 0, 24, 0),
    ("v[:] = f", "setitem", 48, 96, 0),
    ("v[...] = v", "setitem", 0, 0, 0),
    ("m[1:] = [1.0, 2.0, 3.0, 4.0]", "setitem", 32, 64, 0),
    ("v[picks] = 0", "setitem", 24, 24, 0),
    ("v[mask] = 0", "setitem", 12, 32, 0),
    ("mask[mask] = False", "setitem", None, None, 0),
    ("v.item(2)", "item", 8, 8, 0),
    ("np.take(v, picks)", "take", 48, 24, 0),
    ("m.take([0], axis=1)", "take", 24 + 8, 24, 0),
    ("np.compress(mask, v)", "compress", 12 + 32, 32, 0),
    ("v.compress(mask)", "compress", 12 + 32, 32, 0),
    ("np.extract(mask, v)", "extract", 12 + 32, 32, 0),
    ("np.take_along_axis(v, picks, 0)", "take_along_axis", 48, 24, 0),
    ("np.choose(i, [v, w, v])", "choose", 192, 96, 0),
    ("i.choose(v, w, v)", "choose", 192, 96, 0),
    ("np.put(v, picks, w)", "put", 48, 24, 0),
    ("v.put(picks, 0)", "put", 24, 24, 0),
    ("np.putmask(v, mask, w)", "putmask", 12 + 32, 32, 0),
    ("np.place(v, mask, 0)", "place", 12, 32, 0),
    ("np.nonzero(mask)", "nonzero", 12, 32, None),
)
def test_indexing(statement, expected):
    assert named_cost(statement) == expected


def test_updating_a_slice_moves_its_bytes_once():
    ops = profile_of("v[2:6] += 1").ops
    assert {op.name: (op.bytes_in, op.bytes_out) for op in ops} == {
        "getitem": (0, 0),
        "add": (32, 32),
        "setitem": (0, 0),
    }


@pytest.mark.parametrize(
    "statement",
    [
        "v.reshape(3, 4)",
        "np.reshape(v, (3, 4))",
        "m.ravel()",
        "m.transpose()",
        "m.diagonal()",
        "v.view('i8')",
        "v.astype(float, copy=False)",
        "np.asarray(v)",
        "np.ascontiguousarray(v)",
        "np.broadcast_to(v, (100, 12))",
        "np.broadcast_arrays(m, t)",
        "np.atleast_2d(v)",
        "np.atleast_2d(v, w, f, z, i, picks, mask, m, n, s)",
        "np.flip(m)",
        "np.split(v, 12)",
        "np.moveaxis(t, 0, 2)",
        "np.real(z)",
        "np.imag(z)",
        "np.imag(v)",
        "np.empty(1000)",
        "np.zeros((10, 10))",
        "np.empty_like(v)",
        "np.frombuffer(bytes(80))",
    ],
)
def test_views_and_bare_allocations_move_nothing(statement):
    assert named_cost(statement) == (statement.split("(")[0].split(".")[-1], 0, 0, 0)


@table(
    ("v.copy()", "copy", 96, 96, 0),
    ("np.copy(v)", "copy", 96, 96, 0),
    ("copy.copy(v)", "copy", 96, 96, 0),
    ("copy.deepcopy(v)", "copy", 96, 96, 0),
    ("v.astype('f4')", "astype", 96, 48, 0),
    ("np.array(v)", "array", 96, 96, 0),
    ("np.array([v, w])", "array", 192, 192, 0),
    ("np.array([[1, 2], [3, 4]], 'i2')", "array", 32, 8, 0),
    ("np.array([0.5] * 100)", "array", 800, 800, 0),
    ("np.array(range(5))", "array", None, 40, 0),
    ("np.asarray(v, 'f4')", "asarray", 96, 48, 0),
    ("np.asarray(bytearray(8))", "asarray", None, None, 0),
    ("np.ascontiguousarray(m.T)", "ascontiguousarray", 96, 96, 0),
    ("np.atleast_1d(v, 2.0)", "atleast_1d", 0, 8, 0),
    ("m.T.reshape(12)", "reshape", 96, 96, 0),
    ("m.flatten()", "flatten", 96, 96, 0),
    ("v.tobytes()", "tobytes", 96, 96, 0),
    ("v.tolist()", "tolist", 96, None, 0),
    ("v.fill(0)", "fill", 0, 96, 0),
    ("np.copyto(f, v)", "copyto", 96, 48, 0),
    ("np.copyto(v, w, where=mask)", "copyto", 12 + 32, 32, 0),
    ("np.repeat(v, 3)", "repeat", 96, 288, 0),
    ("np.tile(v, (2, 2))", "tile", 96, 384, 0),
    ("np.roll(v, 1)", "roll", 96, 96, 0),
)
def test_copies(statement, expected):
    assert named_cost(statement, "import copy") == expected


@table(
    ("np.ones((3, 4), 'f4')", "ones", 0, 48, 0),
    ("np.full((2, 12), v)", "full", 96, 192, 0),
    ("np.zeros_like(v)", "zeros_like", 0, 96, 0),
    ("np.full_like(f, 3)", "full_like", 0, 48, 0),
    ("np.eye(4, 6, 3)", "eye", 0, 24, 0),
    ("np.identity(5)", "identity", 0, 40, 0),
    ("np.arange(10)", "arange", 0, 80, None),
    ("np.linspace(0, 1, 10)", "linspace", 0, 80, None),
    ("np.fromiter(range(5), float)", "fromiter", None, 40, None),
)
def test_creation(statement, expected):
    assert named_cost(statement) == expected


@table(
    ("np.concatenate([v, w])", "concatenate", 192, 192, 0),
    ("np.concatenate((v, v, f))", "concatenate", 144, 288, 0),
    ("np.concatenate([head, picks], out=v)", "concatenate", 72 + 24, 96, 0),
    ("np.stack([v, w], axis=1)", "stack", 192, 192, 0),
    ("np.vstack([v, w])", "vstack", 192, 192, 0),
    ("np.hstack([v, 1.0])", "hstack", 104, 104, 0),
    ("np.block([[v], [w]])", "block", 192, 192, 0),
    ("np.append(v, w)", "append", 192, 192, 0),
)
def test_joining(statement, expected):
    assert named_cost(statement, "head = v[3:]") == expected


@table(
    ("np.sort(v)", "sort", 96, 96, None),
    ("v.sort()", "sort", 96, 96, None),
    ("f.argsort()", "argsort", 48, 96, None),
    ("np.partition(v, 3)", "partition", 96, 96, None),
    ("np.lexsort((v, f))", "lexsort", 144, 96, None),
    ("np.unique(i, return_counts=True)", "unique", 96, 48, None),
    ("np.median(m, axis=0)", "median", 96, 32, None),
    ("np.percentile(v, [25.0, 75.0])", "percentile", 112, 16, None),
    ("np.searchsorted(v, 3.0)", "searchsorted", 4 * 8, 8, None),
    ("np.searchsorted(v, w)", "searchsorted", 192, 96, None),
)
def test_sorting(statement, expected):
    assert named_cost(statement) == expected


@table(
    ("rng.normal(size=(3, 4))", "random.normal", 0, 96, None),
    ("rng.normal(size=[3, 4])", "random.normal", 0, 96, None),
    ("rng.normal(0, 1, (3, 4))", "random.normal", 0, 96, None),
    ("rng.normal(v, w)", "random.normal", 192, 96, None),
    ("rng.random()", "random.random", 0, 8, None),
    ("rng.random([3, 4], 'f4')", "random.random", 0, 48, None),
    ("rng.random(None, float, v)", "random.random", 0, 96, None),
    ("rng.standard_normal(out=v)", "random.standard_normal", 0, 96, None),
    ("rng.integers(5, size=10, dtype='i2')", "random.integers", 0, 20, None),
    ("rng.shuffle(v)", "random.shuffle", 96, 96, None),
    ("rng.permutation(v)", "random.permutation", 96, 96, None),
    ("rng.choice(v, 3)", "random.choice", 24, 24, None),
    ("np.random.normal(size=5)", "random.normal", 0, 40, None),
    ("np.random.rand(3, 4)", "random.rand", 0, 96, None),
    ("np.random.randn(3, 4)", "random.randn", 0, 96, None),
    ("np.random.randint(0, 5, 3)", "random.randint", 0, 24, None),
)
def test_draws(statement, expected):
    assert named_cost(statement) == expected


@pytest.mark.parametrize(
    "statement",
    [
        "m.T, z.real, m.shape",
        "list(v)",
        "v.flat[3]",
        "np.float64(2) * np.float64(3)",
        "np.shape(m), np.result_type(v, f), np.shares_memory(v, w)",
    ],
)
def test_what_is_not_seen(statement):
    assert calls_by_name(profile_of(f"{statement}; -v")) == {"negative": 1}
