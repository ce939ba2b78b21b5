"""An optimiser that makes several passes over each parameter, where PyTorch has a kernel that makes one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.estimates import ns_per_byte
from opprof.analysis.findings.model_code import (
    calls_in,
    maker_of_what_is_used,
    variables_given,
    with_keyword,
    with_rewrite,
)
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, costliest_first
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.record import HOST_DEVICE
from opprof.model.rewrite import Experiment, Rewrite

_STEP = re.compile(r"Optimizer\.step#(Adam|AdamW|Adagrad)\.step")
# Each of those optimisers ends a parameter's update with one of these.
_UPDATES = ("aten::addcdiv_", "aten::_foreach_addcdiv_")
# The step calls these for complex parameters and sparse gradients, which the fused kernel refuses.
_REFUSED = re.compile(r"view_as_real|sparse|coalesce")
# The fused kernel reads the parameter, its gradient and two moments, and writes three of them.
_FUSED_PASSES = 7
_MOST_SAVED = 0.7
_TRIED_BYTES = 32 << 20
_TRIED_TENSORS = 200

_SETUP = """
import torch
import torch._dynamo  # An optimiser imports it. Named here, it is loaded before the trial's time begins.

parameters = [torch.nn.Parameter(torch.rand(size, dtype=getattr(torch, {dtype!r}))) for size in {sizes}]
for parameter in parameters:
    parameter.grad = torch.rand_like(parameter)
twins = [torch.nn.Parameter(parameter.detach().clone()) for parameter in parameters]
for twin, parameter in zip(twins, parameters):
    twin.grad = parameter.grad
plain = torch.optim.{name}(parameters, foreach=False)
fused = torch.optim.{name}(twins, fused=True)
plain.step()
fused.step()
"""


def find(search: Search) -> Iterator[Finding]:
    steps: dict[tuple[str, str, str | None], list[Site]] = {}
    refused = {(r.scope[-1:], r.source) for r in search.contents.records if _REFUSED.search(r.name)}
    for site in search.sites:
        step = site.record.scope[-1:]
        if step and (step, site.record.source) not in refused and (match := _STEP.fullmatch(step[0])):
            steps.setdefault((match[1], site.source, site.record.library_source), []).append(site)
    for (name, *_), sites in steps.items():
        updates = costliest_first([site for site in sites if site.name in _UPDATES and site.record.bytes_out])
        # Another class of that name has lines of its own, each with a part of the work.
        if (
            not updates
            or not any("sqrt" in site.name for site in sites)
            or not any("addcmul" in site.name for site in sites)
        ):
            continue
        time_ns = sum(site.time_ns for site in sites)
        updated_bytes = sum(site.record.bytes_out or 0 for site in updates)
        cost = ns_per_byte(updates[0].limits, _FUSED_PASSES * _TRIED_BYTES)
        fused_ns = _FUSED_PASSES * updated_bytes * cost if cost else 0.5 * time_ns
        ordered = [updates[0], *(site for site in sites if site is not updates[0])]
        if claim := search.claim(ordered, min(_MOST_SAVED * time_ns, time_ns - fused_ns)):
            advice = (
                "Make the optimiser with fused=True, which updates each in one. A checkpoint that it loads "
                "brings back its own setting. The last bits may differ."
            )
            finding = claim.finding(
                "optimizer",
                f"{name}.step takes {units.duration(time_ns)}, in several passes over each parameter.",
                advice,
                for_caller=f"If you can give it an optimiser or name one, choose {name} with fused=True.",
            )
            finding = replace(finding, op=f"{name}.step", experiment=_experiment(name, updates, time_ns))
            yield with_rewrite(search, finding, partial(_rewrites, name))


def _rewrites(name: str, module: Module, line: int) -> list[Rewrite]:
    makers = calls_in(module, re.compile(rf"torch\.optim(\.{name.lower()})?\.{name}").fullmatch)
    maker = maker_of_what_is_used(module, makers, line)
    if maker is None or any(keyword.arg == "differentiable" for keyword in maker.keywords):
        return []
    if calls_in(module, {f"{name}.load_state_dict" for name in variables_given(module, maker)}.__contains__):
        return []
    # PyTorch refuses `foreach` beside it.
    return with_keyword(module, maker, "fused", True, "foreach")


def _experiment(name: str, updates: Sequence[Site], program_ns: float) -> Experiment | None:
    """On a sample of the parameters' sizes. A `_foreach_` op's record has only their sum."""
    dtype = (updates[0].record.dtypes or ("",))[0]
    item_bytes = {"float64": 8, "float32": 4, "bfloat16": 2, "float16": 2}.get(dtype)
    if not item_bytes or any(s.record.device != HOST_DEVICE or s.name != _UPDATES[0] for s in updates):
        return None
    by_class: dict[int | None, tuple[float, float]] = {}
    for record in (site.record for site in updates):
        calls, size_bytes = by_class.get(record.size_class, (0, 0))
        by_class[record.size_class] = calls + record.calls, size_bytes + (record.bytes_out or 0)
    all_calls, all_bytes = map(sum, zip(*by_class.values(), strict=True))
    scale = min(1, _TRIED_BYTES / all_bytes, _TRIED_TENSORS / all_calls)
    sizes = []
    for calls, size_bytes in by_class.values():
        count = max(1, round(calls * scale))
        sizes += [max(1, round(min(size_bytes / calls, size_bytes * scale / count) / item_bytes))] * count
    setup = _SETUP.format(name=name, dtype=dtype, sizes=sizes)
    return Experiment(
        setup,
        "plain.step()\nresult = parameters",
        "fused.step()\nresult = twins",
        program_ns,
    )
