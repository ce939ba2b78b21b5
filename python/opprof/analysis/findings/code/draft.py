"""Builds a `Rewrite` by splicing new expressions into the user's lines, whose other text stays as it is.

A template is Python. Its capitals stand for parts of the user's code, and `np`, `pd` and `torch` for
those modules, under the user's names for them. SciPy's functions are written in full.
"""

import ast
import copy
import itertools
import re
from typing import NamedTuple

from opprof.analysis.findings.code.calls import is_plain
from opprof.analysis.findings.code.changes import is_constant_in
from opprof.analysis.findings.code.module import Comprehension, Module, last_own_line
from opprof.model.rewrite import Changes, Rewrite

Node = ast.expr | ast.stmt

_MODULES = {"np": "numpy", "torch": "torch", "pd": "pandas"}
_ATOMS = (ast.Name, ast.Call, ast.Subscript, ast.Attribute, ast.Constant)
# What is inside these may not run, or may see names of their own.
_GUARDED = Comprehension | ast.Lambda | ast.IfExp | ast.BoolOp


class _Splice(NamedTuple):
    node: Node
    text: str
    before: list[str]  # Statements for just before the one that holds the node.


class Draft:
    """`place` is any node of the statement to be rewritten."""

    def __init__(self, module: Module, place: ast.AST) -> None:
        self._module, self._place = module, place
        self._splices: list[_Splice] = []
        self._imports: dict[str, None] = {}
        self._once: list[str] = []
        self._before: list[str] = []
        self._after: list[str] = []
        self._names: set[str] = set()
        self._is_valid = True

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
        name = self.new_name(suffix, next(iter(parts.values()), None))
        self._once.append(f"{name.id} = {ast.unparse(self.expression(template, **parts))}")
        return name

    def before(self, node: Node, name: str, value: ast.expr) -> ast.expr:
        """Something plain that stands for `value` in the next replacement, which is that of `node`."""
        if is_plain(value):
            return value
        self._is_valid &= self._can_precede(node)
        self._before.append(f"{(new := self.new_name(name)).id} = {ast.unparse(value)}")
        return new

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
                    before.append(f"{name.id} = {ast.unparse(part)}")
                else:
                    min(uses, key=lambda use: use.col_offset).id = f"{placeholder}_FIRST"
                    parts[f"{placeholder}_FIRST"] = ast.NamedExpr(name, part)
                    self._is_valid &= not is_looped and not self._is_in_iterable(node)
        (new,) = self._filled(tree, parts).body  # type: ignore[attr-defined]
        self._splices.append(_Splice(node, self._text_for(node, new), before))
        return self

    def inline(self, value: ast.AST, user: ast.AST) -> bool:
        """Drops the assignment of `value`, whose operands `user` now reads. False if they may change."""
        module = self._module
        assignment, later = module.statement_of(value), module.statement_of(user)
        block = list(ast.iter_child_nodes(module.parent(later) or later))
        if assignment not in block or module.line(assignment.lineno)[: assignment.col_offset].strip():
            return False
        between = block[block.index(assignment) + 1 : block.index(later)]
        if assignment.end_lineno == later.lineno or not all(
            is_constant_in(module, it, value) for it in between
        ):
            return False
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
        first, last = statements[0].lineno, max(map(last_own_line, statements))
        lines = [module.line(number).encode(errors="replace") for number in range(first, last + 1)]
        indent = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
        if any(statement.col_offset < len(indent) for statement in statements):
            return []
        starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
        text = b"\n".join(lines)
        edits: list[tuple[int, int, str]] = []
        for splice, statement in zip(splices, statements, strict=True):
            start, end = (starts[line - first] + at for line, at in (_start(splice.node), _end(splice.node)))
            line_start, margin = starts[statement.lineno - first], lines[statement.lineno - first]
            margin_text = margin[: statement.col_offset].decode()
            edits += [(line_start, line_start, "".join(f"{margin_text}{it}\n" for it in splice.before))]
            # A comment after a statement that goes takes its place.
            end += 0 if splice.text else len(rest := text[end:]) - len(rest.lstrip(b" "))
            edits += [(start, end, splice.text)]
        for start, end, new in sorted(edits, key=lambda edit: edit[:2])[::-1]:
            text = text[:start] + new.encode(errors="replace") + text[end:]
        code = "\n".join(line.removeprefix(indent).decode() for line in text.split(b"\n") if line.strip())
        once, after = "\n".join([*self._imports, *self._once]), "\n".join(self._after)
        return [Rewrite(first, last, code, once, after, advice, changes)]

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
        if margin.strip() or hasattr(statement, "body"):
            return False
        inside = itertools.takewhile(lambda outer: outer is not statement, self._module.ancestors(node))
        return node is statement or not any(isinstance(outer, _GUARDED) for outer in inside)

    def _is_in_iterable(self, node: Node) -> bool:
        """Python allows no `:=` there."""
        chain = [node, *self._module.ancestors(node)]
        return any(isinstance(b, ast.comprehension) and a is b.iter for a, b in itertools.pairwise(chain))

    def _filled(self, template: ast.AST, parts: dict[str, ast.expr]) -> ast.AST:
        draft = self

        class Filler(ast.NodeTransformer):
            def visit_Name(self, node: ast.Name) -> ast.AST:
                if node.id in parts:
                    return copy.deepcopy(parts[node.id])
                return (
                    ast.Name(draft._spelled(_MODULES[node.id]), ast.Load()) if node.id in _MODULES else node
                )

            def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
                path = ast.unparse(node)
                if re.fullmatch(r"scipy(\.\w+){2,}", path):
                    draft._imports[f"import {path.rpartition('.')[0]}"] = None
                    return node
                return self.generic_visit(node)

        filled: ast.AST = ast.fix_missing_locations(Filler().visit(template))
        return filled

    def _spelled(self, module: str) -> str:
        imports = self._module.imports(self._place)
        name = next((name for name, path in imports.items() if path == module and name != "*"), None)
        if name is None:
            name = next(usual for usual, path in _MODULES.items() if path == module)
            # A notebook's cell, or a lone line, may use the name without showing its import.
            if name not in self._module.names:
                self._imports[f"import {module}" + f" as {name}" * (name != module)] = None
        return name


def _start(node: Node) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: Node) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
