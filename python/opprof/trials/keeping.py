"""While the program runs: keeps a copy of what each of its costliest statements read."""

import ast
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opprof import _native
from opprof.analysis.fixes import syntax
from opprof.model.contents import Contents
from opprof.model.processes import with_meta
from opprof.model.sources import source_lines
from opprof.model.trial import Trial
from opprof.process.identity import identity
from opprof.trials.capture import Capture, capture, is_library_module
from opprof.trials.job import Settings

MOST_BYTES = 1 << 30
MOST_STATEMENTS = 64
# A fix may span this many statements on either side of the costly one, or a loop of this many lines.
NEIGHBOURS = 2
SHORT_LOOP_LINES = 8
# A statement is copied afresh whenever its time has grown this much. So the copy is of a typical run, and
# shows which values stay the same.
GROWTH = 4
# A line must have taken this share of the time spent on copies so far. That bounds their cost.
LEAST_SHARE_OF_COPYING = 1 / 16

_NEVER = 1 << 62


class Source(NamedTuple):
    text: str
    tree: ast.Module


@dataclass
class Kept:
    """One statement's latest copy."""

    file: str
    first_line: int
    last_line: int
    time_ns: int
    capture: Capture
    settings: Settings
    # The paths that had the same value in two copies, and never another. None after one copy.
    constant: set[str] | None


class Keeper:
    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self.is_watching = False
        self.spent_ns = 0
        self.trials: tuple[Trial, ...] | None = None  # Once they have run.
        self._lock = threading.Lock()
        self._kept: dict[tuple[str, int], Kept] = {}
        self._sources: dict[str, Source | None] = {}

    def watch(self) -> None:
        if not self.is_watching:
            self.is_watching = True
            self._most_bytes = min(MOST_BYTES, (_native.available_memory_bytes() or 4 * MOST_BYTES) // 4)
            _native.watch_costly_lines(self._keep)

    def hand_over(self) -> list[Kept]:
        """The copies, which last no longer than the caller holds them."""
        kept, self._kept = list(self._kept.values()), {}
        return kept

    def source(self, file: str) -> Source | None:
        """None unless the file is known to be what the program loaded."""
        if file not in self._sources:
            here = {"host": os.uname().nodename, "pid": os.getpid(), "began_at_unix_ns": time.time_ns()}
            process = with_meta(Contents(()), here | {"process_started_at": identity.process_started_at})
            is_named = os.path.isabs(file) or file.startswith("<ipython-input-")
            text = "".join(source_lines(process, file)) if is_named else ""
            try:
                self._sources[file] = Source(text, ast.parse(text)) if text else None
            except (SyntaxError, ValueError):
                self._sources[file] = None
        return self._sources[file]

    def _keep(
        self, file: str, line: int, time_ns: int, variables: dict[str, Any], module: dict[str, Any]
    ) -> int:
        """Called just after one of the line's ops. Gives the time at which to call again."""
        if not self.is_watching:
            return _NEVER
        if time_ns < (least_ns := int(self.spent_ns * LEAST_SHARE_OF_COPYING)):
            return least_ns
        if self._lock.locked():
            return time_ns
        with self._lock:
            began_ns = time.perf_counter_ns()
            source = self.source(file)
            outer = syntax.statements_around(source.tree, line) if source else []
            if source is None or not outer:
                return _NEVER
            self._copy(file, source.tree, outer, time_ns, (variables, module))
            self.spent_ns += time.perf_counter_ns() - began_ns
        return GROWTH * time_ns

    def _copy(
        self,
        file: str,
        tree: ast.Module,
        outer: list[ast.stmt],
        time_ns: int,
        scopes: Sequence[dict[str, Any]],
    ) -> None:
        statement = outer[-1]
        key = file, statement.lineno
        last = self._kept.get(key)
        # The lines of one statement each ask for a copy.
        if last is not None and time_ns < 2 * last.time_ns:
            return
        self._kept.pop(key, None)
        checksums, constant = (last.capture.checksums, last.constant) if last else (None, None)
        del last

        costlier = [kept for kept in self._kept.values() if kept.time_ns > time_ns]
        if len(costlier) >= MOST_STATEMENTS:
            return
        room = min(
            self._most_bytes // 2, self._most_bytes - sum(kept.capture.size_bytes for kept in costlier)
        )
        # Only a fix that writes into the last result needs that.
        results = syntax.paths_only_assigned(statement)
        paths = sorted(syntax.paths_in(_wanted(tree, outer)), key=results.__contains__)
        paths += [name for scope in scopes for name, value in list(scope.items()) if is_library_module(value)]
        copy = capture(paths, scopes, room)
        if checksums is not None:
            same = {path for path, checksum in copy.checksums.items() if checksums.get(path) == checksum}
            constant = same if constant is None else same & constant
        lines = statement.lineno, syntax.last_line(statement)
        self._kept[key] = Kept(file, *lines, time_ns, copy, current_settings(), constant)
        self._drop_cheapest()

    def _drop_cheapest(self) -> None:
        size_bytes = 0
        for rank, (key, kept) in enumerate(sorted(self._kept.items(), key=lambda item: -item[1].time_ns)):
            if rank >= MOST_STATEMENTS or size_bytes + kept.capture.size_bytes > self._most_bytes:
                del self._kept[key]
            else:
                size_bytes += kept.capture.size_bytes


def _wanted(tree: ast.Module, outer: list[ast.stmt]) -> Iterator[ast.AST]:
    """The code whose values are kept, the most needed first."""
    *parents, statement = outer
    yield from syntax.header_of(statement)
    loops = syntax.loops_around(parents, statement.lineno)
    yield from (loop.iter for loop in loops if isinstance(loop, ast.For))
    block = syntax.block_holding(parents[-1] if parents else tree, statement)
    at = block.index(statement)
    for neighbour in block[max(0, at - NEIGHBOURS) : at + NEIGHBOURS + 1]:
        yield from syntax.header_of(neighbour)
    for loop in loops:
        if syntax.last_line(loop) - loop.lineno < SHORT_LOOP_LINES:
            yield loop


def current_settings() -> Settings:
    """The libraries' state on this thread that decides how an op runs."""
    settings = Settings()
    # Without threadpoolctl, a program sets these through the environment, which a trial inherits.
    if hasattr(pools := sys.modules.get("threadpoolctl"), "threadpool_info"):
        settings.pool_threads = {pool["prefix"]: pool["num_threads"] for pool in pools.threadpool_info()}  # type: ignore[union-attr]
    if hasattr(torch := sys.modules.get("torch"), "get_autocast_dtype") and torch is not None:
        settings.torch_threads = torch.get_num_threads()
        settings.has_grad = torch.is_grad_enabled()
        settings.default_dtype = str(torch.get_default_dtype()).removeprefix("torch.")
        if torch.is_autocast_enabled("cpu"):
            settings.autocast_dtype = str(torch.get_autocast_dtype("cpu")).removeprefix("torch.")
    return settings


keeper = Keeper()
