"""A loop that slices a tensor, so that autograd makes a gradient of the whole tensor for each slice."""

import ast
import re
from collections.abc import Iterator

from opprof.analysis.findings.code.calls import indices_of, is_same, is_whole
from opprof.analysis.findings.code.changes import is_fixed_in_loop
from opprof.analysis.findings.code.flow import loop_of
from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site, grouped
from opprof.analysis.findings.statements import Statement
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.rewrite import Experiment, Rewrite

LEAST_CALLS = 16
LEAST_SLICES = 8
MOST_EXPERIMENT_BYTES = 1 << 30

_SPREADS = "select_backward", "slice_backward"
_DIFFERENTIATES = re.compile(r"\b(backward|grad)\(")
_COUNTS = re.compile(r"((reversed|tqdm)\()*t?range\(")


def find(search: Search) -> Iterator[Finding]:
    backward = [site for site in search.sites if site.record.labels.get("phase") == "backward"]
    for line in grouped(backward, lambda site: site.source):
        spreads = [site for site in line if site.op in _SPREADS and _slices(site) >= LEAST_SLICES]
        if not spreads or (worst := max(spreads, key=_whole_bytes)).record.calls < LEAST_CALLS:
            continue
        # With a backward pass for every few slices, each pass needs the whole gradient in any case.
        if worst.record.calls < LEAST_SLICES * _backward_passes(search):
            continue
        # The gradients are then added up.
        passes = [
            s for s in line if s.op in (*_SPREADS, "add") and _whole_bytes(s) >= _whole_bytes(worst) / 2
        ]
        saving_ns = sum(site.typical_ns for site in passes) * (1 - 2 / _slices(worst))
        if claim := search.claim([worst, *(site for site in passes if site is not worst)], saving_ns):
            statement = search.statement_of(worst)
            yield claim.finding(
                "slice_gradient",
                _evidence(claim.time_ns, worst.record.calls, _whole_bytes(worst)),
                "Take all the slices at once, before the loop, with .unbind(dim) or .split(size, dim).",
                rewrites=_rewrites(statement) if statement and worst.op == "select_backward" else (),
                experiment=_experiment(worst, claim.time_ns),
            )
    yield from _assignments(search, backward)


def _assignments(search: Search, backward: list[Site]) -> Iterator[Finding]:
    """The node of `out[t] = x` has the line of `backward()`, so the assignment is told by its count."""
    nodes = [record for record in search.contents.records if record.name.endswith("CopySlices")]
    for source in dict.fromkeys(record.source for record in nodes):
        calls = sum(record.calls for record in nodes if record.source == source)
        copies = [site for site in backward if site.source == source and site.op == "copy"]
        whole_bytes = max(map(_whole_bytes, copies), default=0)
        assignments = [
            site
            for site in search.sites
            if site.name == "aten::copy_" and site.record.labels.get("phase") == "forward"
            if site.record.calls == calls >= LEAST_CALLS and LEAST_SLICES * _whole_bytes(site) <= whole_bytes
        ]
        wholes = [site for site in copies if _whole_bytes(site) >= whole_bytes / 2]
        time_ns = sum(site.typical_ns for site in wholes)
        if len(assignments) == 1 and (claim := search.claim([*assignments, *wholes], 0.9 * time_ns)):
            advice = "Collect the pieces in a list and call torch.stack once, in place of assigning."
            yield claim.finding("slice_gradient", _evidence(time_ns, calls, whole_bytes), advice)


def _evidence(time_ns: float, slices: float, whole_bytes: float) -> str:
    return (
        f"The backward pass takes {units.duration(time_ns)} for {units.counted(slices, 'slice')} here, "
        f"because each gets a gradient of the whole {units.size(whole_bytes)} tensor."
    )


def _whole_bytes(site: Site) -> float:
    return (site.record.bytes_out or 0) / site.record.calls


def _slices(site: Site) -> float:
    """How many would make up the tensor. A sum's gradient is one number, so the calls bound it too."""
    return min((site.record.bytes_out or 0) / (site.record.bytes_in or 1), site.record.calls)


def _backward_passes(search: Search) -> float:
    """`backward()` makes a gradient of ones for its loss."""
    seeds = [
        record for record in search.contents.records if record.name == "aten::ones_like" and record.stack
    ]
    return max(1, sum(seed.calls for seed in seeds if _DIFFERENTIATES.search(seed.stack[0].text or "")))


def _rewrites(statement: Statement) -> list[Rewrite]:
    module, draft = statement.module, statement.draft()
    reads = [it for it in statement.nodes if isinstance(it, ast.Subscript) and isinstance(it.ctx, ast.Load)]
    # Of several, some may be lists, and nothing tells which.
    if len({ast.unparse(node.value) for node in reads}) != 1:
        return []
    slices: dict[int, ast.expr] = {}
    for node in reads:
        indices, loop = indices_of(node), loop_of(module, node)
        moving = [at for at, index in enumerate(indices) if not is_whole(index)]
        if loop is None or len(moving) != 1 or not _is_integer(module, index := indices[moving[0]]):
            continue
        if not is_fixed_in_loop(module, node.value) or _DIFFERENTIATES.search(ast.unparse(loop)):
            continue
        is_from_end = any(isinstance(before, ast.Constant) for before in indices[: moving[0]])
        if (dim := moving[0] - len(indices) * is_from_end) not in slices:
            slices[dim] = draft.once("slices", f"X.unbind({dim})", X=node.value)
        draft.replace(node, "X[INDEX]", X=slices[dim], INDEX=index)
    return draft.done()


def _is_integer(module: Module, index: ast.expr) -> bool:
    """Whether it is a loop's count. Another variable may hold a tuple or a tensor of indices."""
    if isinstance(index, ast.BinOp | ast.UnaryOp):
        return any(
            _is_integer(module, part) for part in ast.iter_child_nodes(index) if isinstance(part, ast.expr)
        )
    loops = [loop for outer in module.ancestors(index) for loop in getattr(outer, "generators", [outer])]
    for loop in loops:
        if isinstance(loop, ast.For | ast.comprehension):
            target, iterable = loop.target, ast.unparse(loop.iter)
            if iterable.startswith("enumerate(") and isinstance(target, ast.Tuple):
                target, iterable = target.elts[0], "range()"
            if is_same(target, index):
                return bool(_COUNTS.match(iterable))
        elif isinstance(loop, ast.While):
            return any(isinstance(it, ast.AugAssign) and is_same(it.target, index) for it in ast.walk(loop))
    return False


def _experiment(site: Site, program_ns: float) -> Experiment | None:
    """On fewer slices if need be, which can only understate the gain."""
    whole_bytes = _whole_bytes(site)
    slices = int(min(_slices(site), MOST_EXPERIMENT_BYTES / max(whole_bytes, 1)))
    if slices < LEAST_SLICES or not site.is_on_host:
        return None
    run = "result, = torch.autograd.grad({}, x, gradients)"
    return Experiment(
        f"import torch\nx = torch.randn({slices}, {int(whole_bytes / 4 / slices) + 1}, requires_grad=True)\n"
        "gradients = list(torch.randn_like(x))",
        run.format(f"[x[t] for t in range({slices})]"),
        run.format("x.unbind()"),
        program_ns,
    )
