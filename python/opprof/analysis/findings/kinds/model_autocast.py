"""Products in half precision on a CPU that has to emulate it, under autocast or with such weights."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.estimates import CALL_NS, ns_per_byte
from opprof.analysis.findings.model_code import calls_in, with_keyword, with_rewrite
from opprof.analysis.findings.replays import replay, specimens_of
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, costliest_first
from opprof.analysis.fixes import syntax
from opprof.analysis.traits import TORCH, threads_of
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.model_run import MODULE
from opprof.model.record import HOST_DEVICE
from opprof.model.rewrite import Rewrite

# The part of the float32 peak that PyTorch's kernels reach.
_REACHED = {"gemm": 0.5, "convolution": 0.4, "attention": 0.2}
_LEAST_RATIO = 1.5
# For each op, the arguments whose first axis is its rows or its batch.
_BATCHED = {
    "aten::mm": (0,),
    "aten::addmm": (1,),
    "aten::bmm": (0, 1),
    "aten::baddbmm": (0, 1, 2),
    "aten::convolution": (0,),
}
# With fewer rows a product is bound by memory, where half precision is at no loss.
_LEAST_ROWS = 32

_AUTOCAST = re.compile(r"torch(\.cpu)?(\.amp)?\.autocast")
_IS_OFF_FOR_CPU = re.compile(r"\benabled=False|[(=]'cuda'[,)]")
_PLAIN_LAYER = re.compile(r"Linear|Conv[123]d")

_CHANGE = """
def change(op, arguments):
    return op, [x.float() if torch.is_tensor(x) else x for x in arguments]
"""


def find(search: Search) -> Iterator[Finding]:
    for dtype in sorted({dtype for run in search.contents.models or () for dtype in run.emulated_dtypes}):
        halves = [
            site
            for site in search.sites
            if site.library == TORCH
            and site.record.device == HOST_DEVICE
            and dtype in (site.record.dtypes or ())
        ]
        # The quick ones count too: the change would slow them.
        products = costliest_first([s for s in halves if s.record.category in _REACHED and s.record.flops])
        places = {(site.source, site.record.scope) for site in products}
        casts = [s for s in halves if s.name == "aten::_to_copy" and (s.source, s.record.scope) in places]
        is_autocast = _is_autocast(casts, products)
        if not is_autocast:
            # A product outside any layer is no model's, and `blas` has the fix for it.
            casts, products = [], [site for site in products if MODULE in site.record.labels]
        times_ns = list(map(_float32_ns, products))
        time_ns, after_ns = sum(site.time_ns for site in products), sum(filter(None, times_ns))
        if None in times_ns or time_ns <= _LEAST_RATIO * after_ns:
            continue
        claim = search.claim([*products, *casts], time_ns - after_ns + sum(s.time_ns for s in casts))
        if claim is None:
            continue
        rate = units.op_rate(sum(site.record.flops or 0 for site in products) * 1e9 / time_ns)
        evidence = (
            f"Products in {dtype} take {units.duration(time_ns)}, at {rate}: this CPU has to emulate it."
        )
        if is_autocast:
            advice = "Turn autocast off on this machine."
        else:
            advice = "Give the model and its inputs float32, with .float(), which doubles their memory."
        finding = claim.finding("autocast", evidence, advice, for_caller=advice)
        specimens = [s for s in specimens_of(search.contents, *_BATCHED) if s.arguments[0].dtype == dtype]
        replayed = {specimen.op for specimen in specimens}
        yield replace(
            with_rewrite(search, finding, _rewrites) if is_autocast else finding,
            experiment=replay(
                specimens,
                _CHANGE,
                sum(site.time_ns for site in products if site.name in replayed),
                batched=lambda specimen: _BATCHED[specimen.op],
                least_batch=1 if replayed == {"aten::convolution"} else _LEAST_ROWS,
                changes="precision",
            ),
        )


def _is_autocast(casts: Sequence[Site], products: Sequence[Site]) -> bool:
    """PyTorch's own layers cast nothing, and a namesake may cast its input, once for each product.

    Other layers' casts are of activations, and move less than their products.
    """
    cast_calls, product_calls = _calls_by_plain_layer(casts), _calls_by_plain_layer(products)
    if any(calls != product_calls[layer] for layer, calls in cast_calls.items()):
        return True
    return sum(site.traffic_bytes for site in casts) > 0.2 * sum(site.traffic_bytes for site in products)


def _calls_by_plain_layer(sites: Sequence[Site]) -> dict[object, float]:
    calls: dict[object, float] = defaultdict(float)
    for site in sites:
        if _PLAIN_LAYER.fullmatch(site.record.labels.get(MODULE, "")):
            calls[site.record.scope] += site.record.calls
    return calls


def _rewrites(module: Module, line: int) -> list[Rewrite]:
    """Of the only autocast that is around the line, or else in its file."""
    blocks = calls_in(module, _AUTOCAST.fullmatch)
    around = [it for it in blocks if it.lineno <= line <= syntax.last_line(module.statement_of(it))]
    found = [it for it in around or blocks if not _IS_OFF_FOR_CPU.search(ast.unparse(it))]
    if len(found) != 1:
        return []
    place_of_enabled = 0 if ".cpu." in (module.path_of(found[0].func) or "") else 2
    return [] if found[0].args[place_of_enabled:] else with_keyword(module, found[0], "enabled", False)


def _float32_ns(site: Site) -> float | None:
    record = site.record
    peak = site.limits and site.limits.flops_per_second("float32", threads_of(record))
    # A model's weights come from memory, however small each one is.
    cost = ns_per_byte(site.limits, 1 << 30)
    if not peak or not cost:
        return None
    arithmetic_ns = (record.flops or 0) * 1e9 / (_REACHED[record.category or ""] * peak)
    return max(arithmetic_ns, 2 * site.traffic_bytes * cost) + record.calls * CALL_NS[TORCH]
