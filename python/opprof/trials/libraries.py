"""Which modules and functions a trial may use: those that only compute."""

import re

_MODULES = re.compile(
    r"c?math|numpy(\.(_?core|linalg|fft|random|polynomial|dtypes|lib)(\..*)?)?"
    r"|scipy(\.(?!io\b|datasets\b|misc\b).*)?"
    r"|torch(\.(_C(\._(nn|linalg|fft|special))?|functional|nn|nn\.functional|linalg|fft|special))?"
)
# These reach files, processes or the terminal, or change the library's settings.
_EFFECTS = re.compile(
    r"save|load|dump|file|memmap|txt$|regex|source$|open$|print|compile|^__|^test$|^show_|^set_|^seterr|^ctypes",
    re.IGNORECASE,
)

BUILTINS = frozenset({
    "abs", "all", "any", "bool", "complex", "dict", "divmod", "enumerate", "float", "int", "isinstance",
    "len", "list", "map", "max", "min", "pow", "range", "reversed", "round", "set", "slice", "sorted", "str",
    "sum", "tuple", "zip",
})  # fmt: skip


def is_trusted_module(name: object) -> bool:
    return type(name) is str and _MODULES.fullmatch(name) is not None


def has_effects(function_name: str) -> bool:
    return _EFFECTS.search(function_name) is not None
