"""Experiments that run recorded calls of PyTorch again, on random tensors of their shapes and strides."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from opprof.model.contents import Contents
from opprof.model.model_run import Argument, Specimen
from opprof.model.rewrite import Changes, Experiment

_RUN_NS = 150_000_000

_SETUP = """
import torch

def tensor(shape, strides, dtype):
    elements = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides))
    values = torch.rand(max(1, elements)).to(getattr(torch, dtype))
    return values.as_strided(shape, strides).detach()

def aten(name):
    op = getattr(torch.ops.aten, name).default
    by_place = sum(not parameter.kwarg_only for parameter in op._schema.arguments)
    by_name = [parameter.name for parameter in op._schema.arguments[by_place:]]
    return lambda *arguments: op(*arguments[:by_place], **dict(zip(by_name, arguments[by_place:])))

def changed(calls):
    return [(*change(op, [x.detach() if torch.is_tensor(x) else x for x in arguments]), repeats, needs)
            for op, arguments, repeats, needs in calls]

def prepared(calls):
    for op, arguments, repeats, needs in calls:
        yield op, arguments, repeats, [arguments[at].requires_grad_() for at in needs]

def run(calls):
    outputs = []
    for op, arguments, repeats, inputs in calls:
        for _ in range(repeats):
            output = op(*arguments)
            output = output[0] if isinstance(output, tuple) else output
            if inputs:
                torch.autograd.grad(output, inputs, output.detach())
        outputs.append(output.detach())
    return outputs
"""


def specimens_of(contents: Contents, *ops: str) -> list[Specimen]:
    runs = contents.models or ()
    return [
        specimen
        for run in runs
        for specimen in run.specimens
        if specimen.op in ops and specimen.arguments and specimen.arguments[0].shape is not None
    ]


def replay(
    specimens: Iterable[Specimen],
    change: str,
    program_ns: float,
    *,
    batched: Callable[[Specimen], Sequence[int]],
    least_batch: int = 1,
    has_backward: bool = False,
    changes: Changes = "rounding",
) -> Experiment | None:
    """`change` defines `change(op, arguments)`, which gives the two with the fix made.

    Each specimen keeps its part of the calls. To be quick, batches shrink: `batched` tells which arguments
    have the batch as their first axis.
    """
    calls: Counter[Specimen] = Counter()
    for specimen in specimens:
        calls[Specimen(specimen.op, 0, specimen.arguments)] += specimen.calls
    batches = {specimen: _batch_of(specimen, batched(specimen)) for specimen in calls}
    if not calls or not program_ns or not all(calls.values()):
        return None
    # The rarest call must still have a batch to run, unless the others far outnumber it.
    least_scale = max(min(1, least_batch / batches[specimen]) / calls[specimen] for specimen in calls)
    scale = min(1, max(_RUN_NS / program_ns, min(least_scale, 4 * _RUN_NS / program_ns)))
    entries = []
    for specimen, count in calls.items():
        repeats = math.ceil(count * scale)
        batch = batches[specimen]
        batch = max(min(batch, least_batch), round(batch * count * scale / repeats))
        op = f"aten({specimen.op.removeprefix('aten::')!r})"
        needs = [
            at for at, argument in enumerate(specimen.arguments) if has_backward and argument.has_gradient
        ]
        entries.append(f"({op}, [{_arguments(specimen, batched(specimen), batch)}], {repeats}, {needs})")
    setup = (
        f"{_SETUP}{change}\ncalls = [{', '.join(entries)}]\n"
        "before, after = list(prepared(calls)), list(prepared(changed(calls)))\n"
    )
    return Experiment(setup, "result = run(before)", "result = run(after)", program_ns, changes=changes)


def _batch_of(specimen: Specimen, batched: Sequence[int]) -> int:
    shapes = [argument.shape for at, argument in enumerate(specimen.arguments) if at in batched]
    return max([1, *(shape[0] for shape in shapes if shape)])


def _arguments(specimen: Specimen, batched: Sequence[int], batch: int) -> str:
    """Only literals go into the script, whatever the profile holds."""
    arguments = [
        replace(argument, shape=(min(batch, argument.shape[0]), *argument.shape[1:]))
        if at in batched and argument.shape
        else argument
        for at, argument in enumerate(specimen.arguments)
    ]
    return ", ".join(map(_literal, arguments))


def _literal(argument: Argument) -> str:
    if argument.shape is not None:
        return f"tensor({argument.shape}, {argument.strides}, {argument.dtype!r})"
    values = (argument.integers, argument.integer, argument.number, argument.switch)
    return repr(next((value for value in values if value is not None), None))
