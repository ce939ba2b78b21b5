"""A convolutional network on the CPU whose images have their channels first."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from opprof.analysis.findings.code.draft import Draft
from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.model_code import calls_in, is_rewritable, maker_of_what_is_used, with_rewrite
from opprof.analysis.findings.replays import replay, specimens_of
from opprof.analysis.findings.search import LEAST_SHARE_OF_OP, Search
from opprof.analysis.findings.sites import costliest_first
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.model_run import Argument, Specimen
from opprof.model.record import HOST_DEVICE
from opprof.model.rewrite import Rewrite

_CONVOLUTION, _NORM, _POOL = "aten::convolution", "aten::native_batch_norm", "aten::max_pool2d_with_indices"
# The part of each op's time that is saved. A convolution no longer reorders its image and its result, and
# pooling gets a vectorised kernel.
_SAVED = {_CONVOLUTION: 0.15, _POOL: 0.8, _NORM: 0.0}
# With fewer channels, a vector has nothing to fill it.
_LEAST_CHANNELS = 16
# Below this part of those ops' time, the gain on one processor may be a loss on another.
_SURE_SAVING = 0.17

_NEEDS_CONTIGUOUS = re.compile(r"\.view(_as)?$|^safetensors\..*save|parameters_to_vector$")

_CHANGE = """
def change(op, arguments):
    is_image = lambda x: torch.is_tensor(x) and x.dim() == 4
    return op, [x.to(memory_format=torch.channels_last) if is_image(x) else x for x in arguments]
"""


def find(search: Search) -> Iterator[Finding]:
    specimens = specimens_of(search.contents, _CONVOLUTION, _NORM, _POOL)
    convolutions = [specimen for specimen in specimens if specimen.op == _CONVOLUTION]
    if not convolutions or not all(map(_has_channels_first, convolutions)):
        return
    if sum((specimen.arguments[0].shape or ())[1] >= _LEAST_CHANNELS for specimen in convolutions) < 2:
        return
    sites = [
        site
        for site in search.sites
        if site.name.removesuffix("_backward") in _SAVED and site.record.device == HOST_DEVICE
    ]
    time_ns = sum(site.time_ns for site in sites)
    saving_ns = sum(_SAVED.get(site.name, 0) * site.time_ns for site in sites)
    # The backward kernels are slower with channels last on some processors, so training needs a trial.
    is_training = any(site.name not in _SAVED for site in sites)
    forward = costliest_first([site for site in sites if site.name == _CONVOLUTION])
    if not forward or not (claim := search.claim(forward, max(saving_ns, LEAST_SHARE_OF_OP * time_ns))):
        return
    advice = (
        "Put the channels last with .to(memory_format=torch.channels_last) on the model, which spares "
        "reordering them for each op. A .view() of an image must become .reshape(), and safetensors "
        "saves a weight only after .contiguous(). The last bits may differ."
    )
    evidence = (
        f"Convolutions, norms and pooling take {units.duration(time_ns)} on images with channels first."
    )
    finding = replace(
        claim.finding("channels_last", evidence, advice, for_caller=advice),
        saving_ns=round(saving_ns),
        needs_trial=is_training or saving_ns < _SURE_SAVING * time_ns,
        experiment=replay(
            specimens,
            _CHANGE,
            time_ns,
            batched=lambda _: (0,),
            has_backward=is_training,
        ),
    )
    # A layer's scope has its model's class, after any scopes of the user's own.
    shared = set.intersection(*(set(site.record.scope) for site in forward))
    yield with_rewrite(search, finding, partial(_rewrites, shared))


def _rewrites(names: set[str], module: Module, line: int) -> list[Rewrite]:
    """Of the model's constructor. There is none if a call might then raise for lack of contiguity."""
    classes = {node.name for node in ast.walk(module.tree) if isinstance(node, ast.ClassDef)}
    wanted = (names & classes) | {f"torch.nn.{name}" for name in names}
    # One that is another's argument, or is made in a class, is a part of a model.
    makers = [
        call
        for call in calls_in(module, wanted.__contains__)
        if not any(
            isinstance(outer, ast.ClassDef) or _is_argument(call, outer) for outer in module.ancestors(call)
        )
    ]
    maker = maker_of_what_is_used(module, makers, line)
    if maker is None or calls_in(module, _NEEDS_CONTIGUOUS.search) or not is_rewritable(module, maker):
        return []
    return Draft(module, maker).replace(maker, "X.to(memory_format=torch.channels_last)", X=maker).done()


def _is_argument(call: ast.Call, outer: ast.AST) -> bool:
    return isinstance(outer, ast.Call) and call not in ast.walk(outer.func)


def _has_channels_first(convolution: Specimen) -> bool:
    """PyTorch puts them last if either the image or the weight has them so."""
    image = convolution.arguments[0]
    is_plain = image.is_on_host and image.dtype == "float32" and len(image.shape or ()) == 4
    return bool(is_plain) and not any(map(_has_channels_last, convolution.arguments[:2]))


def _has_channels_last(tensor: Argument) -> bool:
    shape, strides = tensor.shape or (), tensor.strides or ()
    return len(shape) == len(strides) == 4 and strides[1] == 1 and shape[1] > 1 and shape[2] * shape[3] > 1
