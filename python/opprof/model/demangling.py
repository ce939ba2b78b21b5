"""C++ symbols as their source spells them."""

import re
from collections.abc import Callable
from functools import cache

# Each back-reference can double the result, so a symbol with very many is not expanded.
_MAX_REFERENCES = 44
_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,2}_")
_START = re.compile(r"_ZN?K?L?")
_LENGTH = re.compile(r"L?([1-9][0-9]{0,3})")


def demangled(name: str) -> str:
    """Any other name comes back as it is."""
    start = _START.match(name)
    if start is None or not name.isascii() or not name.isprintable():
        return name
    if len(_REFERENCE.findall(name)) <= _MAX_REFERENCES and (spelled := _runtime_demangler()(name)):
        return spelled
    return _function_alone(name, start.end()) or name


def _function_alone(symbol: str, position: int) -> str:
    """The qualified name without arguments, which even a cut-off symbol still has."""
    parts = []
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[1])
        parts.append(symbol[length.end() : position])
        if not symbol.startswith("_ZN"):
            break
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))


@cache
def _runtime_demangler() -> Callable[[str], str | None]:
    import ctypes

    try:
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except (OSError, AttributeError):
        return lambda _: None
    demangle.restype = ctypes.c_void_p
    free = ctypes.CDLL(None).free

    def spell(symbol: str) -> str | None:
        address = demangle(symbol.encode(), None, None, ctypes.byref(ctypes.c_int()))
        if not address:
            return None
        try:
            return ctypes.string_at(address).decode(errors="replace")
        finally:
            free(ctypes.c_void_p(address))

    return spell
