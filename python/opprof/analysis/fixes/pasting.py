"""Where the parts of a `Rewrite` go in the user's file, and how they are shown."""

import ast
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from opprof.analysis.fixes import syntax
from opprof.model.finding import Edit
from opprof.model.rewrite import Rewrite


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
        paths = [path for path in syntax.paths_in(setup) if path.partition(".")[0] not in self._made]
        # What `once` reads. `np` in `np.copyto(a, b)` would look as if it were written to.
        self.inputs = [path for path in paths if "." not in path or path.partition(".")[0] not in modules]

    def loops_to_leave(self) -> list[ast.For | ast.While]:
        """Those that `once` can go before, as far as the source shows. The innermost comes first."""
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

    def paste_apart(self) -> Paste:
        """For a `once` that belongs outside the line's function, where only the user can place it."""
        return Paste(self._shown(self.rewrite.code, "once, where those values are made"), ())

    def replacement(self, code: str) -> Edit:
        first, last = self.rewrite.first_line, self.rewrite.last_line
        return Edit(first, last - first + 1, self._indented(code, first))

    def _import_edits(self) -> list[Edit]:
        top = self.outer[0]
        line = min(it.lineno for it in (top, *getattr(top, "decorator_list", ())))
        return [Edit(line, 0, self.imports)] if self.imports else []

    def _shown(self, code: str, place_of_once: str = "") -> str:
        first, last = self.rewrite.first_line, self.rewrite.last_line
        place = f"in place of line {first}" if first == last else f"in place of lines {first} to {last}"
        if place_of_once:
            parts = [(place_of_once, self.once), (place, code), ("after that loop", self.rewrite.after)]
            code = "\n".join(f"# {title}:\n{text}" for title, text in parts if text)
        elif first != last:
            code = f"# {place}:\n{code}"
        return "\n".join(filter(None, (self.imports, code)))

    def _indented(self, code: str, like_line: int) -> str:
        text = self.lines[like_line - 1]
        return textwrap.indent(code, text[: len(text) - len(text.lstrip())])
