"""Runs a program of on_libraries/ with a stopwatch around each statement of its `main()`.

It imports no profiler, and keeps the program's file name and line numbers, so that any profiler can watch.
"""

import ast
import itertools
import json
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent / "on_libraries"
NAMES = sorted(path.stem for path in FOLDER.glob("*.py"))
LEAST_SHARE = 0.05


def _lines_of(node: ast.stmt, functions: Mapping[str, ast.FunctionDef]) -> set[int]:
    """A statement's own lines, and those of the program's functions that it reaches."""
    lines = set(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    for name in {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} & functions.keys():
        lines |= _lines_of(functions[name], functions)
    return lines


class Program:
    def __init__(self, name: str) -> None:
        self.path = FOLDER / f"{name}.py"
        self._tree = ast.parse(self.path.read_text())
        functions = {node.name: node for node in self._tree.body if isinstance(node, ast.FunctionDef)}
        main = functions.pop("main")
        self.statements = [_lines_of(statement, functions) for statement in main.body]
        ticks = [ast.increment_lineno(ast.parse("_tick()"), each.lineno - 1).body[0] for each in main.body]
        main.body = list(itertools.chain.from_iterable(zip(ticks, main.body, strict=True)))
        self._ticks_ns: list[int] = []
        self._names: dict[str, Any] = {"__name__": name, "_tick": self._tick}

    def _tick(self) -> None:
        self._ticks_ns.append(time.perf_counter_ns())

    def import_libraries(self) -> "Program":
        exec(compile(self._tree, self.path, "exec"), self._names)
        return self

    def run(self) -> list[int]:
        """Gives each statement's time in ns, and keeps the program's result."""
        self._ticks_ns.clear()
        self.result = self._names["main"]()
        self._tick()
        return [end - start for start, end in itertools.pairwise(self._ticks_ns)]

    def worst_error(self, stopwatch_ns: list[int], ns_by_line: Mapping[int, float]) -> float:
        """A profiler's largest relative error on a statement with a twentieth of the time or more."""
        return max(
            abs(sum(ns_by_line.get(line, 0) for line in lines) / true_ns - 1)
            for lines, true_ns in zip(self.statements, stopwatch_ns, strict=True)
            if true_ns >= LEAST_SHARE * sum(stopwatch_ns)
        )


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(Program(sys.argv[1]).import_libraries().run()))
