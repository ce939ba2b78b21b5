"""Makes each compilation one row, and notes the graph breaks and the recompilations that it met."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from itertools import takewhile
from types import CodeType
from typing import Any

from opprof import _native

COMPILER_MODULE = "torch._dynamo"

MOST_NOTES = 20
_LONGEST_REASON = 160


class Compilations:
    def __init__(self) -> None:
        self._noted: set[tuple[object, ...]] = set()
        self._last_break: object = None
        self._last_failures: dict[CodeType, object] = {}
        self._open_rows: list[_native.TorchCompilation] = []

    def begin_session(self) -> None:
        """What Dynamo met before is not this profile's."""
        self._noted.clear()
        self._new_graph_breaks()
        self._new_guard_failures()

    def end_session(self) -> None:
        self._last_break = None
        self._last_failures.clear()

    def observed_callbacks(self, install_callbacks: Callable[..., Any]) -> object:
        """The row hides the thousands of ops that a compilation traces."""

        @contextlib.contextmanager
        def observed(*arguments: Any, **keywords: Any) -> Iterator[Any]:
            row, failed = self._begin(), True
            try:
                with install_callbacks(*arguments, **keywords) as value:
                    yield value
                failed = False
            finally:
                self._end(row, failed)

        return observed

    def observed_start(self, run_start_callbacks: Callable[..., None]) -> object:
        """This and `observed_end` are for PyTorch 2.6, which calls the two itself."""

        def observed(*arguments: Any) -> None:
            self._open_rows.append(self._begin())
            run_start_callbacks(*arguments)

        return observed

    def observed_end(self, run_end_callbacks: Callable[..., None]) -> object:
        def observed(*arguments: Any) -> None:
            run_end_callbacks(*arguments)
            if self._open_rows:
                self._end(self._open_rows.pop(), failed=False)

        return observed

    def _begin(self) -> _native.TorchCompilation:
        compile_id = sys.modules["torch._guards"].CompileContext.current_compile_id()
        return _native.TorchCompilation(is_again=bool(getattr(compile_id, "frame_compile_id", 0)))

    def _end(self, row: _native.TorchCompilation, failed: bool) -> None:
        row.end(failed)
        note_compiled_code(sys.modules["torch"])
        for graph_break in self._new_graph_breaks():
            if graph_break.user_stack:
                frame = graph_break.user_stack[-1]
                where = f"{os.path.basename(frame.filename)}:{frame.lineno}"
                self._note((frame.filename, frame.lineno), f"broke its graph at {where}", graph_break.reason)
        for code, reason in self._new_guard_failures():
            name = code.co_name.removeprefix("torch_dynamo_resume_in_")
            what = f"compiled {name} ({os.path.basename(code.co_filename)}:{code.co_firstlineno}) again"
            # It begins with the number of the compilation whose guard failed.
            self._note((code,), what, str(reason).partition(": ")[2] or str(reason))

    def _note(self, place: tuple[object, ...], what: str, reason: str) -> None:
        """One for each place, with the first reason."""
        if place in self._noted or len(self._noted) > MOST_NOTES:
            return
        self._noted.add(place)
        if len(self._noted) > MOST_NOTES:
            _native.add_note(
                "torch.compile had more graph breaks or recompilations. TORCH_LOGS lists them all."
            )
            return
        brief = reason.strip().partition("\n")[0].partition("  # ")[0][:_LONGEST_REASON].rstrip(". ")
        _native.add_note(f"torch.compile {what}: {brief}.")

    def _new_graph_breaks(self) -> list[Any]:
        reasons: list[Any] = getattr(sys.modules.get("torch._dynamo.utils"), "graph_break_reasons", [])
        # Not by their count: `torch._dynamo.reset` empties the list.
        new = list(takewhile(lambda reason: reason is not self._last_break, reversed(reasons)))
        self._last_break = reasons[-1] if reasons else None
        return new[::-1]

    def _new_guard_failures(self) -> list[tuple[CodeType, object]]:
        failures = getattr(sys.modules.get("torch._dynamo.utils"), "guard_failures", {})
        seen = self._last_failures
        self._last_failures = {code: reasons[-1] for code, reasons in failures.items() if reasons}
        return [(code, last) for code, last in self._last_failures.items() if last is not seen.get(code)]


def note_compiled_code(torch: Any) -> None:
    """Generated files are not the user's, so their ops go on the line that called them."""
    _native.add_library_prefix("<eval_with_key>")
    # Inductor sets this when it first needs the folder.
    if folder := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):
        _native.add_library_prefix(os.path.join(os.path.abspath(folder), ""))
    if torch.cuda.is_initialized():
        _native.torch_expect_gpu()
