"""Which end of a sorted array the code goes on to use."""

import ast
from dataclasses import dataclass

from opprof.analysis.findings.code.calls import consumer_of, indices_of, is_plain, is_whole, number_of
from opprof.analysis.findings.code.changes import is_constant_in, is_fixed_in_loop
from opprof.analysis.findings.code.flow import assigned_name, constant_of, loop_of, reads_of
from opprof.analysis.findings.code.module import Comprehension, Function, Module

_MOST_STEPS = 4


@dataclass(frozen=True)
class End:
    """`count` elements at the first end or the last, or else the one element at the index `count`."""

    subscript: ast.Subscript
    count: ast.expr
    is_last: bool
    is_element: bool = False
    is_exact: bool = False  # The subscript takes that end as it stands, and does no more.

    @property
    def key(self) -> tuple[str, bool, bool]:
        return ast.unparse(self.count), self.is_last, self.is_element

    def whole(self, module: Module, sort: ast.AST) -> ast.expr:
        """The sort, with the subscript if that adds nothing once the sort gives only this end."""
        assert isinstance(sort, ast.expr)
        return self.subscript if self.is_exact and module.parent(sort) is self.subscript else sort

    def is_known_at(self, module: Module, sort: ast.AST) -> bool:
        """Whether the count has its value by the time of the sort."""
        first, last = module.statement_of(sort), module.statement_of(self.subscript)
        # The count may be a variable of a function or a comprehension that the sort is outside of.
        outside = set(module.ancestors(sort))
        inner = [it for it in module.ancestors(self.subscript) if it not in outside]
        if number_of(self.count) is None and any(isinstance(it, Function | Comprehension) for it in inner):
            return False
        statements = (it for it in ast.walk(module.scope(sort)) if isinstance(it, ast.stmt))
        between = [it for it in statements if first.lineno <= it.lineno <= last.lineno and it is not last]
        return first is last or all(is_constant_in(module, it, self.count) for it in between)


def ends_used(module: Module, sort: ast.expr, axis: int, rank: int, is_pair: bool) -> list[End]:
    """Empty if any use may need more. PyTorch's `sort` gives a pair of values and indices."""
    ends = [
        end
        for value in (_members(module, sort) if is_pair else [sort])
        for end in ([None] if value is None else _ends(module, value, axis, rank, False, 0))
    ]
    return [] if None in ends else [end for end in ends if end]


def _members(module: Module, pair: ast.expr) -> list[ast.expr | None]:
    parent = module.parent(pair)
    if isinstance(parent, ast.Attribute) or (isinstance(parent, ast.Subscript) and parent.value is pair):
        return [parent]
    if isinstance(parent, ast.Assign) and isinstance(targets := parent.targets[0], ast.Tuple):
        if all(isinstance(name, ast.Name) for name in targets.elts):
            return [
                read for name in targets.elts if isinstance(name, ast.Name) for read in reads_of(module, name)
            ]
    elif name := assigned_name(module, pair):
        return (
            [member for read in reads_of(module, name) for member in _members(module, read)]
            if name.id != getattr(pair, "id", None)
            else [None]
        )
    return [None]


def _ends(
    module: Module, value: ast.expr, axis: int, rank: int, is_flipped: bool, steps: int
) -> list[End | None]:
    if steps > _MOST_STEPS:
        return [None]
    if name := assigned_name(module, value):
        reads = reads_of(module, name)
        return [end for read in reads for end in _ends(module, read, axis, rank, is_flipped, steps + 1)]
    parent, call = module.parent(value), consumer_of(module, value)
    # What an order picks is in that order too.
    if (
        isinstance(parent, ast.Subscript)
        and parent.slice is value
        and rank == 1
        and isinstance(parent.ctx, ast.Load)
    ):
        return _ends(module, parent, axis, rank, is_flipped, steps + 1)
    if call and call.name == "flip" and rank == 1 and isinstance(call.node, ast.expr):
        return _ends(module, call.node, axis, rank, not is_flipped, steps + 1)
    if (
        not isinstance(parent, ast.Subscript)
        or parent.value is not value
        or not isinstance(parent.ctx, ast.Load)
    ):
        return [None]
    indices = indices_of(parent)
    # What an order picks from may have further axes.
    if ast.unparse(indices[0]) == "..." and (rank > 1 or not steps):
        indices = [ast.Slice()] * (rank - len(indices) + 1) + indices[1:]
    if len(indices) != axis + 1 or not all(map(is_whole, indices[:axis])):
        return [None]
    index = indices[axis]
    if ast.unparse(index) == "::-1":
        return _ends(module, parent, axis, rank, not is_flipped, steps + 1)
    return [_end(module, parent, index, is_flipped)]


def _end(module: Module, subscript: ast.Subscript, index: ast.expr, is_flipped: bool) -> End | None:
    if not isinstance(index, ast.Slice):
        # A bare name may be an array of indices, or a loop's counter.
        is_number = (
            number_of(index) is not None
            or isinstance(index, ast.BinOp)
            or ast.unparse(index).startswith("int(")
        )
        is_number |= is_plain(index) and constant_of(module, index) is not None
        is_fixed = loop_of(module, subscript) is None or is_fixed_in_loop(module, index)
        return (
            End(subscript, index, False, is_element=True)
            if is_number and is_fixed and not is_flipped
            else None
        )
    lower, upper = _negated(index.lower), _negated(index.upper)
    if index.step is not None:
        return None
    if lower and (index.upper is None or upper):
        return End(subscript, lower, not is_flipped, is_exact=not is_flipped and index.upper is None)
    if index.upper and not upper and not lower:
        return End(subscript, index.upper, is_flipped, is_exact=not is_flipped and index.lower is None)
    return None


def _negated(bound: ast.expr | None) -> ast.expr | None:
    return bound.operand if isinstance(bound, ast.UnaryOp) and isinstance(bound.op, ast.USub) else None
