"""Walks a JSON file of any size, and decodes its long lists a block at a time.

A block is cut at what looks like the end of an element. If it then decodes as a list, the cut was right;
if not, its elements are taken one by one. That is several times faster than a parser that yields each token.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from opprof.errors import ProfileFileError
from opprof.readers.io.source import Source

MAX_VALUE_CHARS = 64 << 20
_BLOCK_CHARS = 1 << 18
_SPACE = re.compile(r"\s*")
_BETWEEN_OBJECTS = re.compile(r"\}\s{0,200},\s{0,200}\{")
# Kineto and old versions of Google Benchmark print the rate of what took no time as C does.
_C_NON_NUMBER = re.compile(r"-?(?:inf|nan|NaN)\b")
_LONGEST_TOKEN = 32
_MAX_ATTEMPTS = 100
_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)

T = TypeVar("T")


class CutOff(Exception):
    """The file ends inside its JSON. All that was whole before has been handed out."""


class DamagedJson(ProfileFileError):
    cause: str


class JsonStream:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = ""
        self._at = 0
        self._dropped_chars = 0
        self._dropped_lines = 0

    def peek(self) -> str:
        """The next character that is no space."""
        while (at := _SPACE.match(self._text, self._at).end()) == len(self._text):  # type: ignore[union-attr]
            self._at = at
            if not self._read_more():
                raise CutOff
        self._at = at
        return self._text[at]

    def members(self) -> Iterator[str]:
        """The keys of the object that comes next. Take or skip each one's value before the next."""
        for _ in self._items("{", "}"):
            if self.peek() != '"':
                raise self._damaged("a key is missing")
            key = self.value()
            self._expect(":")
            yield key

    def elements(self) -> Iterator[None]:
        """Stops before each element of the list that comes next. Take or skip it."""
        return self._items("[", "]")

    def blocks(self, element_type: type[T]) -> Iterator[list[T]]:
        """The elements of the list that comes next, some hundreds at a time."""
        decoder: Any = msgspec.json.Decoder(list[element_type], strict=False)  # type: ignore[valid-type]
        careful_until = 0
        for _ in self.elements():
            if self._dropped_chars + self._at >= careful_until:
                if len(self._text) - self._at < _BLOCK_CHARS:
                    self._read_more()
                end = self._last_boundary()
                try:
                    block = decoder.decode(f"[{self._text[self._at : end]}]")
                except (msgspec.MsgspecError, ValueError, RecursionError):
                    block = []
                if block:
                    self._at = end
                    yield block
                    continue
                careful_until = self._dropped_chars + self._at + _BLOCK_CHARS
            yield self._one_element(decoder)

    def value(self) -> Any:
        """The next value, whole. Not-a-number is None."""
        self.peek()
        for _ in range(_MAX_ATTEMPTS):
            try:
                value, end = _LENIENT.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                self._recover(error)
            except RecursionError:
                raise self._damaged("it is nested too deep") from None
            except ValueError:
                raise self._damaged("a number has thousands of digits") from None
            else:
                # A number may go on in the next block.
                if (
                    len(self._text) - end > _LONGEST_TOKEN
                    or self._text[end - 1] in '"]}'
                    or not self._read_more()
                ):
                    self._at = end
                    return value
        raise self._damaged("one value has too many faults")

    def skip(self, depth: int = 4) -> None:
        """Passes over the next value, in little memory if its long lists lie within `depth` levels."""
        start = self.peek()
        if start == "[":
            for _ in self.blocks(msgspec.Raw):
                pass
        elif start == "{" and depth:
            for _ in self.members():
                self.skip(depth - 1)
        else:
            self.value()

    @property
    def line(self) -> int:
        return self._dropped_lines + self._text.count("\n", 0, self._at) + 1

    def error(self, problem: str) -> ProfileFileError:
        return self._source.error(problem, self.line)

    def _items(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        # Some versions of Kineto leave a comma before the closing bracket.
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._at += 1

    def _expect(self, char: str) -> None:
        if self.peek() != char:
            raise self._damaged(f"{char!r} is missing")
        self._at += 1

    def _last_boundary(self) -> int:
        for tail_chars in (1 << 12, _BLOCK_CHARS):
            start = max(self._at, len(self._text) - tail_chars)
            if found := [match.start() for match in _BETWEEN_OBJECTS.finditer(self._text, start)]:
                return found[-1] + 1
        return self._at

    def _one_element(self, decoder: Any) -> Any:
        value = self.value()
        try:
            return decoder.decode(json.dumps([value], ensure_ascii=False).encode(errors="replace"))
        except (msgspec.MsgspecError, ValueError, RecursionError) as error:
            problem = str(error).replace("$[0]", "").replace("`", "")
            raise self.error(f"the entry that ends here cannot be read: {problem}.") from None

    def _recover(self, error: json.JSONDecodeError) -> None:
        """Makes it worth trying again, or raises."""
        if bare := _C_NON_NUMBER.match(self._text, error.pos):
            self._text = f"{self._text[: bare.start()]}null{self._text[bare.end() :]}"
        elif error.msg.startswith("Invalid \\escape"):
            # Kineto writes Windows paths as they are.
            self._text = f"{self._text[: error.pos]}/{self._text[error.pos + 1 :]}"
        elif error.msg.startswith("Unterminated") or len(self._text) - error.pos < _LONGEST_TOKEN:
            if not self._read_more():
                raise CutOff from None
        else:
            self._at = error.pos
            raise self._damaged(error.msg) from None

    def _read_more(self) -> bool:
        kept_chars = len(self._text) - self._at
        if kept_chars > MAX_VALUE_CHARS:
            raise self.error(f"a single value is larger than {MAX_VALUE_CHARS >> 20} MiB, the limit.")
        more = self._source.text.read(max(_BLOCK_CHARS, kept_chars))
        if more:
            self._dropped_lines += self._text.count("\n", 0, self._at)
            self._dropped_chars += self._at
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _damaged(self, cause: str) -> ProfileFileError:
        error = DamagedJson(*self.error(f"the JSON is damaged ({cause}). Record or copy it again.").args)
        error.cause = cause
        return error
