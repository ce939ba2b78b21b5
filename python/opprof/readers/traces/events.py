"""The events of a PyTorch trace, as far as we read them, in the layouts that Kineto has had."""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw, field

from opprof.model.imported import API, COPY, KERNEL
from opprof.readers.io.numbers import MAX_NUMBER
from opprof.readers.request import CPU_OP

SCOPE = "scope"
# By `cat`. The names with capitals are from before PyTorch 1.13.
KINDS = {
    **dict.fromkeys(("kernel", "Kernel"), KERNEL),
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), COPY),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver", "Runtime"), API),
    **dict.fromkeys(("cpu_op", "Operator"), CPU_OP),
    "user_annotation": SCOPE,
}
# The profiler before Kineto wrote no `cat`, and this for `pid`.
LEGACY_CPU_PID = "CPU functions"

_MAX_US = MAX_NUMBER // 1000
_Microseconds = (
    Annotated[int, Meta(ge=-_MAX_US, le=_MAX_US)] | Annotated[float, Meta(ge=-_MAX_US, le=_MAX_US)]
)
_Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_ABSENT = Raw()


class Args(msgspec.Struct, frozen=True, gc=False):
    device: int | str | None = None
    correlation: _Id | None = None
    external_id: _Id | None = field(default=None, name="External id")
    # These stay text until an op is first seen with them.
    dims: Raw = field(default=_ABSENT, name="Input Dims")
    old_dims: Raw = field(default=_ABSENT, name="Input dims")
    types: Raw = field(default=_ABSENT, name="Input type")
    strides: Raw = field(default=_ABSENT, name="Input Strides")
    values: Raw = field(default=_ABSENT, name="Concrete Inputs")


NO_ARGS = Args()


class Event(msgspec.Struct, gc=False):
    ph: str | None = None
    cat: str | None = None
    name: str | int = ""
    pid: int | str | None = None
    tid: int | str | None = None
    # Microseconds, whatever the trace's displayTimeUnit says.
    ts: _Microseconds | None = None
    dur: _Microseconds | None = None
    args: Args | None = None
