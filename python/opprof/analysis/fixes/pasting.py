"""Where the parts of a `Rewrite` go in the user's file, and how they are shown."""

import ast
import itertools
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from opprof.analysis.fixes import syntax
from opprof.model.finding import Edit
from opprof.model.rewrite import Rewrite

_READING_BUILTINS = ("range", "len", "enumerate", "zip", "print", "float", "int", "min", "max", "abs")


class Paste(NamedTuple):
    code: str
    edits: tuple[Edit, ...]


class Unusable(Exception):
    """The text is a clause that says why."""


class Placement:
    """One rewrite in one file. `text` and `tree` are the whole file's."""

    def __init__(self, rewrite: Rewrite, text: str, tree: ast.Module) -> None:
        self.rewrite, self.tree, self.lines = rewrite, tree, text.split("\n")
        self.outer = syntax.statements_around(tree, rewrite.first_line)
        self.replaced = syntax.statements_within(tree, rewrite.first_line, rewrite.last_line)
        if not self.outer:
            raise Unusable("the fix does not fit into these lines")
        self.loops = syntax.loops_around(
            [it for it in self.outer if it not in self.replaced], rewrite.first_line
        )
        if rewrite.after and not self.loops:
            raise Unusable("the fix needs a loop around the line")

        setup = ast.parse(rewrite.once).body
        imports = [it for it in setup if isinstance(it, ast.Import | ast.ImportFrom)]
        skipped = {line for it in imports for line in range(it.lineno, syntax.last_line(it) + 1)}
        lines = enumerate(rewrite.once.split("\n"), 1)
        self.imports = "\n".join(map(ast.unparse, imports))
        self.once = "\n".join(text for at, text in lines if at not in skipped).strip("\n")
        self._made = syntax.names_assigned(setup)
        aliases = [
            node for root in (tree, *imports) for node in ast.walk(root) if isinstance(node, ast.alias)
        ]
        modules = {it.asname or it.name.partition(".")[0] for it in aliases}
        self._libraries = {
            it.asname or it.name.partition(".")[0]
            for it in aliases
            if it.name.partition(".")[0] in ("numpy", "scipy", "torch", "math", "time")
        }
        paths = [path for path in syntax.paths_in(setup) if path.partition(".")[0] not in self._made]
        # What `once` reads. `np` in `np.copyto(a, b)` would look as if it were written to.
        self.inputs = [path for path in paths if "." not in path or path.partition(".")[0] not in modules]

    def loops_to_leave(self) -> list[ast.For | ast.While]:
        """Those that `once` can go before without a trial's evidence. The innermost comes first.

        The rule has looked into the loop that repeats the line. In one further out, any call of the user's,
        such as `optimizer.step()`, may change what `once` reads.
        """
        loops = self.loops_with_no_visible_change()
        parts = [node for part in syntax.header_of(self.outer[-1]) for node in ast.walk(part)]
        is_in_comprehension = any(isinstance(node, ast.comprehension) for node in parts)
        checked = loops[: 0 if is_in_comprehension and not self.rewrite.after else 1]
        known = {node for it in (*checked, *self.replaced) for node in ast.walk(it)}
        return list(itertools.takewhile(lambda loop: not self._calls_out(loop, known), loops))

    def loops_with_no_visible_change(self) -> list[ast.For | ast.While]:
        """Those in which the source shows no write to what `once` reads. The innermost comes first."""
        if self.rewrite.after or not self.once:
            return self.loops[: bool(self.rewrite.after)]
        loops = []
        for loop in self.loops:
            written = syntax.paths_written(loop)
            if any(syntax.overlap(path, it) for path in written for it in (*self.inputs, *self._made)):
                break
            loops.append(loop)
        return loops

    def paste(self, loops: Sequence[ast.For | ast.While]) -> Paste:
        """With `once` before the last of `loops`, or on the line itself if there are none."""
        code, after = self.rewrite.code, self.rewrite.after
        if not loops:
            code = "\n".join(filter(None, (self.once, code)))
            return Paste(self._shown(code), (*self._import_edits(), self.replacement(code)))
        line, end = loops[-1].lineno, syntax.last_line(loops[-1]) + 1
        around = [
            Edit(at, 0, self._indented(text, line)) for at, text in ((line, self.once), (end, after)) if text
        ]
        edits = (*self._import_edits(), *around, self.replacement(code))
        return Paste(self._shown(code, f"before the loop at line {line}"), edits)

    def paste_naming_lines(self) -> Paste:
        """For a fix that is not on its finding's line."""
        code = self.rewrite.code
        return self.paste([])._replace(code=self._shown(code, names_lines=True))

    def paste_apart(self) -> Paste:
        """For a `once` that belongs outside the line's function, where only the user can place it."""
        return Paste(self._shown(self.rewrite.code, "once, where those values are made"), ())

    def replacement(self, code: str) -> Edit:
        first, last = self.rewrite.first_line, self.rewrite.last_line
        return Edit(first, last - first + 1, self._indented(code, first))

    def _calls_out(self, loop: ast.stmt, known: set[ast.AST]) -> bool:
        called = [
            ast.unparse(it.func) for it in ast.walk(loop) if isinstance(it, ast.Call) and it not in known
        ]
        return not all(
            name in _READING_BUILTINS or name.partition(".")[0] in self._libraries or name.endswith(".append")
            for name in called
        )

    def _import_edits(self) -> list[Edit]:
        top = self.outer[0]
        line = min(it.lineno for it in (top, *getattr(top, "decorator_list", ())))
        return [Edit(line, 0, self.imports)] if self.imports else []

    def _shown(self, code: str, place_of_once: str = "", names_lines: bool = False) -> str:
        first, last = self.rewrite.first_line, self.rewrite.last_line
        place = f"in place of line {first}" if first == last else f"in place of lines {first} to {last}"
        if place_of_once:
            parts = [(place_of_once, self.once), (place, code), ("after that loop", self.rewrite.after)]
            code = "\n".join(f"# {title}:\n{text}" for title, text in parts if text)
        elif names_lines or first != last:
            code = f"# {place}:\n{code}"
        return "\n".join(filter(None, (self.imports, code)))

    def _indented(self, code: str, like_line: int) -> str:
        text = self.lines[like_line - 1]
        return textwrap.indent(code, text[: len(text) - len(text.lstrip())])
