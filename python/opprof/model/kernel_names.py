"""Takes a kernel's name apart: C++ signatures of a thousand characters, mangled or not."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from opprof.model.demangling import demangled

MAX_SHORT_CHARS = 80
_MAX_PARSED_CHARS = 4096
_MAX_ARGUMENT_CHARS = 24

_DESCRIPTOR = re.compile(r"(?: \[clone \.kd\]| \(\.kd\)|\.kd)$")
_NOISE = re.compile(r"(?:\(anonymous namespace\)|<unnamed>)::|\[abi:\w{1,16}\]")
_CAST = re.compile(r"\([\w :]{1,40}\)(?=-?\d)")
_BRACKET = re.compile(r"[<>()]")
_QUALIFIED = re.compile(r"[A-Za-z_]\w*(?:::[A-Za-z_]\w*)*")
_RETURN_TYPE = re.compile(r"(?:__global__ )?(?:void |(?:std::)?enable_if<.{0,400}?>::type )")
# These run whatever their first template argument describes, so their own name says nothing.
_LAUNCHER = re.compile(r"(?:cutlass\w*::(?:Kernel\d?|device_kernel)|ck_tile::kentry\w*)$")
_LAUNCHED_IN_SYMBOL = re.compile(
    r"ImplicitGemmConvolution|FlashAttn[FB]wd|Fmha|(Rms|Layer)norm2d[FB]wd|Gemm(Universal|Grouped)?"
)
_FUNCTOR = re.compile(r"Functor|_functor|Ops$|_kernel|Kernel(Impl)?$|^op_|_gpu$|^launch_|_cuda_out$")
_FUNCTOR_WRAPPER = re.compile(r"gpu_|[AB]?UnaryFunctor|BinaryFunctor|_cuda_scatter")
_TENSILE_TILE = re.compile(r"Cijk_\w{1,100}?_MT\d+x\d+x\d+")
_WORD = re.compile(r"[^\W_]+(?:_[^\W_]{1,24}){0,2}")
_TENSILE_WORD = re.compile(r"[^\W_]+")


class _Signature(NamedTuple):
    function: str  # With its namespaces.
    arguments: str = ""  # Of its template.


@lru_cache(maxsize=1 << 14)
def function_of(name: str) -> str:
    """What the kernel runs, without the template arguments and parameters, which may name anything."""
    function, arguments = _signature(name)
    if not _LAUNCHER.match(function):
        return function
    # A symbol too intricate to demangle still spells what is launched.
    launched = _QUALIFIED.search(arguments) or _LAUNCHED_IN_SYMBOL.search(name[:_MAX_PARSED_CHARS])
    return launched[0] if launched else function


@lru_cache(maxsize=1 << 14)
def short_name(name: str) -> str:
    """A name for a table. Two kernels may share one: see `short_names`."""
    function, arguments = _signature(name)
    if _LAUNCHER.match(function):
        function, arguments = function_of(name), ""
    if tile := _TENSILE_TILE.match(function):
        return tile[0]
    *namespaces, short = function.split("::")
    if namespaces and short.lower() == "kernel":
        short = f"{namespaces[-1]}::{short}"
    if arguments:
        short += f"<{_telling_part(arguments)}>"
    return short if len(short) <= MAX_SHORT_CHARS else short[: MAX_SHORT_CHARS - 3] + "..."


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct one for each name. Where two would be the same, each gains what tells it from the other."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(set(names)):
        groups[short_name(name)].append(name)
    shorts = {}
    for short, group in groups.items():
        marks = _differences(group) if group[1:] else [""]
        for name, mark in zip(group, marks, strict=True):
            shorts[name] = f"{short} [{mark}]" if mark else short
    # A kernel's own name could be what another has just been given.
    is_taken = {name for name, short in shorts.items() if short != short_name(name) and short in groups}
    return {name: name if name in is_taken else short for name, short in shorts.items()}


def _differences(names: list[str]) -> list[str]:
    """For each name, the words at which it parts from the others, or a number where those are too many."""
    split = _TENSILE_WORD if _TENSILE_TILE.match(names[0]) else _WORD
    words = [split.findall(_CAST.sub("", demangled(name)[:_MAX_PARSED_CHARS])) for name in names]
    marks: list[list[str]] = [[] for _ in names]
    undecided = [(list(range(len(names))), 0)]
    while undecided:
        members, at = undecided.pop()
        branches: defaultdict[str, list[int]] = defaultdict(list)
        for member in members:
            branches[words[member][at] if at < len(words[member]) else ""].append(member)
        for word, branch in branches.items():
            for member in branch if word and len(branches) > 1 else ():
                marks[member].append(word)
            if word and branch[1:]:
                undecided.append((branch, at + 1))
    texts = [",".join(mark) for mark in marks]
    uses = Counter(texts)
    return [
        text
        if uses[text] == 1 and len(text) <= _MAX_ARGUMENT_CHARS
        else f"{''.join(mark[-1:])[:_MAX_ARGUMENT_CHARS]} #{number}".lstrip()
        for number, (text, mark) in enumerate(zip(texts, marks, strict=True), 1)
    ]


def _signature(name: str) -> _Signature:
    plain = _DESCRIPTOR.sub("", name[:_MAX_PARSED_CHARS])
    text = _NOISE.sub("", demangled(plain)[:_MAX_PARSED_CHARS])
    returned = _RETURN_TYPE.match(text)
    function = _QUALIFIED.match(text, returned.end() if returned else 0)
    # Anything else is no signature, but words such as "Memcpy HtoD (Host -> Device)".
    if function is None or text[function.end() : function.end() + 1] not in "<(":
        return _Signature(text or name)
    rest = text[function.end() :]
    return _Signature(function[0], _bracketed(rest) if rest.startswith("<") else "")


def _bracketed(text: str) -> str:
    """What the opening bracket encloses, or all the rest if the name was cut."""
    depth = 0
    for bracket in _BRACKET.finditer(text):
        depth += 1 if bracket[0] in "<(" else -1
        if depth == 0:
            return text[1 : bracket.start()]
    return text[1:]


def _telling_part(arguments: str) -> str:
    """The functor that tells one of a generic kernel's instances from the others, or the first arguments."""
    for qualified in _QUALIFIED.findall(arguments):
        word: str = qualified.removesuffix("::operator").rpartition("::")[2]
        if _FUNCTOR.search(word) and not _FUNCTOR_WRAPPER.match(word) and "traits" not in word:
            return word
    brief = _CAST.sub("", arguments).strip()
    brief = _QUALIFIED.sub(lambda match: match[0].rpartition("::")[2], brief).replace(", ", ",")
    if len(brief) <= _MAX_ARGUMENT_CHARS:
        return brief
    return brief[: brief.rfind(",", 0, _MAX_ARGUMENT_CHARS - 3) + 1] + "..."
