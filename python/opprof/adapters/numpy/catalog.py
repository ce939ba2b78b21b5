"""The cost model and the parameters of each NumPy op, besides the ufuncs and indexing."""

from opprof.adapters.op_kind import OpKind


def _each(names: str, kind: OpKind) -> dict[str, OpKind]:
    return dict.fromkeys(names.split(), kind)


def _reduction(parameters: str, flops: float | None = 1, model: str = "per_input") -> OpKind:
    return OpKind("reduction", model, parameters, flops)


def _elementwise(parameters: str, flops: float | None) -> OpKind:
    return OpKind("elementwise", "per_output", parameters, flops)


def _no_formula(category: str, parameters: str) -> OpKind:
    """Its operands' bytes, and an unknown number of operations."""
    return OpKind(category, "per_output", parameters)


def _move(category: str, parameters: str = "a:in") -> OpKind:
    """Moves nothing when it gives a view, and its operands' bytes when it copies."""
    return OpKind(category, "move", parameters)


def _once(kind: OpKind) -> OpKind:
    return kind._replace(repeatable=False)


# It is a relay if other ops run below it, and otherwise a row with its operands' bytes.
UNKNOWN = _once(OpKind("other", "unknown", "*arguments:in **keywords:in"))
_RELAY = _once(OpKind("other", "relay", ""))
_OPAQUE = _once(OpKind("other", "opaque", ""))
_VIEW = _move("view")
_ALLOCATE = OpKind("creation", "allocate", "")
_ITERATIVE = OpKind("linalg", "lapack", "a:in", needs_finite_input=True)

# These are both functions and methods, with the array first.
_FUNCTIONS_AND_METHODS = {
    **_each("sum prod", _reduction("a:in axis dtype out:out keepdims initial where:mask")),
    **_each("max min", _reduction("a:in axis out:out keepdims initial where:mask")),
    **_each("argmax argmin", _reduction("a:in axis out:out", model="early_exit")),
    **_each("cumsum cumprod", _reduction("a:in axis dtype out:out")),
    **_each("std var", _reduction("a:in axis dtype out:out ddof keepdims * where:mask mean:in", 4)),
    "mean": _reduction("a:in axis dtype out:out keepdims * where:mask"),
    "ptp": _reduction("a:in axis out:out keepdims", 2),
    "trace": _reduction("a:in offset axis1 axis2 dtype out:out", model="trace"),
    "round": _elementwise("a:in decimals out:out", 1),
    **_each("argsort argpartition", _no_formula("sort", "a:in")),
    "searchsorted": OpKind("sort", "lookup", "a:source v:in side sorter:source"),
    "nonzero": _no_formula("index", "a:in"),
    "take": OpKind("index", "gather", "a:source indices:in axis out:out mode", 0),
    "choose": OpKind("index", "gather", "a:in choices:source out:out mode", 0),
    "repeat": _move("copy", "a:in repeats:in"),
    "copy": _move("copy"),
    **_each("reshape ravel squeeze swapaxes transpose diagonal", _VIEW),
    "dot": OpKind("gemm", "contraction", "a:in b:in out:out"),
}

# Functions that honour `__array_function__`, by their names below `numpy.`.
FUNCTIONS = {
    **_FUNCTIONS_AND_METHODS,
    **_each("amax amin", _FUNCTIONS_AND_METHODS["max"]),
    **_each("all any", _reduction("a:in axis out:out keepdims * where:mask", model="early_exit")),
    **_each("cumulative_sum cumulative_prod", _reduction("x:in")),
    "count_nonzero": _reduction("a:in"),
    "bincount": _reduction("x:in weights:in"),
    "around": _FUNCTIONS_AND_METHODS["round"],
    "clip": _elementwise("a:in a_min:in a_max:in out:out * min:in max:in where:mask", 2),
    "where": _elementwise("condition:in x:in y:in", 0),
    "outer": _elementwise("a:in b:in out:out", 1),
    "linalg.outer": _elementwise("x1:in x2:in", 1),
    **_each("sort partition sort_complex", _no_formula("sort", "a:in")),
    "lexsort": _no_formula("sort", "keys:in"),
    "unique": _no_formula("sort", "ar:in"),
    **_each("unique_all unique_counts unique_inverse unique_values", _no_formula("sort", "x:in")),
    "median": _no_formula("sort", "a:in axis out:out overwrite_input:veto"),
    **_each(
        "percentile quantile", _no_formula("sort", "a:in q:in axis out:out overwrite_input:veto * weights:in")
    ),
    "digitize": OpKind("sort", "lookup", "x:in bins:source"),
    "interp": OpKind("index", "lookup", "x:in xp:source fp:source"),
    "compress": OpKind("index", "gather", "condition:in a:source axis out:out", 0),
    "extract": OpKind("index", "gather", "condition:in arr:source", 0),
    "take_along_axis": OpKind("index", "gather", "arr:source indices:in", 0),
    **_each("argwhere flatnonzero", _no_formula("index", "a:in")),
    "put": OpKind("index", "put", "a:scatter ind:in v:in"),
    "putmask": OpKind("index", "put", "a:scatter mask:mask values:in"),
    "place": OpKind("index", "put", "arr:scatter mask:mask vals:in"),
    "fill_diagonal": _OPAQUE._replace(category="index"),
    "copyto": OpKind("copy", "per_output", "dst:out src:in casting where:mask", 0),
    "astype": _move("copy", "x:in"),
    "tile": _move("copy", "A:in"),
    "roll": _move("copy"),
    **_each("packbits unpackbits", _no_formula("copy", "a:in")),
    **_each("concatenate stack", _move("concat", "arrays:in axis out:out")),
    **_each("hstack vstack dstack column_stack", _move("concat", "tup:in")),
    "block": _move("concat", "arrays:in"),
    "append": _move("concat", "arr:in values:in"),
    **_each("moveaxis rollaxis expand_dims", _VIEW),
    **_each("flip fliplr flipud rot90", _move("view", "m:in")),
    **_each("split array_split hsplit vsplit dsplit", _move("view", "ary:in")),
    **_each("matrix_transpose linalg.matrix_transpose linalg.diagonal unstack", _move("view", "x:in")),
    "lib.stride_tricks.sliding_window_view": _move("view", "x:in"),
    "broadcast_to": _move("view", "array:in"),
    "real": _move("view", "val:in"),
    # That of a real array is fresh zeros, which move nothing either.
    "imag": OpKind("view", "allocate", "val:in"),
    **_each("atleast_1d atleast_2d atleast_3d broadcast_arrays", OpKind("view", "move_each", "*arrays:in")),
    "empty_like": _ALLOCATE._replace(parameters="prototype:like"),
    # Unlike `zeros`, `zeros_like` does write its zeros.
    **_each("zeros_like ones_like", OpKind("creation", "per_output", "a:like", 0)),
    "full_like": OpKind("creation", "per_output", "a:like fill_value:in", 0),
    **_each("linspace logspace geomspace", _no_formula("creation", "start:in stop:in")),
    **_each("inner vdot tensordot linalg.tensordot", OpKind("gemm", "contraction", "a:in b:in")),
    "linalg.matmul": OpKind("gemm", "matmul", "x1:in x2:in"),
    "linalg.vecdot": OpKind("gemm", "vecdot", "x1:in x2:in"),
    "einsum": OpKind("gemm", "einsum", "*operands:in out:out"),
    **_each("convolve correlate", OpKind("convolution", "convolution", "a:in v:in")),
    "linalg.solve": OpKind("linalg", "solve", "a:in b:in"),
    "linalg.inv": OpKind("linalg", "inverse", "a:in"),
    **_each("linalg.det linalg.slogdet", OpKind("linalg", "determinant", "a:in")),
    "linalg.cholesky": OpKind("linalg", "cholesky", "a:in"),
    "linalg.qr": OpKind("linalg", "qr", "a:in"),
    **_each("linalg.eig linalg.eigh linalg.eigvals linalg.eigvalsh linalg.svd", _ITERATIVE),
    "linalg.svdvals": _ITERATIVE._replace(parameters="x:in"),
    "linalg.lstsq": _ITERATIVE._replace(parameters="a:in b:in"),
    "linalg.norm": OpKind("reduction", "norm", "x:in ord", 2),
    **_each("fft.fft fft.ifft", OpKind("fft", "fft", "a:in n axis norm out:out")),
    **_each("fft.rfft fft.ihfft", OpKind("fft", "rfft", "a:in n axis norm out:out")),
    **_each("fft.irfft fft.hfft", OpKind("fft", "irfft", "a:in n axis norm out:out")),
    **_each("fft.fft2 fft.ifft2", OpKind("fft", "fft2", "a:in s axes norm out:out")),
    **_each("fft.fftn fft.ifftn", OpKind("fft", "fftn", "a:in s axes norm out:out")),
    **{
        f"fft.{name}": OpKind("fft", name, "a:in s axes norm out:out")
        for name in ("rfft2", "rfftn", "irfft2", "irfftn")
    },
    **_each("fft.fftshift fft.ifftshift", _move("copy", "x:in")),
    **_each("apply_along_axis apply_over_axes piecewise pad", _RELAY),
    **_each("array2string array_repr array_str save savetxt savez savez_compressed", _OPAQUE),
}

# Questions about an array, which do no work on it.
NOT_OPS = frozenset(
    {"can_cast", "common_type", "iscomplexobj", "isrealobj", "may_share_memory", "min_scalar_type"}
    | {"ndim", "result_type", "shape", "shares_memory", "size", "einsum_path"}
)

METHODS = {
    **_FUNCTIONS_AND_METHODS,
    **_each("all any", _reduction("a:in axis dtype out:out keepdims * where:mask", model="early_exit")),
    "clip": _elementwise("a:in min:in max:in out:out * where:mask", 2),
    **_each("sort partition", _no_formula("sort", "a:inout")),
    "compress": OpKind("index", "gather", "a:source condition:in axis out:out", 0),
    # Further positional arguments are more choices.
    "choose": OpKind("index", "gather", "a:in choices:source * out:out mode", 0),
    "put": OpKind("index", "put", "a:scatter indices:in values:in"),
    "item": OpKind("index", "item", "a:source"),
    "fill": OpKind("copy", "per_output", "a:out value:in", 0),
    **_each("astype flatten tobytes __copy__ __deepcopy__", _move("copy")),
    "tolist": OpKind("copy", "per_output", "a:in", 0),
    "view": _VIEW,
    "byteswap": _once(OpKind("copy", "per_output", "a:in", 0)),
    "tofile": _once(OpKind("copy", "to_file", "a:in", 0)),
    "resize": _OPAQUE._replace(category="copy"),
}

METHOD_NAMES = {"__copy__": "copy", "__deepcopy__": "copy"}

C_FUNCTIONS = {
    "array": _move("copy", "object:in"),
    **_each("asarray asanyarray ascontiguousarray asfortranarray", _move("copy")),
    **_each("empty zeros", _ALLOCATE),
    "arange": _no_formula("creation", ""),
    "frombuffer": _once(_ALLOCATE),
    **_each("fromiter fromfile fromstring", _once(OpKind("creation", "from_outside", ""))),
}

PYTHON_FUNCTIONS = {
    "ones": OpKind("creation", "per_output", "", 0),
    "full": OpKind("creation", "per_output", "shape fill_value:in", 0),
    "eye": OpKind("creation", "eye", "N M k"),
    "identity": OpKind("creation", "eye", ""),
}

# Methods of `Generator` and `RandomState`. A tuple or an integer among their arguments is a size.
DRAW = OpKind("random", "draw", "*parameters:in size **parameters:in", random=True)
DRAWS = {
    **_each("random random_sample standard_normal standard_exponential", DRAW._replace(parameters="")),
    "shuffle": DRAW._replace(model="per_output", parameters="x:inout"),
    "choice": DRAW._replace(model="gather", parameters="a:source size replace p:in"),
}
NOT_DRAWS = frozenset({"seed", "get_state", "set_state", "spawn", "bit_generator"})
