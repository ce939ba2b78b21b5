"""The ops as a pandas frame, whose columns are named after the attributes of `Op`."""

from collections.abc import Sequence
from typing import Any

from opprof.model.op import Op

_TEXTS = ("name", "dtypes", "layout", "device", "category", "library", "source", "library_source", "once")
_FIGURES = (
    *("calls", "runs", "warm_calls", "total_ns", "self_ns", "program_ns", "first_ns"),
    *("avg_ns", "min_ns", "max_ns", "median_ns", "p99_ns", "stddev_ns", "bytes_in", "bytes_out", "flops"),
    *("bytes_in_per_second", "bytes_out_per_second", "bytes_per_second", "flops_per_second"),
    *("peek_bytes_per_second", "host_ns", "compile_ns", "headroom_ns"),
)


def to_pandas(ops: Sequence[Op]) -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            "to_pandas() needs pandas. Install it with: pip install pandas", name="pandas"
        ) from error

    # Object columns, because pandas' own strings may refuse a lone surrogate.
    columns = {name: pandas.Series([getattr(op, name) for op in ops], dtype=object) for name in _TEXTS}
    columns["relay"] = pandas.Series([op.relay for op in ops], dtype=bool)
    for name in _FIGURES:
        values = [getattr(op, name) for op in ops]
        exact = all(type(value) is int and value < 2**63 for value in values)
        columns[name] = pandas.Series(values, dtype="int64" if exact else "float64")
    return pandas.DataFrame(columns)
