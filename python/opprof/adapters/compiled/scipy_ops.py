"""SciPy's kernels that have a cost model. The models are in csrc/adapters/compiled/costs."""

import re
import sys
from types import ModuleType

from opprof.adapters.compiled.recipe import Recipe, Recipes
from opprof.adapters.op_kind import OpKind, native_op

# The kernels are private. In another version an output may have moved into the place of an input, and an
# extra run would then write to the program's array.
_VERSIONS_TO_RERUN = range(15, 19)

# In f2py's docstrings.
_SIGNATURE = re.compile(r"[\w, ]+ = \w+\((.*)\)")
_WORD = re.compile(r"\w+")
_ARRAY_PARAMETER = re.compile(r"\n(\w+) : (?:input|in/output) rank-[1-9]")


def _each(names: str, category: str, model: str, flops: float | None = None) -> dict[str, OpKind]:
    return dict.fromkeys(names.split(), OpKind(category, model, "", flops))


# By the routine's name without its letters for the precision. f2py's docstrings give the parameters.
_BLAS = {
    **_each("axpy", "elementwise", "blas_vector", 2),
    **_each("scal", "elementwise", "blas_vector", 1),
    **_each("rot", "elementwise", "blas_vector", 6),
    **_each("copy swap", "copy", "blas_vector", 0),
    **_each("dot dotc dotu nrm2", "reduction", "blas_vector", 2),
    **_each("asum", "reduction", "blas_vector", 1),
    **_each("gemv", "gemm", "blas_gemv", 2),
    **_each("symv hemv", "gemm", "blas_trmv", 2),
    **_each("trmv trsv", "gemm", "blas_trmv", 1),
    **_each("ger gerc geru", "gemm", "blas_ger", 2),
    **_each("syr her", "gemm", "blas_syr", 2),
    **_each("syr2 her2", "gemm", "blas_syr", 4),
    **_each("gemm", "gemm", "blas_gemm", 2),
    **_each("syrk herk", "gemm", "blas_syrk", 2),
    **_each("syr2k her2k", "gemm", "blas_syrk", 4),
    **_each("symm hemm", "gemm", "blas_trmm", 2),
    **_each("trmm trsm", "gemm", "blas_trmm", 1),
}
# These write to an argument although they have no `overwrite_` flag for it.
_BLAS_ROLES = {
    "axpy": {"y": "inout"},
    "scal": {"x": "inout"},
    "copy": {"y": "out"},
    "swap": {"x": "inout", "y": "inout"},
}

_LAPACK = {
    **{
        name: OpKind("linalg", f"lapack_{name}", "")
        for name in ("getrf", "getrs", "gesv", "getri", "potrf", "potrs", "posv", "potri", "trtrs", "geqrf")
    },
    **_each("trtri sytrf hetrf", "linalg", "lapack_potrf"),
    **_each("sysv hesv", "linalg", "lapack_posv"),
    **_each("orgqr ungqr", "linalg", "lapack_orgqr"),
    **dict.fromkeys(
        ("syev", "syevd", "syevr", "heev", "heevd", "heevr", "geev", "gesdd", "gesvd", "gelsd", "gelss"),
        OpKind("linalg", "lapack_iterative", "", needs_finite_input=True),
    ),
}


def _sparse(model: str, parameters: str) -> OpKind:
    return OpKind("sparse", f"sparse_{model}", parameters)


def _filter(model: str, parameters: str, flops: float | None = None) -> OpKind:
    return OpKind("convolution", f"{model}_filter", parameters, flops)


def _distance(flops: float | None, parameters: str) -> OpKind:
    return OpKind("distance", "distances", parameters, flops)


_PRODUCT = "indices:in data:in x:in y:inout"
_SPARSE = {
    "csr_matvec": _sparse("compressed", f"rows columns row_pointers:in {_PRODUCT}"),
    "csc_matvec": _sparse("compressed", f"rows columns pointers:in {_PRODUCT}"),
    "csr_matvecs": _sparse("compressed", f"rows columns vectors pointers:in {_PRODUCT}"),
    "csc_matvecs": _sparse("compressed", f"rows columns vectors pointers:in {_PRODUCT}"),
    "bsr_matvec": _sparse("compressed", f"rows columns block_rows block_columns pointers:in {_PRODUCT}"),
    "bsr_matvecs": _sparse(
        "compressed", f"rows columns vectors block_rows block_columns pointers:in {_PRODUCT}"
    ),
    "coo_matvec": _sparse("coordinates", "stored row_indices:in column_indices:in data:in x:in y:inout"),
    "coo_matmat_dense": _sparse(
        "coordinates", "stored vectors row_indices:in column_indices:in data:in x:in y:inout"
    ),
    "dia_matvec": _sparse("diagonals", "rows columns diagonals length offsets:in data:in x:in y:inout"),
    "dia_matvecs": _sparse(
        "diagonals", "rows columns diagonals length offsets:in data:in vectors x:in y:inout"
    ),
    "csr_matmat": _sparse(
        "times_sparse",
        "rows columns a_pointers:in a_indices:in a_data:in b_pointers:in b_indices:in b_data:in "
        "c_pointers:out c_indices:out c_data:out",
    ),
}

# Operations for each coordinate of each pair of points.
_METRICS: dict[str, float | None] = {
    **dict.fromkeys(("chebyshev", "cityblock", "euclidean", "sqeuclidean"), 3),
    **dict.fromkeys(("braycurtis", "canberra", "hamming", "jaccard", "minkowski")),
}
_TRANSFORM = OpKind("fft", "transform", "x:in axes forward inorm out:out nthreads *more:veto")
_COSINE_TRANSFORM = _TRANSFORM._replace(parameters="x:in type axes inorm out:out nthreads ortho")
_TRANSFORMS = {
    "c2c": ("scipy.fft.fft scipy.fft.ifft", _TRANSFORM),
    "r2c": ("scipy.fft.rfft scipy.fft.ihfft", _TRANSFORM),
    "c2r": (
        "scipy.fft.hfft scipy.fft.irfft",
        OpKind("fft", "transform_to_real", "x:in axes lastsize forward inorm out:out nthreads *more:veto"),
    ),
    "dct": ("scipy.fft.dct", _COSINE_TRANSFORM),
    "dst": ("scipy.fft.dst", _COSINE_TRANSFORM),
}

# By the last part of the module's name, and then the function's. A transform has a second name for when
# it runs backward.
_KERNELS: dict[str, dict[str, tuple[str, OpKind]]] = {
    "_sparsetools": {name: (f"sparse.{name}", kind) for name, kind in _SPARSE.items()},
    "pypocketfft": _TRANSFORMS,
    "pyduccfft": _TRANSFORMS,
    "_batched_linalg": {
        "_solve": (
            "scipy.linalg.solve",
            OpKind(
                "linalg", "solve_stack", "a:in b:in structure lower transposed overwrite_a:veto *more:veto"
            ),
        ),
        "_inv": (
            "scipy.linalg.inv",
            OpKind("linalg", "solve_stack", "a:in structure overwrite_a:veto *more:veto"),
        ),
        "_det": ("scipy.linalg.det", OpKind("linalg", "lapack_getrf", "a:in overwrite_a:veto *more:veto")),
        "_lu": (
            "scipy.linalg.lu",
            OpKind("linalg", "lapack_getrf", "a:in permute_l overwrite_a:veto *more:veto"),
        ),
        "_cholesky": (
            "scipy.linalg.cholesky",
            OpKind("linalg", "lapack_potrf", "a:in lower overwrite_a:veto clean *more:veto"),
        ),
    },
    # It indexes through NumPy. Only a kernel that is not rerun leaves such ops their rows.
    "_decomp_lu_cython": {
        "lu_dispatcher": (
            "scipy.linalg.lu",
            OpKind("linalg", "lapack_getrf", "a:inout u:out", repeatable=False),
        )
    },
    "_cythonized_array_utils": {
        "find_det_from_lu": ("scipy.linalg.det", OpKind("linalg", "lapack_getrf", "a:inout"))
    },
    "_distance_pybind": {
        f"{function}_{metric}": (
            f"spatial.{function}_{metric}",
            _distance(flops, f"{points} w:in out:out p"),
        )
        for function, points in (("cdist", "x:in y:in"), ("pdist", "x:in"))
        for metric, flops in _METRICS.items()
    },
    "_distance_wrap": {
        "cdist_cosine_double_wrap": ("spatial.cdist_cosine", _distance(2, "x:in y:in out:out")),
        "pdist_cosine_double_wrap": ("spatial.pdist_cosine", _distance(2, "x:in out:out")),
    },
    "_nd_image": {
        "correlate1d": ("ndimage.correlate1d", _filter("weighted", "x:in weights:in axis out:out", 2)),
        "correlate": ("ndimage.correlate", _filter("footprint", "x:in weights:in out:out")),
        "uniform_filter1d": ("ndimage.uniform_filter1d", _filter("fixed", "x:in size axis out:out", 3)),
    },
    "_sigtools": {
        "_convolve2d": ("signal.convolve2d", _filter("weighted", "x:in weights:in", 2)),
        "_correlateND": ("signal.correlate", _filter("weighted", "x:in weights:in out:out", 2)),
        "_linear_filter": ("signal.lfilter", _filter("recursive", "b:in a:in x:in axis state:in")),
    },
    # A section has six coefficients and takes nine operations.
    "_sosfilt": {
        "_sosfilt": ("signal.sosfilt", _filter("weighted", "weights:in x:inout state:inout", 9 / 6))
    },
    "_upfirdn_apply": {"_apply": ("signal.upfirdn", _filter("weighted", "x:in weights:in out:inout up", 2))},
}


def recipes_for(module_name: str, module: ModuleType) -> Recipes:
    short_name = module_name.rpartition(".")[2]
    if short_name in ("_fblas", "_flapack"):
        kernels = _fortran_kernels(module, is_blas=short_name == "_fblas")
    else:
        kernels = _KERNELS.get(short_name, {})
    version = re.match(r"1\.(\d+)\.", getattr(sys.modules.get("scipy"), "__version__", ""))
    is_known = version is not None and int(version[1]) in _VERSIONS_TO_RERUN
    recipes = {}
    for function, (names, kind) in kernels.items():
        checked = kind if is_known else kind._replace(repeatable=False)
        specs = [native_op("scipy", name, checked) for name in names.split()]
        recipes[function] = Recipe(name=names.split()[0], spec=specs[0], backward_spec=(*specs, None)[1])
    return recipes


def _fortran_kernels(module: ModuleType, *, is_blas: bool) -> dict[str, tuple[str, OpKind]]:
    kernels = {}
    for routine, kind in (_BLAS if is_blas else _LAPACK).items():
        for name in (letters + routine for letters in ("s", "d", "c", "z", "cs", "zd", "sc", "dz")):
            doc = (vars(module)[name].__doc__ or "") if name in vars(module) else ""
            signature = _SIGNATURE.match(doc)
            if signature is None:
                continue
            parameters = _WORD.findall(signature[1])
            # LAPACK's wrappers change even some inputs for a while, such as the pivots.
            roles = {
                array: "in" if is_blas and f"overwrite_{array}" not in parameters else "inout"
                for array in _ARRAY_PARAMETER.findall(doc)
            } | _BLAS_ROLES.get(routine, {})
            text = " ".join(f"{parameter}:{roles.get(parameter, '')}" for parameter in parameters)
            kernels[name] = f"{'blas' if is_blas else 'lapack'}.{name}", kind._replace(parameters=text)
    return kernels
