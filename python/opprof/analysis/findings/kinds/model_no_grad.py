"""A model in eval mode that records a graph for a backward pass that never comes."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Iterator

from opprof.analysis.findings.code.module import Module
from opprof.analysis.findings.model_code import calls_in, with_rewrite
from opprof.analysis.findings.search import LEAST_SAVING_NS, Search
from opprof.analysis.fixes import syntax
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.finding import Finding
from opprof.model.model_run import Graph
from opprof.model.rewrite import Rewrite

# What it takes to make a node, save its tensors and free it again, with cold caches.
_NODE_NS = 5_000
_LEAST_UNUSED = 0.8
_DIFFERENTIATES = re.compile(r"\b(backward|grad)$")
_NODE_NAME = re.compile(r"\w+Backward\d*|torch::autograd::CopySlices")


def find(search: Search) -> Iterator[Finding]:
    contents = search.contents
    graphs = [graph for run in contents.models or () for graph in run.graphs]
    for model in dict.fromkeys(graph.model for graph in graphs if not graph.is_training):
        own = [graph for graph in graphs if graph.model == model]
        nodes_run = _nodes_run(contents, model)
        # The gradient of a feature map, or of a head on a frozen body, runs few of the nodes and needs them.
        if nodes_run and not any(graph.is_training for graph in own):
            continue
        unused = sum(graph.nodes for graph in own) - nodes_run
        by_line: Counter[Graph] = Counter()
        for graph in own:
            if not graph.is_training:
                by_line[Graph(model, False, 0, graph.stack, graph.library_frame)] += graph.nodes
        nodes = by_line.total()
        if unused < _LEAST_UNUSED * nodes or nodes * _NODE_NS < LEAST_SAVING_NS:
            continue
        caller = by_line.most_common(1)[0][0]
        evidence = (
            f"{model} is in eval mode, but records about {nodes:,} nodes "
            "for a backward pass that never comes."
        )
        if saved_bytes := _saved_bytes(contents, model):
            evidence += f" Its saved activations hold {units.size(saved_bytes)} at the peak."
        finding = Finding(
            "no_grad",
            model,
            caller.stack[0].source if caller.stack else None,
            nodes * _NODE_NS,
            evidence,
            "If no gradient is wanted, call it under torch.no_grad(), which also frees activations sooner.",
            caller.library_frame and caller.library_frame.package_source,
        )
        # The same statement may serve for training too.
        has_trained = any(_NODE_NAME.fullmatch(record.name) for record in contents.records)
        yield finding if has_trained else with_rewrite(search, finding, _rewrites)


def _rewrites(module: Module, line: int) -> list[Rewrite]:
    statement = module.statement_at(line)
    if statement is None or syntax.is_compound(statement) or calls_in(module, _DIFFERENTIATES.search):
        return []
    first, last = statement.lineno, syntax.last_line(statement)
    shares_lines = syntax.statements_within(module.tree, first, last) != [statement]
    follows_header = module.line(first)[: statement.col_offset].strip()
    # While it is suspended, other code would run without gradients too.
    is_suspended = any(isinstance(it, ast.Yield | ast.YieldFrom | ast.Await) for it in ast.walk(statement))
    if shares_lines or follows_header or is_suspended:
        return []
    code = f"with torch.no_grad():\n{textwrap.indent(ast.unparse(statement), '    ')}"
    return [Rewrite(first, last, code, "" if "torch" in module.imports(statement) else "import torch")]


def _nodes_run(contents: Contents, model: str) -> float:
    return sum(r.calls for r in contents.records if model in r.scope and _NODE_NAME.fullmatch(r.name))


def _saved_bytes(contents: Contents, model: str) -> int:
    """0 if the model also trained, since its saved activations may then be needed."""
    if contents.memory is None or _nodes_run(contents, model):
        return 0
    sites = (site for usage in contents.memory.devices for site in usage.sites)
    return sum(
        site.at_peak_bytes for site in sites if site.kind == "saved activations" and model in site.scope
    )
