"""PyTorch's (Kineto's) events, in the layouts that it has had."""

import re
import sys
from functools import lru_cache

import msgspec
from msgspec import Raw, field

from opprof.model.imported import API, COPY, KERNEL, RANGE
from opprof.model.record import Frame
from opprof.readers.io.json_stream import JsonStream
from opprof.readers.request import CPU_OP
from opprof.readers.traces.calls import describe
from opprof.readers.traces.chrome import Dialect, Event, Id
from opprof.readers.traces.host_events import FRAME, OP, SCOPE
from opprof.readers.traces.trace import Trace

_PYTHON, _REPEATED = "python", "repeated"
# By `cat`. The names with capitals are from before PyTorch 1.13.
_KINDS = {
    **dict.fromkeys(("kernel", "Kernel"), KERNEL),
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "Memcpy", "Memset"), COPY),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver", "Runtime"), API),
    **dict.fromkeys(("cpu_op", "Operator"), CPU_OP),
    "user_annotation": RANGE,
    "python_function": _PYTHON,
    # These show again, on another track, what other events hold.
    **dict.fromkeys(("Trace", "gpu_user_annotation", "cuda_sync"), _REPEATED),
}
# The profiler before Kineto wrote no `cat`, and this for `pid`.
_LEGACY_CPU_PID = "CPU functions"
_MAX_RAW_EVENTS = 20_000
_STEP = re.compile(r"ProfilerStep#\d+")
_MODULE = "nn.Module: "
_FUNCTION = re.compile(r"([^<].{0,4000})\((\d{1,9})\): (.{1,200})")
# The tracer cuts each entry of sys.path off its paths, so only the first name shows whose a file is.
_NOT_THE_USERS = {"torch", "triton", *sys.stdlib_module_names}
_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|lib/python3\.\d+)/")
_ABSENT = Raw()


class _Args(msgspec.Struct, frozen=True, gc=False):
    device: int | str | None = None
    stream: int | str | None = None
    correlation: Id | None = None
    external_id: Id | None = field(default=None, name="External id")
    # These stay text until an op is first seen with them.
    dims: Raw = field(default=_ABSENT, name="Input Dims")
    old_dims: Raw = field(default=_ABSENT, name="Input dims")
    types: Raw = field(default=_ABSENT, name="Input type")
    strides: Raw = field(default=_ABSENT, name="Input Strides")
    values: Raw = field(default=_ABSENT, name="Concrete Inputs")


_NO_ARGS = _Args()


class _Event(Event, gc=False):
    args: _Args | None = None


class TorchDialect(Dialect):
    file_kind = "a PyTorch trace"
    event_type = _Event
    if_empty = (
        "it is a trace, but has no kernels or ops of PyTorch, JAX or ONNX Runtime. "
        "If rocprof wrote it, give the .csv file beside it."
    )

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._op_numbers: dict[tuple[object, ...], int] = {}

    def read_section(self, key: str, stream: JsonStream) -> None:
        meta = self.trace.meta
        if key == "distributedInfo" and stream.peek() == "{":
            info = stream.value()
            meta |= {name: info[name] for name in ("rank", "world_size") if type(info.get(name)) is int}
        elif key == "host_name" and stream.peek() == '"':
            meta["host"] = stream.value()
        elif key in ("deviceProperties", "computeProperties") and stream.peek() == "[":
            self.trace.name_gpus(gpu.get("name") for gpu in stream.value() if isinstance(gpu, dict))
        else:
            stream.skip()

    def add(self, event: _Event, start_ns: int, end_ns: int) -> None:
        kind = _KINDS.get(event.cat) if event.cat else CPU_OP if event.pid == _LEGACY_CPU_PID else None
        trace, name, args = self.trace, str(event.name), event.args or _NO_ARGS
        thread = event.pid, event.tid
        if kind == _PYTHON:
            if not name.startswith("<") and (span := _python_span(name)):
                trace.host.add(trace.host.number_of(*span), thread, start_ns, end_ns)
        elif kind in (CPU_OP, RANGE) and name.startswith("ProfilerStep#") and _STEP.fullmatch(name):
            trace.add_range("ProfilerStep", thread, start_ns, end_ns, args.external_id)
        # Gloo does its work on threads of its own, and marks it as a user would.
        elif kind == CPU_OP or (kind == RANGE and name.startswith("gloo:")):
            trace.kinds.add(CPU_OP)
            number = self._op_number(name, args)
            trace.host.add(number, thread, start_ns, end_ns, args.external_id, event.cat == "Operator")
        elif kind == API:
            trace.add_api_call(name, thread, start_ns, end_ns, args.correlation)
        elif kind in (KERNEL, COPY):
            device = event.pid if args.device is None else args.device
            stream = event.tid if args.stream is None else args.stream
            trace.add_device_work(
                kind, name, device, stream, start_ns, end_ns, args.correlation, args.external_id
            )
        elif kind == RANGE:
            trace.add_range(name, thread, start_ns, end_ns, args.external_id)
        elif kind is None:
            self.leave_out(event.cat or "events of no category", end_ns - start_ns)

    def _op_number(self, name: str, args: _Args) -> int:
        recorded = (
            bytes(args.dims or args.old_dims),
            bytes(args.types),
            bytes(args.strides),
            bytes(args.values),
        )
        number = self._op_numbers.get((name, recorded))
        if number is None:
            if len(self._op_numbers) >= _MAX_RAW_EVENTS:
                self._op_numbers.clear()
            number = self.trace.host.number_of(OP, describe(name, *recorded))
            self._op_numbers[name, recorded] = number
        return number


@lru_cache(maxsize=1 << 14)
def _python_span(name: str) -> tuple[int, object] | None:
    """A module's call is a scope. Of the functions, only those outside PyTorch and Python's own count."""
    if name.startswith(_MODULE):
        return SCOPE, name.removeprefix(_MODULE)
    if match := _FUNCTION.fullmatch(name):
        package = _INSTALLED.sub("", match[1]).partition("/")[0].removesuffix(".py")
        if package not in _NOT_THE_USERS and not package.startswith("torch_"):
            return FRAME, Frame(match[1], int(match[2]), match[3])
    return None
