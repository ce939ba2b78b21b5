"""The one table of flags. Keywords, options, `profiler.flags` and variables all come from it."""

import contextlib
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from opprof.errors import UsageError
from opprof.system.files import TRACE_EXTENSION

Value = int | float | str | None
Values = dict[str, Value]

MOST_SECONDS = 1_000_000


def _native_number(name: str, value: Any) -> int | str:
    """The rules are the core's, as an engine without Python must follow them too."""
    from opprof import _native

    if isinstance(value, bool):
        value = int(value)
    number = _native.parse_flag(name, ascii(str(value).strip())[1:-1]) or 0
    return "auto" if number == _native.AUTO_RERUN else number


def _gpu_timer(value: Any) -> str:
    _native_number("gpu_timer", value)
    return str(value).strip().lower()


def _file(value: Any) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike) or "\0" in os.fsdecode(value):
        raise ValueError("give the name of a file")
    return os.fsdecode(value) or None


def _geometry(value: Any) -> str | None:
    if value is None or value == "":
        return None
    from opprof import _native

    _native.check_cache_geometry(ascii(value)[1:-1] if isinstance(value, str) else "?")
    return str(value)


def seconds(value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if (
            0
            <= (number := float(value.removesuffix("s") if isinstance(value, str) else value))
            <= MOST_SECONDS
        ):
            return number
    raise ValueError(f"give a number of seconds from 0 to {MOST_SECONDS:,}")


def _packages(value: Any) -> str | None:
    names = value.split(",") if isinstance(value, str) else value or ()
    try:
        names = [name.strip() for name in names if name.strip()]
    except (AttributeError, TypeError):
        names = [""]
    if not all(part.isidentifier() for name in names for part in name.split(".")):
        raise ValueError('give packages by the names that you import, as in "sklearn,pandas", or "all"')
    return ",".join(names) or None


class Flag(NamedTuple):
    name: str
    default: Value
    help: str
    metavar: str | None = None  # None for a switch
    parse: Callable[[Any], Value] | None = None  # for a flag that is no number

    @property
    def is_switch(self) -> bool:
        return self.metavar is None

    def check(self, value: Any, spelled: str) -> Value:
        """`spelled` is the flag as the user wrote it."""
        try:
            return self.parse(value) if self.parse else _native_number(self.name, value)
        except ValueError as advice:
            shown = f'"{value}"' if isinstance(value, str) and value.isprintable() else repr(value)
            raise UsageError(f"{spelled} is {shown}; {advice}.") from None

    def from_environment(self) -> Value:
        # The lower-case form is Jittor's.
        for variable in (f"PROFILER_{self.name.upper()}", f"profiler_{self.name}"):
            if text := os.environ.get(variable):
                return self.check(text, variable)
        return self.default


FLAGS = {
    flag.name: flag
    for flag in (
        Flag("enable", 0, "profile, and report at exit"),
        Flag("warmup", 0, "untimed runs of each call", "N"),
        Flag("rerun", 0, "further timed runs of each call, or 'auto'", "N"),
        Flag("record_shape", 0, "keep a histogram of shapes for each op"),
        Flag("record_peek", 0, "measure memcpy for the Peek column"),
        Flag("hide_relay", 0, "leave out ops that only hand work on to others"),
        Flag("stack_depth", 1, "Python frames kept for each op", "N"),
        Flag(
            "output",
            None,
            "save to this .json, .html, .md, .csv or .trace.json file; %p is the process id, %r the rank",
            "OUT",
            _file,
        ),
        Flag("sync", 0, "synchronise the device around every op"),
        Flag("flush_cache", 0, "flush the caches before each timed run"),
        Flag("record_cache", 0, "model each op's cache and TLB misses"),
        Flag(
            "cache_geometry",
            None,
            "the caches to model, as in L1=32K/8,L2=1M/16,L3=0,TLB=64/4",
            "CACHES",
            _geometry,
        ),
        Flag("record_memory", 0, "record allocations"),
        Flag("record_timeline", 0, "keep one event for each call"),
        Flag("sample_rate", 200, "samples a second of the time outside ops; 0 takes none", "N"),
        Flag("own", None, "installed packages whose lines count as yours, or 'all'", "PACKAGES", _packages),
        Flag("try_fixes", 0, "time each finding's fix on copies of the real operands"),
        Flag("gpu_timer", "auto", "time GPU work by 'activity' records or by 'events'", "TIMER", _gpu_timer),
        Flag("save_every", 0, "also save the output this often while running", "SECONDS", seconds),
    )
}


def implied_by_output(output: object) -> Values:
    """The recording that a file of this name needs."""
    return {"record_timeline": 1} if str(output).lower().endswith(TRACE_EXTENSION) else {}


def _no_such_flag(name: str) -> str:
    return f"there is no flag called {name!r}; the flags are {', '.join(FLAGS)}."


def checked(keywords: Mapping[str, Any]) -> Values:
    """Parses flags given as keywords. `None` leaves a flag as it is."""
    for name in keywords:
        if name not in FLAGS:
            raise UsageError(_no_such_flag(name))
    return {name: FLAGS[name].check(value, name) for name, value in keywords.items() if value is not None}


class Flags:
    """`profiler.flags`. A flag that was never set, or was deleted, reads its variable."""

    enable: int
    warmup: int
    rerun: int | str
    record_shape: int
    record_peek: int
    hide_relay: int
    stack_depth: int
    output: str | os.PathLike[str] | None
    sync: int
    flush_cache: int
    record_cache: int
    cache_geometry: str | None
    record_memory: int
    record_timeline: int
    sample_rate: int
    own: str | None
    try_fixes: int
    gpu_timer: str
    save_every: float

    # Values that were set live in __dict__, so that `unittest.mock.patch.object` can undo them.
    __slots__ = ("__dict__", "_on_change")
    _on_change: Callable[[str], None]

    def __init__(self, on_change: Callable[[str], None]) -> None:
        object.__setattr__(self, "_on_change", on_change)

    def __getattr__(self, name: str) -> Value:
        if name not in FLAGS:
            raise AttributeError(_no_such_flag(name))
        return FLAGS[name].from_environment()

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in FLAGS:
            raise AttributeError(_no_such_flag(name))
        self._replace(name, {**vars(self), name: FLAGS[name].check(value, f"flags.{name}")})

    def __delattr__(self, name: str) -> None:
        self._replace(name, {other: value for other, value in vars(self).items() if other != name})

    def _replace(self, changed: str, values: Values) -> None:
        before = vars(self)
        object.__setattr__(self, "__dict__", values)
        try:
            self._on_change(changed)
        except BaseException:
            object.__setattr__(self, "__dict__", before)
            raise

    def __dir__(self) -> list[str]:
        return list(FLAGS)

    def __repr__(self) -> str:
        return f"Flags({', '.join(f'{name}={getattr(self, name)!r}' for name in FLAGS)})"
