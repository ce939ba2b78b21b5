"""What a record tells of its op: its threads, and whether its bytes and operations are all of its work."""

import re
from functools import lru_cache

from opprof.analysis.categories.assignment import COMPILED, WAS_COMPILED_KEY
from opprof.model.imported import LAUNCHED_BY
from opprof.model.record import Record

NUMPY, CUPY, TORCH = ARRAY_LIBRARIES = "numpy", "cupy", "torch"

# About one vector instruction for each element, under NumPy's names and PyTorch's.
_CHEAP = frozenset(
    """add subtract multiply divide true_divide negative positive absolute fabs square maximum minimum clip
    floor ceil rint trunc equal not_equal less less_equal greater greater_equal logical_and logical_or
    logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not invert left_shift right_shift
    sub rsub mul div neg abs relu threshold_backward clamp clamp_min clamp_max eq ne lt le gt ge addcmul lerp
    sum mean max min amax amin add.reduce maximum.reduce minimum.reduce add.outer multiply.outer outer
    scale""".split()  # noqa: SIM905
)
_COPIES = ("copy", "concat", "creation")
_PRODUCTS = ("gemm", "convolution")
# These libraries have threads only inside BLAS and LAPACK, and in SciPy's FFTs if `workers` is given.
_THREADED_CATEGORIES: dict[str | None, tuple[str, ...]] = {
    NUMPY: ("gemm", "linalg"),
    "scipy": ("gemm", "linalg", "fft"),
}
_NATIVE_DTYPE = re.compile(r"float32|float64|tf32|u?int\d+|bool")
_HALF_DTYPES = ("float16", "bfloat16")


def is_unmodelled(record: Record) -> bool:
    """Whether it is a compiled call with no cost model, whose bytes are only its operands' sizes."""
    return record.category == COMPILED or WAS_COMPILED_KEY in record.extra


def package_of(library_source: str) -> str:
    """`sklearn` for `sklearn/base.py:12`, and `six` for `six.py:3`."""
    return re.split(r"/|\.py|:", library_source.lstrip("/"), maxsplit=1)[0]


def threads_of(record: Record) -> int | None:
    """How many threads the op had; None if it was not recorded, and the op can use all."""
    if counted := record.counters.get("pool_calls"):
        return max(1, round(record.counters.get("pool_threads", 0) / counted))
    threaded = _THREADED_CATEGORIES.get(record.library)
    return None if threaded is None or record.category in threaded else 1


def is_streaming(record: Record) -> bool:
    """Whether it does so little for each element that it could keep up with memory."""
    if record.category in _COPIES:
        is_cheap = record.flops == 0
    else:
        name = str(record.labels.get(LAUNCHED_BY, record.name))
        is_cheap = record.category in ("elementwise", "reduction") and _base_name(name) in _CHEAP
    return is_cheap and _has_native_dtypes(record)


def is_fully_modelled(record: Record) -> bool:
    """False where good code would still be far from the limit, as for exp, a sort or a gather."""
    if record.bytes_in is None or record.bytes_out is None:
        return False
    if not record.dtypes:
        # The user's own op, whose stated cost is taken at their word.
        return True
    if record.category in _PRODUCTS:
        return record.flops is not None and _has_native_dtypes(record)
    return is_streaming(record)


def traffic_bytes(record: Record) -> float:
    return (record.bytes_in or 0) + (record.bytes_out or 0)


def _has_native_dtypes(record: Record) -> bool:
    # NumPy works on half precision in software.
    halves = () if record.library == NUMPY else _HALF_DTYPES
    return all(dtype in halves or _NATIVE_DTYPE.fullmatch(dtype) for dtype in record.dtypes or ())


@lru_cache(maxsize=1024)
def _base_name(name: str) -> str:
    return name.removeprefix("aten::").removesuffix("_").lower()
