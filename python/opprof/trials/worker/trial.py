"""One candidate's trial: checks its results against the original's, then times both."""

import ast
import contextlib
import functools
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from opprof.trials.capture import Values
from opprof.trials.job import OUT_OF_TIME, RESULT, Candidate, Failed, Job, Measured, Settings, Times, Unit
from opprof.trials.worker import comparing
from opprof.trials.worker.copies import Copy, Parts
from opprof.trials.worker.scrambling import scrambled
from opprof.trials.worker.sides import CannotRun, ScriptSide, Side
from opprof.trials.worker.timing import Run, elapsed_ns, interleaved, set_allocator

# How often the lines of a loop run before the results of a fix that ends after it are compared.
CHECKED_TRIPS = 3
MOST_TRIPS = 100_000
# A first run includes a library's setup, so it decides only against a far slower fix.
HOPELESS_RATIO, HOPELESS_NS = 5, 100_000_000
# A run this long can stand alone, if there is no time for another.
LONG_RUN_NS = 1_000_000_000


class Checked(NamedTuple):
    """One side after its first run."""

    variables: dict[str, Any]
    results: dict[str, Any]  # The variables that it assigned or wrote into.
    inputs: dict[str, Any]  # The kept values, afterwards.
    changed_parts: Parts
    has_grown: bool
    run_ns: float
    once_ns: float


class Compared(NamedTuple):
    """What the timing needs to know of both sides' first runs."""

    memory: bytes
    max_error: float | None
    first_ns: tuple[float, float]
    once_ns: float
    changed_parts: Parts  # By the original.
    changes_inputs: bool
    has_gradient: bool


class Trials:
    """A job's candidates share the original's first run."""

    def __init__(self, job: Job, memory: bytes) -> None:
        self._job, self._memory = job, memory
        self._originals: dict[tuple[str, int], Checked] = {}
        self._imports_ns: dict[str, float] = {}

    def run(self, candidate: Candidate, until: float, latest: float) -> Measured | Failed:
        """It aims to end by `until`, and is killed soon after `latest`."""
        reasons = []
        with _settings_of(self._job.settings):
            for index in range(len(candidate.units)):
                try:
                    return self._measure(candidate, index, until, latest)
                except (CannotRun, comparing.Incomparable) as reason:
                    reasons.append(str(reason))
                except comparing.Differs as how:
                    return Failed(f"the fix {how}", is_refuted=True)
                except MemoryError:
                    return Failed("it needed more memory than a trial may take")
                except Exception as error:  # Whatever the code under trial raises.
                    return Failed(f"the fix raised {_described(error)}", is_broken=True)
        return Failed(reasons[-1])

    def _measure(self, candidate: Candidate, index: int, until: float, latest: float) -> Measured | Failed:
        kept, unit = self._job.values, candidate.units[index]
        if candidate.setup is None:
            original = Side(kept, unit.original)
            rewrite = Side(kept, unit.rewrite, candidate.imports, candidate.once, candidate.after)
        else:
            original = ScriptSide(candidate.setup, unit.original)
            rewrite = ScriptSide(candidate.setup, unit.rewrite)
        import_ns = sum(map(self._import_ns, candidate.imports.splitlines()))
        set_allocator(hands_pages_back=self._job.fresh_pages)
        compared = self._compare(candidate, unit, original, rewrite)
        first_ns, once_ns = compared.first_ns, compared.once_ns
        if first_ns[1] > HOPELESS_RATIO * first_ns[0] + HOPELESS_NS:
            return Failed("the fix was slower", is_refuted=True)

        copy = Copy(kept, compared.memory)
        before, after = (_readier(side, copy, compared.changes_inputs) for side in (original, rewrite))
        feeds_back = compared.changed_parts and not candidate.only_overwrites
        undo = functools.partial(copy.restore, compared.changed_parts) if feeds_back else None
        fresh = None
        if self._job.fresh_pages:
            now = time.monotonic()
            fresh = interleaved(before, after, first_ns, (now + until) / 2, (now + latest) / 2, undo)
            set_allocator(hands_pages_back=False)
        if (warm := interleaved(before, after, first_ns, until, latest, undo)) is None:
            if first_ns[0] < LONG_RUN_NS:
                return Failed(OUT_OF_TIME)
            warm = Times(*first_ns, 0, 1, rounds=0)
        if compared.has_gradient:
            both = interleaved(_with_backward(before), _with_backward(after), first_ns, until, latest, undo)
            if both is not None and both.rewrite_ns > both.original_ns:
                return Failed("the fix slowed the backward pass by more than it saved", is_refuted=True)

        trips_per_once = _trips(candidate, kept, copy) if candidate.iterables else None
        if (candidate.once or candidate.after) and time.monotonic() + 2 * once_ns / 1e9 < until:
            once_ns = _once_ns(rewrite, copy, (trips_per_once or self._job.calls) * bool(candidate.after))
        return Measured(index, compared.max_error, warm, fresh, import_ns, once_ns, trips_per_once)

    def _compare(self, candidate: Candidate, unit: Unit, original: Side, rewrite: Side) -> Compared:
        """On the kept values, and for lines that work in place also on scrambled ones."""
        kept, trips = self._job.values, CHECKED_TRIPS if candidate.after else 1

        def on(memory: bytes, before: Checked) -> Compared:
            after = _checked(rewrite, Copy(kept, memory), trips)
            changes = [side.changed_parts or side.has_grown for side in (before, after)]
            return Compared(
                memory,
                _max_error(before, after, candidate, kept),
                (before.run_ns, after.run_ns),
                after.once_ns,
                before.changed_parts,
                changes_inputs=any(changes) or bool(candidate.after),
                has_gradient=any(map(_needs_gradient, comparing.leaves(before.results))),
            )

        if (key := (unit.original, trips)) not in self._originals:
            self._originals = {key: _checked_original(original, Copy(kept, self._memory), trips)}
        real = on(self._memory, self._originals[key])
        if (memory := scrambled(kept, self._memory, candidate.written)) is None:
            return real
        other = on(memory, _checked_original(original, Copy(kept, memory), trips))
        had_no_work = other.changed_parts and not real.changed_parts and not candidate.only_overwrites
        errors = [it.max_error for it in (real, other) if it.max_error is not None]
        return (other if had_no_work else real)._replace(max_error=max(errors, default=None))

    def _import_ns(self, statement: str) -> float:
        if statement not in self._imports_ns:
            self._imports_ns[statement] = elapsed_ns(lambda: exec(statement, {}))
        return self._imports_ns[statement]


def _checked(side: Side, copy: Copy, trips: int) -> Checked:
    variables, inputs = side.variables(copy)
    once_ns = elapsed_ns(lambda: exec(side.once, variables))
    run_ns = elapsed_ns(lambda: exec(side.body, variables), trips)
    once_ns += elapsed_ns(lambda: exec(side.after, variables))
    results = {name: variables[name] for name in side.written if name in variables}
    if results.get(RESULT, 0) is None:
        # `np.copyto(a, b)` is called for its effect, and its replacement may return anything.
        del results[RESULT]
    return Checked(
        variables, results, inputs, copy.changed_parts(), _has_grown(inputs, copy), run_ns, once_ns
    )


def _checked_original(side: Side, copy: Copy, trips: int) -> Checked:
    try:
        return _checked(side, copy, trips)
    except (CannotRun, MemoryError):
        raise
    except Exception as error:
        raise CannotRun(f"in the trial, the original raised {_described(error)}") from None


def _once_ns(side: Side, copy: Copy, trips: float) -> float:
    """A second time, without the libraries' own setup. What comes after a loop needs all of its trips."""
    copy.restore()
    set_allocator(hands_pages_back=True)
    variables, _ = side.variables(copy)
    once_ns = elapsed_ns(lambda: exec(side.once, variables))
    for _trip in range(int(min(trips, MOST_TRIPS))):
        exec(side.body, variables)
    return once_ns + elapsed_ns(lambda: exec(side.after, variables)) * max(1, trips / MOST_TRIPS)


def _max_error(before: Checked, after: Checked, candidate: Candidate, kept: Values) -> float | None:
    results = {
        name: [before.results[name], it] for name, it in after.results.items() if name in before.results
    }
    has_output = results or candidate.written or before.changed_parts or before.has_grown
    if candidate.changes == "meaning" or not has_output:
        return None
    for name, parts in candidate.parts_read:
        # A partial sort gives less than a full one, which is right if the program reads no more.
        if len({getattr(it, "shape", None) for it in results.get(name, ())}) > 1:
            results[name] = [_value_of(parts, side.variables, kept) for side in (before, after)]
    # Other variables may refer to the inputs, so a fix must leave those as the original does.
    pairs = [*results.values(), [before.inputs, after.inputs]]
    return max(comparing.max_error(one, other, candidate.changes) for one, other in pairs)


def _value_of(expression: str, variables: dict[str, Any], kept: Values) -> Any:
    side = Side(kept, f"{RESULT} = {expression}")
    side.refuse_more_than_computing(variables)
    exec(side.body, variables)
    return variables[RESULT]


def _has_grown(inputs: dict[str, Any], copy: Copy) -> bool:
    lengths = {path: len(value) for path, value in inputs.items() if isinstance(value, list | dict | set)}
    return bool(lengths) and any(
        len(it) != lengths[path] for path, it in copy.values().items() if path in lengths
    )


def _readier(side: Side, copy: Copy, changes_inputs: bool) -> Callable[[], Run]:
    ready: list[Run] = []

    def readied() -> Run:
        if changes_inputs or not ready:
            copy.restore()
            variables, _ = side.variables(copy)
            exec(side.once, variables)
            ready[:] = [side.runner(variables)]
        return ready[0]

    return readied


def _needs_gradient(value: Any) -> bool:
    return comparing.is_tensor(value) and value.grad_fn is not None


def _with_backward(readied: Callable[[], Run]) -> Callable[[], Run]:
    def both(run: Run) -> None:
        if results := list(filter(_needs_gradient, comparing.leaves(run()))):
            # The graph of what was done once is needed again.
            total: Any = sum(result.sum().abs() for result in results)
            total.backward(retain_graph=True)

    def readied_with_backward() -> Run:
        run = readied()
        return lambda: both(run)

    return readied_with_backward


def _trips(candidate: Candidate, kept: Values, copy: Copy) -> float | None:
    lengths = []
    for text in candidate.iterables:
        node = ast.parse(text, mode="eval").body
        while isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "enumerate",
            "zip",
            "reversed",
            "tqdm",
        ):
            node = node.args[0]
        with contextlib.suppress(Exception):  # Then it is unknown.
            variables, _ = Side(kept, "").variables(copy)
            lengths.append(max(1, _value_of(f"len({ast.unparse(node)})", variables, kept)))
    return math.prod(lengths) if lengths else None


def _described(error: Exception) -> str:
    text = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{type(error).__name__} ({text[:100]})" if text else type(error).__name__


@contextlib.contextmanager
def _settings_of(settings: Settings) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if settings.pool_threads:
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(settings.pool_threads))
        if settings.torch_threads and (torch := sys.modules.get("torch")):
            torch.set_num_threads(settings.torch_threads)
            torch.set_default_dtype(getattr(torch, settings.default_dtype or "float32"))
            stack.enter_context(torch.set_grad_enabled(settings.has_grad))
            if settings.autocast_dtype:
                stack.enter_context(torch.autocast("cpu", getattr(torch, settings.autocast_dtype)))
        yield
