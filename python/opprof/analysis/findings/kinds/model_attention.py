"""`scaled_dot_product_attention` on its fallback, which writes out the whole matrix of scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from opprof.analysis.findings.replays import replay, specimens_of
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.model_run import Argument, Specimen
from opprof.model.rewrite import Changes

_FALLBACK = "aten::_scaled_dot_product_attention_math"
_ARGUMENTS = 9  # query, key, value, mask, dropout_p, is_causal, dropout_mask, scale, enable_gqa
# A smaller matrix of scores stays in the cache, and fusing gains little.
_LEAST_SCORES = 128 * 128
_SAVED = 0.5

_CHANGE = """
def with_four_axes(x):
    return x.reshape(-1, 1, *x.shape[-2:]) if x.dim() != 4 else x

def fused(query, key, value, mask, _dropout, is_causal, _dropout_mask, scale, enable_gqa):
    if mask is not None and (mask.dim() != 2 or query.dim() != 4):
        mask = with_four_axes(mask.expand(*query.shape[:-1], key.shape[-2]))
    operands = [with_four_axes(x if x.stride(-1) == 1 else x.contiguous()) for x in (query, key, value)]
    return torch.nn.functional.scaled_dot_product_attention(
        *operands, mask, is_causal=is_causal, scale=scale, enable_gqa=enable_gqa
    ).reshape(*query.shape[:-1], -1)

def change(op, arguments):
    return fused, arguments
"""


class _Cause(NamedTuple):
    evidence: str
    advice: str
    changes: Changes = "rounding"


def find(search: Search) -> Iterator[Finding]:
    lines: dict[str, list[Specimen]] = {}
    for specimen in specimens_of(search.contents, _FALLBACK):
        if specimen.stack and len(specimen.arguments) == _ARGUMENTS:
            lines.setdefault(specimen.stack[0].source, []).append(specimen)
    for source, specimens in lines.items():
        largest = max(specimens, key=lambda specimen: _scores(specimen) * specimen.calls)
        relays = [r for r in search.contents.records if r.name == _FALLBACK and r.source == source]
        cause = _cause(largest.arguments)
        if _scores(largest) < _LEAST_SCORES or not relays or cause is None:
            continue
        time_ns = sum(record.total_ns for record in relays)
        below = _below(search.sites, source)
        if not below or not (claim := search.claim(below, _SAVED * time_ns)):
            continue
        evidence = f"Attention takes {units.duration(time_ns)} on its unfused fallback, {cause.evidence}."
        finding = claim.finding("attention", evidence, cause.advice)
        experiment = replay(
            specimens,
            _CHANGE,
            time_ns,
            batched=_batched,
            changes=cause.changes,
        )
        is_on_host = largest.arguments[0].is_on_host
        yield replace(finding, op=_FALLBACK, experiment=experiment if is_on_host else None)


def _below(sites: Sequence[Site], source: str) -> list[Site]:
    """The line's products and softmax. Other rules would find them slow for the same cause."""
    return [
        site
        for site in sites
        if site.source == source
        and site.record.labels.get("phase") == "forward"
        and ("softmax" in site.name or site.name in ("aten::bmm", "aten::bernoulli_"))
    ]


def _batched(specimen: Specimen) -> list[int]:
    rank = len(specimen.arguments[0].shape or ())
    return [at for at, it in enumerate(specimen.arguments[:4]) if rank > 2 and len(it.shape or ()) == rank]


def _scores(specimen: Specimen) -> int:
    query, key = (argument.shape or () for argument in specimen.arguments[:2])
    return query[-2] * key[-2] if query[1:] and key[1:] else 0


def _cause(arguments: Sequence[Argument]) -> _Cause | None:
    """None if there is no fused kernel for what the call computes."""
    query, key, value, mask, dropout = arguments[:5]
    operands = (query, key, value)
    shapes = [operand.shape or () for operand in operands]
    if query.is_on_host and (mask.has_gradient or len({shape[-1:] for shape in shapes}) > 1):
        return None
    if len({shape[:-3] for shape in shapes}) > 1 or (not query.is_on_host and query.dtype == "float64"):
        return None
    if query.is_on_host and dropout.number:
        return _Cause(
            "because the CPU's fused kernel has no dropout",
            "If the model can train without dropout inside attention, set dropout_p=0.",
            "meaning",
        )
    if any(len(shape) != 4 for shape in shapes):
        return _Cause(
            f"because its operands have {len(shapes[0])} axes",
            "Give them four, as batch, heads, length and width: unsqueeze(1) adds one head.",
        )
    if any((operand.strides or ())[-1:] != (1,) for operand in operands):
        return _Cause("because an operand's last axis is strided", "Make that operand contiguous first.")
    if mask.shape is not None and len(mask.shape) not in (2, 4):
        return _Cause(f"because its mask has {len(mask.shape)} axes", "Give the mask two axes or four.")
    return _Cause(
        "although its shapes suit a fused kernel",
        "Take away any sdpa_kernel(SDPBackend.MATH). With FLASH_ATTENTION in its place, PyTorch warns of "
        "what else is in the way.",
    )
