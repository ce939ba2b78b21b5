"""Keeps users' text as text, and fits it to a number of terminal cells."""

import re
from collections.abc import Iterable

from opprof.system.messages import printable

# An underscore inside a word is no emphasis, and names are full of them.
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
_HTML_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


_UNIT = r"(?:[nµm]?s|[kMGTPE]?(?:B|op)|[KMGTP]iB|tokens/s)\b"
_BETWEEN_WORDS = re.compile(rf"(?<!\d) | (?!{_UNIT})")


def for_markdown(text: str) -> str:
    return _MARKDOWN_MARKUP.sub(r"\\\g<0>", printable(text)).translate(_HTML_ENTITIES)


def for_spreadsheet(text: str) -> str:
    text = printable(text)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def head(text: str, width: int) -> str:
    """The longest start of `text` that fits."""
    text = text[: max(0, width)]
    while width_of(text) > max(0, width):
        text = text[:-1]
    return text


def tail(text: str, width: int) -> str:
    return head(text[::-1], width)[::-1]


def cut_end(text: str, width: int, ellipsis: str) -> str:
    return text if width_of(text) <= width else head(text, width - len(ellipsis)) + ellipsis


def cut_middle(text: str, width: int, ellipsis: str) -> str:
    """For dotted names, where the end tells more than the start."""
    if width_of(text) <= width:
        return text
    start = head(text, (width - len(ellipsis)) // 3)
    return start + ellipsis + tail(text, width - len(ellipsis) - width_of(start))


def cut_path(path: str, width: int, ellipsis: str) -> str:
    """Drops folders from the left, and only then the start of the file's name."""
    if width_of(path) <= width:
        return path
    end = tail(path, width - len(ellipsis))
    if end.count("/") > 1:
        return ellipsis + end[end.index("/") :]
    name = path.rpartition("/")[2]
    return name if width_of(name) <= width else ellipsis + end


def cut_package_path(path: str, width: int, ellipsis: str) -> str:
    """Keeps the package, which tells more than the folders below it."""
    package, slash, rest = path.partition("/")
    if width_of(path) <= width or not slash or width_of(package) > width // 2:
        return cut_path(path, width, ellipsis)
    room, name = width - width_of(package) - 1, rest.rpartition("/")[2]
    return f"{package}/{ellipsis}{tail(name if name == rest else '/' + name, room - len(ellipsis))}"


def words_of(sentence: str) -> list[str]:
    """The pieces for `wrap`. A number and its unit are one piece."""
    return _BETWEEN_WORDS.split(sentence)


def wrap(pieces: Iterable[str], width: int) -> list[str]:
    """Fills lines with pieces that have a space between them. A piece breaks only if no line can hold it."""
    lines: list[str] = []
    room = -1
    for piece in pieces:
        needed = width_of(piece)
        if needed < room:
            lines[-1] += " " + piece
            room -= needed + 1
            continue
        start = 0
        while True:
            line = head(piece[start : start + width], width) or piece[start : start + 1]
            lines.append(line)
            start += len(line)
            if start >= len(piece):
                break
        room = width - width_of(line)
    return lines
