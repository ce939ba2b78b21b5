"""Builds a `Rewrite` by splicing new expressions into the user's lines, whose other text stays as it is.

A template is Python. Its capitals stand for parts of the user's code, and `np`, `pd` and `torch` for
those modules, under the user's names for them. SciPy's functions are written in full.
"""

import ast
import copy
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from opprof.analysis.findings.code.calls import indices_of, is_plain, is_same, number_of
from opprof.analysis.findings.code.changes import can_precede_loop, is_constant_in
from opprof.analysis.findings.code.effects import has_effects, variables_of
from opprof.analysis.findings.code.flow import loop_of
from opprof.analysis.findings.code.module import Comprehension, Module, last_own_line, own_parts
from opprof.analysis.traits import NUMPY, TORCH
from opprof.model.rewrite import Changes, Rewrite

Node = ast.expr | ast.stmt

# What a template calls each library that there is code for.
MODULE_OF = {NUMPY: "np", TORCH: "torch"}
_MODULES = {"np": "numpy", "torch": "torch", "pd": "pandas"}
_ATOMS = (ast.Name, ast.Call, ast.Subscript, ast.Attribute, ast.Constant)
# What is inside these may not run, or may see names of their own.
_GUARDED = Comprehension | ast.Lambda | ast.IfExp | ast.BoolOp


class _Splice(NamedTuple):
    node: Node
    text: str
    before: list[ast.stmt]  # For just before the statement that holds the node.
    new: ast.AST | None = None


class Draft:
    """`place` is any node of the statement to be rewritten. A draft that may be wrong gives no rewrite."""

    def __init__(self, module: Module, place: ast.AST, *, is_valid: bool = True) -> None:
        self._module, self._place = module, place
        self._splices: list[_Splice] = []
        self._imports: dict[str, None] = {}
        self._once: list[str] = []
        self._before: list[ast.stmt] = []
        self._after: list[str] = []
        self._names: set[str] = set()
        self._absorbed: set[ast.AST] = set()
        self._is_valid = is_valid

    def expression(self, template: str, **parts: ast.expr) -> ast.expr:
        filled = self._filled(ast.parse(template, mode="eval").body, parts)
        assert isinstance(filled, ast.expr)
        return filled

    def new_name(self, wanted: str, like: ast.expr | None = None) -> ast.Name:
        """`table_f` for `f` and `self.table`."""
        words = re.findall(r"\w+", ast.unparse(like).removeprefix("self.")) if like else []
        stem = "_".join([*words[:1], wanted]) if like and is_plain(like) else wanted
        names = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
        name = next(name for name in names if name not in self._module.names and name not in self._names)
        self._names.add(name)
        return ast.Name(name, ast.Load())

    def once(self, suffix: str, template: str, **parts: ast.expr) -> ast.Name:
        """Works something out before the loop, and gives its new name."""
        self._is_valid &= all(map(self._can_hoist, parts.values()))
        name = self.new_name(suffix, next(iter(parts.values()), None))
        self._once.append(f"{name.id} = {ast.unparse(self.expression(template, **parts))}")
        return name

    def before(self, node: Node, name: str, value: ast.expr, like: ast.expr | None = None) -> ast.expr:
        """Something plain that stands for `value` in the next replacement, which is that of `node`."""
        if is_plain(value):
            return value
        self._is_valid &= self._can_precede(node)
        self._before.append(_assignment(new := self.new_name(name, like), value))
        return new

    def absorb(self, *nodes: ast.AST, with_parts: bool = True) -> None:
        """Says that the new code does the work of these, so that their variables and calls may go."""
        self._absorbed.update(it for node in nodes for it in (ast.walk(node) if with_parts else [node]))

    def after(self, template: str, **parts: ast.expr) -> "Draft":
        self._after.append(ast.unparse(self._filled(ast.parse(template), parts)))
        return self

    def replace(self, node: Node, template: str, **parts: ast.expr) -> "Draft":
        """A part that the template uses twice is worked out once, on a line of its own where that can be."""
        before, self._before = self._before, []
        tree = ast.parse(template)
        for placeholder, part in list(parts.items()):
            uses = [name for name in ast.walk(tree) if isinstance(name, ast.Name) and name.id == placeholder]
            is_looped = "for " in template
            if (len(uses) > 1 or (uses and is_looped)) and not is_plain(part):
                parts[placeholder] = name = self.new_name(placeholder.lower())
                if self._can_precede(node):
                    before.append(_assignment(name, part))
                else:
                    min(uses, key=lambda use: use.col_offset).id = f"{placeholder}_FIRST"
                    parts[f"{placeholder}_FIRST"] = ast.NamedExpr(name, part)
                    self._is_valid &= not is_looped and not self._is_in_iterable(node)
        (new,) = self._filled(tree, parts).body  # type: ignore[attr-defined]
        # Before Python 3.12, an f-string allows neither its own quotes nor a bare `:=`.
        self._is_valid &= not any(isinstance(it, ast.JoinedStr) for it in self._module.ancestors(node))
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Subscript):
            # An index array gives a copy, and the write would be lost in it.
            indices = indices_of(node.target)
            self._is_valid &= all(isinstance(it, ast.Slice | ast.Constant) or number_of(it) for it in indices)
        self._splices.append(_Splice(node, self._text_for(node, new), before, new))
        return self

    def inline(self, value: ast.AST, user: ast.AST) -> bool:
        """Drops the assignment of `value`, whose operands `user` now reads. False if they may change."""
        module = self._module
        assignment, later = module.statement_of(value), module.statement_of(user)
        block = list(ast.iter_child_nodes(module.parent(later) or later))
        if assignment not in block or module.line(assignment.lineno)[: assignment.col_offset].strip():
            return False
        between = block[block.index(assignment) + 1 : block.index(later)]
        if assignment.end_lineno == later.lineno or not self._is_run_once(user):
            return False
        if not all(is_constant_in(module, it, value) for it in between):
            return False
        assert isinstance(assignment, ast.Assign)
        nodes = (it for root in (assignment, *between, later) for it in ast.walk(root))
        self.absorb(*(it for it in nodes if isinstance(it, ast.Name) and is_same(it, assignment.targets[0])))
        self._splices.append(_Splice(assignment, "", []))
        return True

    def done(self, advice: str = "", changes: Changes = "rounding") -> list[Rewrite]:
        """One rewrite, or none if the changes overlap or cannot be made."""
        module = self._module
        splices = sorted(self._splices, key=lambda splice: _start(splice.node))
        if not self._is_valid or not splices:
            return []
        if any(_end(a.node) > _start(b.node) for a, b in itertools.pairwise(splices)):
            return []
        statements = [module.statement_of(splice.node) for splice in splices]
        if not self._keeps_variables() or not self._keeps_effects(list(dict.fromkeys(statements))):
            return []
        first, last = statements[0].lineno, max(map(last_own_line, statements))
        lines = [module.line(number).encode(errors="replace") for number in range(first, last + 1)]
        indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
        if any(statement.col_offset < len(indent) for statement in statements):
            return []
        # The lines are indented anew, and so would the inside of a string be.
        if any(b'"""' in line or b"'''" in line for line in lines):
            return []
        starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
        text = b"\n".join(lines)
        edits: list[tuple[int, int, str]] = []
        for splice, statement in zip(splices, statements, strict=True):
            start, end = (starts[line - first] + at for line, at in (_start(splice.node), _end(splice.node)))
            line_start, margin = starts[statement.lineno - first], lines[statement.lineno - first]
            margin_text = margin[: statement.col_offset].decode()
            edits += [
                (line_start, line_start, "".join(f"{margin_text}{ast.unparse(it)}\n" for it in splice.before))
            ]
            # A comment after a statement that goes takes its place.
            end += 0 if splice.text else len(rest := text[end:]) - len(rest.lstrip(b" "))
            edits += [(start, end, splice.text)]
        for start, end, new in sorted(edits, key=lambda edit: edit[:2])[::-1]:
            text = text[:start] + new.encode(errors="replace") + text[end:]
        code = "\n".join(line.removeprefix(indent).decode() for line in text.split(b"\n") if line.strip())
        once, after = "\n".join([*self._imports, *self._once]), "\n".join(self._after)
        return [Rewrite(first, last, code, once, after, advice, changes)]

    def _keeps_variables(self) -> bool:
        """False if the new code has a value, such as the axis, where the old code had a variable."""
        trees = [it for splice in self._splices for it in (*splice.before, splice.new) if it]
        trees += map(ast.parse, (*self._once, *self._after))
        kept = {
            ast.unparse(it)
            for tree in trees
            for it in ast.walk(tree)
            if isinstance(it, ast.Name | ast.Attribute)
        }
        old = (it for splice in self._splices for it in variables_of(self._module, splice.node))
        return all(it in self._absorbed or ast.unparse(it) in kept for it in old)

    def _keeps_effects(self, statements: Sequence[ast.stmt]) -> bool:
        """Whether each call that may have an effect is still made once, and in its turn."""
        spliced: dict[ast.AST, ast.AST | None] = {splice.node: splice.new for splice in self._splices}
        old, new = [], []
        for statement in statements:
            roots = own_parts(statement) if hasattr(statement, "body") else [statement]
            before = [it.before for it in self._splices if self._module.statement_of(it.node) is statement]
            old += [call for root in roots for call in _calls_in_turn(root, {})]
            new += [
                call for root in itertools.chain(*before, roots) for call in _calls_in_turn(root, spliced)
            ]
        effects = [_place_of(it) for it in old if it not in self._absorbed and has_effects(self._module, it)]
        return effects == [place for place in map(_place_of, new) if place in effects]

    def _text_for(self, node: Node, new: ast.stmt) -> str:
        text = ast.unparse(new)
        if not isinstance(new, ast.Expr):
            return text
        if isinstance(node, ast.AugAssign) and "out=" not in text:
            # Others may hold the same array, so it must still be written in place.
            return f"{ast.unparse(node.target)}[...] = {text}"
        parent = self._module.parent(node)
        is_operand = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Attribute | ast.Compare | ast.Starred)
        is_operand |= isinstance(parent, ast.Subscript) and node is parent.value
        (first, start), (last, end) = _start(node), _end(node)
        left, right = (self._module.line(line).encode(errors="replace") for line in (first, last))
        is_bracketed = left[:start].endswith(b"(") and right[end:].startswith(b")")
        return f"({text})" if is_operand and not is_bracketed and not isinstance(new.value, _ATOMS) else text

    def _can_precede(self, node: Node) -> bool:
        statement = self._module.statement_of(node)
        margin = self._module.line(statement.lineno).encode(errors="replace")[: statement.col_offset]
        return not margin.strip() and not hasattr(statement, "body") and self._is_run_once(node)

    def _is_run_once(self, node: ast.AST) -> bool:
        """For each time that its statement is reached."""
        statement = self._module.statement_of(node)
        inside = itertools.takewhile(lambda outer: outer is not statement, self._module.ancestors(node))
        is_guarded = node is not statement and any(isinstance(outer, _GUARDED) for outer in inside)
        return not is_guarded and not isinstance(statement, ast.While)

    def _can_hoist(self, part: ast.expr) -> bool:
        module = self._module
        loop = loop_of(module, part)
        if not isinstance(loop, Comprehension):
            return loop is None or can_precede_loop(module, loop, part)
        # It goes before the statement, which is outside any other comprehension or lambda too.
        statement = module.statement_of(part)
        outer = [it for it in module.ancestors(loop) if isinstance(it, Comprehension)]
        return (
            module.scope(part) is module.scope(statement)
            and all(is_constant_in(module, it, part) for it in outer)
            and self._can_precede(statement)
            and can_precede_loop(module, statement, part)
        )

    def _is_in_iterable(self, node: Node) -> bool:
        """Python allows no `:=` there."""
        chain = [node, *self._module.ancestors(node)]
        return any(isinstance(b, ast.comprehension) and a is b.iter for a, b in itertools.pairwise(chain))

    def _filled(self, template: ast.AST, parts: dict[str, ast.expr]) -> ast.AST:
        draft, module = self, self._module
        # The template's own variables must not hide the user's.
        taken = {it.id for part in parts.values() for it in ast.walk(part) if isinstance(it, ast.Name)}
        own = {
            it.target.id: self.new_name(it.target.id).id if it.target.id in taken else it.target.id
            for it in ast.walk(template)
            if isinstance(it, ast.comprehension) and isinstance(it.target, ast.Name)
        }

        class Filler(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> ast.AST:
                if node.id in parts:
                    return copy.deepcopy(parts[node.id])
                if node.id in _MODULES:
                    return ast.Name(draft._spelled(node.id), ast.Load())
                draft._is_valid &= node.id in own or module.is_builtin(node.id, draft._place)
                return ast.Name(own.get(node.id, node.id), node.ctx)

            def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
                path = ast.unparse(node)
                if re.fullmatch(r"scipy(\.\w+){2,}", path):
                    draft._imports[f"import {path.rpartition('.')[0]}"] = None
                    draft._is_valid &= not module.binds("scipy", draft._place)
                    return node
                return self.generic_visit(node)

        filled: ast.AST = ast.fix_missing_locations(Filler().visit(template))
        return filled

    def _spelled(self, usual: str) -> str:
        module, path = self._module, _MODULES[usual]
        names = [name for name, it in module.imports(self._place).items() if it == path and name != "*"]
        if free := [name for name in names if not module.binds(name, self._place)]:
            return free[0]
        self._is_valid &= module.is_builtin(usual, self._place)
        if module.lacks_import(usual):
            self._imports[f"import {path}" + f" as {usual}" * (usual != path)] = None
        return usual


def _assignment(name: ast.Name, value: ast.expr) -> ast.stmt:
    return ast.Assign([name], value, lineno=0)


def _calls_in_turn(node: ast.AST, spliced: Mapping[ast.AST, ast.AST | None]) -> Iterator[ast.Call]:
    if (new := spliced.get(node, node)) is None:
        return
    # An assignment works out its value before its targets.
    for child in [new.value, *new.targets] if isinstance(new, ast.Assign) else ast.iter_child_nodes(new):
        yield from _calls_in_turn(child, spliced)
    if isinstance(new, ast.Call):
        yield new


def _place_of(call: ast.Call) -> tuple[object, ...]:
    """The same for a copy, and for the call with other arguments."""
    called = call.func
    return type(called), getattr(called, "attr", None), _start(called), _end(called)


def _start(node: Node) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: Node) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
