"""A source file's syntax tree, or as much of it as the profile itself holds."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# For a notebook's cell or a lone line, whose imports are out of sight. `xp` is any library of arrays.
_USUAL_IMPORTS = {"np": "numpy", "xp": "numpy", "cp": "cupy", "pd": "pandas"}
_USUAL_IMPORTS |= {name: name for name in ("numpy", "scipy", "torch", "cupy", "pandas", "math")}
# Deeper trees would overflow the stack of `ast.unparse`.
_MOST_DEPTH = 100


class Module:
    """`lines` are the file's from `first_line` on."""

    def __init__(self, tree: ast.Module, lines: Sequence[str], first_line: int = 1) -> None:
        self.tree = tree
        self._lines, self._first_line = lines, first_line
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    @classmethod
    def of_file(cls, lines: Sequence[str]) -> "Module | None":
        tree = _parsed("".join(lines))
        return cls(tree, [line.rstrip("\r\n") for line in lines]) if tree else None

    @classmethod
    def of_line(cls, text: str, line: int) -> "Module | None":
        tree = _parsed(text) or _parsed(f"{text}\n pass")
        return cls(ast.increment_lineno(tree, line - 1), [text], line) if tree else None

    @property
    def text(self) -> str:
        return "\n".join(self._lines)

    def line(self, number: int) -> str:
        at = number - self._first_line
        return self._lines[at] if 0 <= at < len(self._lines) else ""

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while (parent := self.parent(node)) is not None:
            yield parent
            node = parent

    def scope(self, node: ast.AST) -> ast.AST:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, Function)), self.tree)

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(outer for outer in (node, *self.ancestors(node)) if isinstance(outer, ast.stmt))

    def statement_at(self, line: int) -> ast.stmt | None:
        """Of several on the line, the innermost and longest. None if it is too deep to rewrite."""
        found = max(self._statements.get(line, ()), key=_rank, default=None)
        return found if found and all(_depth(part) <= _MOST_DEPTH for part in own_parts(found)) else None

    def imports(self, node: ast.AST) -> dict[str, str]:
        """What the imported names that `node` can see stand for. The key `*` is a module imported whole."""
        scopes = {self.tree, *self.ancestors(node)}
        return {name: path for scope, name, path in self._imports if scope in scopes}

    def binds(self, name: str, node: ast.AST) -> bool:
        """Whether, where `node` is, the name is a variable, a parameter or a function of the file's own."""
        scopes = {self.tree, *self.ancestors(node)}
        return any(self.scope(binding) in scopes for binding in self._bindings.get(name, ()))

    def is_builtin(self, name: str, node: ast.AST) -> bool:
        imports = self.imports(node)
        # `from numpy import *` brings its own.
        is_imported = name in imports or ("*" in imports and name in ("min", "max"))
        return not is_imported and not self.binds(name, node)

    def lacks_import(self, name: str) -> bool:
        """For a name with no import in sight. A notebook's cell, or a lone line, uses it without one."""
        return name not in self.names or any(name == imported for _, imported, _ in self._imports)

    def loads(self, module: str) -> bool:
        """Whether the file imports the module, or anything from it."""
        aliases = (node for node in self._parents if isinstance(node, ast.alias))
        paths = [*(alias.name for alias in aliases), *(path for _, _, path in self._imports)]
        return any(f"{path}.".startswith(f"{module}.") for path in paths)

    def path_of(self, node: ast.AST) -> str | None:
        """`numpy.linalg.inv` for `la.inv`, after `from numpy import linalg as la`."""
        if isinstance(node, ast.Attribute):
            base = self.path_of(node.value)
            return f"{base}.{node.attr}" if base else _USUAL_IMPORTS["xp"] if node.attr == "xp" else None
        if not isinstance(node, ast.Name):
            return None
        return self.imports(node).get(node.id) or _USUAL_IMPORTS.get(node.id)

    def function_named(self, name: str) -> ast.FunctionDef | None:
        """None unless the file defines just one."""
        found = [function for function in self._functions if function.name == name]
        return found[0] if len(found) == 1 else None

    def has_property(self, name: str) -> bool:
        named = (function for function in self._functions if function.name == name)
        return any("property" in map(ast.unparse, function.decorator_list) for function in named)

    @cached_property
    def _functions(self) -> list[ast.FunctionDef]:
        return [node for node in self._parents if isinstance(node, ast.FunctionDef)]

    @cached_property
    def names(self) -> set[str]:
        """All that a new variable must not be called."""
        names = {name for _, name, _ in self._imports}
        for node in ast.walk(self.tree):
            names.update(filter(None, (getattr(node, field, None) for field in ("id", "arg", "name"))))
        return names

    @cached_property
    def _bindings(self) -> dict[str, list[ast.AST]]:
        by_name: dict[str, list[ast.AST]] = {}
        for node in self._parents:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                by_name.setdefault(node.id, []).append(node)
            elif isinstance(node, ast.arg):
                by_name.setdefault(node.arg, []).append(node)
            elif isinstance(node, ast.FunctionDef) and not isinstance(self.parent(node), ast.ClassDef):
                by_name.setdefault(node.name, []).append(node)
        return by_name

    @cached_property
    def _statements(self) -> dict[int, list[ast.stmt]]:
        by_line: dict[int, list[ast.stmt]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, ast.stmt):
                for line in range(node.lineno, last_own_line(node) + 1):
                    by_line.setdefault(line, []).append(node)
        return by_line

    @cached_property
    def _imports(self) -> list[tuple[ast.AST, str, str]]:
        found = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Assign) and getattr(node.value, "id", None) in _USUAL_IMPORTS:
                path = _USUAL_IMPORTS[ast.unparse(node.value)]
                found += [(self.scope(node), it.id, path) for it in node.targets if isinstance(it, ast.Name)]
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    found.append((self.scope(node), alias.asname or top, alias.name if alias.asname else top))
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    path = f"{'.' * node.level}{node.module}.{alias.name}".removesuffix(".*")
                    found.append((self.scope(node), alias.asname or alias.name, path))
        return found


def own_parts(statement: ast.stmt) -> list[ast.AST]:
    """Its expressions, without the statements that it holds."""
    blocks = (ast.stmt, ast.ExceptHandler, ast.match_case)
    return [part for part in ast.iter_child_nodes(statement) if not isinstance(part, blocks)]


def last_own_line(statement: ast.stmt) -> int:
    """For a compound statement, the last line of its header."""
    if not hasattr(statement, "body") and not isinstance(statement, ast.Match):
        return statement.end_lineno or statement.lineno
    ends = (getattr(node, "end_lineno", 0) for part in own_parts(statement) for node in ast.walk(part))
    return max([statement.lineno, *ends])


def _rank(statement: ast.stmt) -> tuple[bool, int]:
    return not hasattr(statement, "body"), sum(1 for part in own_parts(statement) for _ in ast.walk(part))


def _depth(node: ast.AST) -> int:
    depth, level = 0, [node]
    while level:
        depth, level = depth + 1, [child for each in level for child in ast.iter_child_nodes(each)]
    return depth


def _parsed(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
