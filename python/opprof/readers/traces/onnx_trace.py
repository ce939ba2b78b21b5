"""ONNX Runtime's profile: its nodes, and the kernels that the CUDA and ROCm providers list after each."""

import math
from typing import Annotated

import msgspec

from opprof.model.imported import COPY, KERNEL, RANGE
from opprof.readers.traces.calls import LEAF, OPEN, Call
from opprof.readers.traces.chrome import Dialect, Event
from opprof.readers.traces.trace import Trace

_LIBRARY = "onnxruntime"
_NODE_SUFFIX = "_kernel_time"
_RUN_SUBGRAPHS = ("If", "Loop", "Scan", "BeamSearch", "GreedySearch", "Sampling")
# These read all of each input. A gather reads a part, a reshape nothing, and packed weights are not listed.
_READ_ALL = ("elementwise", "softmax", "norm", "reduction", "concat", "pooling")
_DTYPES = {"float": "float32", "double": "float64"}
_ITEM_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "float64": 8, "bool": 1} | {
    f"{sign}int{bits}": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_MAX_ELEMENTS = 2**48
_ASYNCHRONOUS = (
    "Nodes of {provider} may only have launched their work in the time that they show. "
    "A build with CUDA or ROCm profiling lists their kernels."
)

_Tensors = list[dict[str, list[Annotated[int, msgspec.Meta(ge=0, le=_MAX_ELEMENTS)]]]]
_Tensor = tuple[str, tuple[int, ...]]


class _Args(msgspec.Struct, gc=False):
    op_name: str = ""
    provider: str = ""
    stream: int | str | None = None
    input_type_shape: _Tensors = []
    output_type_shape: _Tensors = []


class _Event(Event, gc=False):
    args: _Args = msgspec.field(default_factory=_Args)


class OnnxDialect(Dialect):
    file_kind = "ONNX Runtime's profile"
    event_type = _Event
    if_empty = (
        "it is ONNX Runtime's profile, but no node ran. Call end_profiling() after the session's run()."
    )

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self._nodes = 0

    def add(self, event: _Event, start_ns: int, end_ns: int) -> None:
        trace, name, thread = self.trace, str(event.name), (event.pid, event.tid)
        if event.cat == "Node" and name.endswith(_NODE_SUFFIX):
            self._nodes += 1
            call = self._call(name.removesuffix(_NODE_SUFFIX), event.args)
            trace.add_op(call, thread, start_ns, end_ns, self._nodes, is_inner_first=True)
        elif event.cat == "Kernel":
            kind = COPY if "memcpy" in name[:12].lower() or "memset" in name[:12].lower() else KERNEL
            op_id = self._nodes if event.args.op_name else None
            trace.add_device_work(kind, name, None, event.args.stream, start_ns, end_ns, None, op_id)
        elif event.cat == "Session":
            # A node's scope is its name. These would only lengthen it, so they are no scopes.
            trace.add_host_row(RANGE, name, start_ns, end_ns)
        elif not name.endswith(("_fence_before", "_fence_after")):
            self.leave_out(event.cat or "events of no category", end_ns - start_ns)

    def _call(self, node: str, args: _Args) -> Call:
        op = args.op_name or node
        if args.provider not in ("", "CPUExecutionProvider"):
            self.trace.source.warn(_ASYNCHRONOUS.format(provider=args.provider[:60]))
        inputs, outputs = _tensors(args.input_type_shape), _tensors(args.output_type_shape)
        call = Call(
            op,
            _LIBRARY,
            OPEN if op in _RUN_SUBGRAPHS else LEAF,
            # Exporters name a node by its module's path, as in /encoder/layer.0/MatMul.
            scope=tuple(filter(None, node.split("/")))[:32],
            dtypes=tuple(dict.fromkeys(dtype for dtype, _ in inputs)) or None,
            shape=max((shape for _, shape in inputs), key=math.prod, default=None),
        )
        if not (inputs and outputs) or args.provider != "CPUExecutionProvider":
            return call
        if op == "MatMul" and min(len(shape) for _, shape in (*inputs, *outputs)) >= 2:
            return _as_product(call, inputs, outputs[0])
        if self.trace.request.category_of(op) in _READ_ALL:
            return call._replace(bytes_in=_bytes(inputs), bytes_out=_bytes(outputs))
        return call


def _tensors(listed: _Tensors) -> list[_Tensor]:
    tensors = [(_DTYPES.get(dtype, dtype), tuple(shape)) for each in listed for dtype, shape in each.items()]
    return tensors if all(len(s) <= 32 and math.prod(s) <= _MAX_ELEMENTS for _, s in tensors) else []


def _bytes(tensors: list[_Tensor]) -> int | None:
    if any(dtype not in _ITEM_BYTES for dtype, _ in tensors):
        return None
    return sum(_ITEM_BYTES[dtype] * math.prod(shape) for dtype, shape in tensors)


def _as_product(call: Call, inputs: list[_Tensor], output: _Tensor) -> Call:
    (dtype, left), (*batch, m, n) = inputs[0], output[1]
    k = left[-1]
    if len(inputs) == 1:
        # The right operand is a matrix of weights, which was packed when the session began.
        inputs, m, batch = [*inputs, (dtype, (k, n))], m * math.prod(batch), []
    sizes = (math.prod(batch), m, n, k) if math.prod(batch) > 1 else (m, n, k)
    flops = 2 * math.prod(output[1]) * k
    return call._replace(
        shape=sizes, shape_kind="mnk", flops=flops, bytes_in=_bytes(inputs), bytes_out=_bytes([output])
    )
