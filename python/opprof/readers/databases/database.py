"""Opens a stranger's SQLite file so that nothing is written, no secret is read and every query ends."""

import contextlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opprof.readers.io.source import Source

_LOCK_WAIT_S = 1
# Reading a real file takes under 2 of SQLite's steps for each byte of the file, and a row has over 20 bytes.
_STEPS_FOR_EACH_BYTE, _LEAST_STEPS, _STEPS_BETWEEN_CHECKS = 10, 2_000_000, 100_000
_LEAST_ROW_BYTES = 8
_ROWS_AT_ONCE = 1 << 12
_PRIVATE_COLUMNS = ("command", "environment")
# With these, one step of a view could take gigabytes.
_UNBOUNDED_FUNCTIONS = ("zeroblob", "randomblob", "printf", "format", "replace", "hex")
_ENDLESS = "a view in it is recursive, or computes far more than the file holds. Export it again."


class Database:
    def __init__(self, source: Source, connection: sqlite3.Connection, size_bytes: int) -> None:
        self.source = source
        self._connection = connection
        self._size_bytes = size_bytes
        self._checks_left = (_LEAST_STEPS + _STEPS_FOR_EACH_BYTE * size_bytes) // _STEPS_BETWEEN_CHECKS
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.set_authorizer(_authorize)
        connection.set_progress_handler(self._is_over_budget, _STEPS_BETWEEN_CHECKS)
        listed = list(self.rows("SELECT name, type FROM sqlite_master WHERE typeof(name) = 'text'"))
        self.tables: set[str] = {name for name, kind in listed if kind in ("table", "view")}
        self.stored_tables: set[str] = {name for name, kind in listed if kind == "table"}

    def rows(self, query: str) -> Iterator[Any]:
        cursor, count = self._connection.execute(query), 0
        while block := cursor.fetchmany(_ROWS_AT_ONCE):
            count += len(block)
            if count * _LEAST_ROW_BYTES > self._size_bytes:
                raise self.source.error(_ENDLESS)
            yield from block

    def has_rows(self, table: str, more_than: int = 0) -> bool:
        query = f"SELECT 1 FROM {quoted(table)} LIMIT 1 OFFSET {more_than}"
        return table in self.tables and bool(list(self.rows(query)))

    def columns(self, table: str) -> set[str]:
        return {row[1] for row in self.rows(f"PRAGMA table_info({quoted(table)})")}

    def optional(self, table: str, *names: str) -> list[str]:
        """For a query: each column's name, or NULL if this version of the tool does not write it."""
        columns = self.columns(table)
        return [name if name in columns else "NULL" for name in names]

    def _is_over_budget(self) -> bool:
        self._checks_left -= 1
        return self._checks_left < 0


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _authorize(action: int, _first: str | None, second: str | None, *_: str | None) -> int:
    is_unbounded = action == sqlite3.SQLITE_FUNCTION and second in _UNBOUNDED_FUNCTIONS
    if is_unbounded or action == sqlite3.SQLITE_RECURSIVE:
        return sqlite3.SQLITE_DENY
    # Such a column reads as NULL, even through a view.
    is_private = action == sqlite3.SQLITE_READ and second in _PRIVATE_COLUMNS
    return sqlite3.SQLITE_IGNORE if is_private else sqlite3.SQLITE_OK


@contextlib.contextmanager
def open_database(source: Source) -> Iterator[Database]:
    """Whatever SQLite raises inside the block becomes a `ProfileFileError`."""
    with contextlib.ExitStack() as stack:
        path = Path(source.name).resolve()
        if not source.is_plain_file:
            # SQLite reads neither gzip nor a pipe.
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "database")
            _unpack(source, path)
        size_bytes = path.stat().st_size
        if size_bytes < max(512, _stated_size_bytes(source.head_bytes)):
            raise source.error("the database is cut off. Copy or export it again.")
        try:
            uri = f"{path.as_uri()}?{_open_mode(source, path)}"
            connection = sqlite3.connect(uri, timeout=_LOCK_WAIT_S, uri=True)
            yield Database(source, stack.enter_context(contextlib.closing(connection)), size_bytes)
        except sqlite3.Error as error:
            raise source.error(_explained(str(error))) from None


def _stated_size_bytes(header: bytes) -> int:
    page_bytes = int.from_bytes(header[16:18], "big")
    return (65_536 if page_bytes == 1 else page_bytes) * int.from_bytes(header[28:32], "big")


def _unpack(source: Source, path: Path) -> None:
    left_bytes = _stated_size_bytes(source.head_bytes)
    with path.open("wb") as file:
        while left_bytes > 0 and (data := source.data.read(min(left_bytes, 1 << 20))):
            left_bytes -= file.write(data)


def _open_mode(source: Source, path: Path) -> str:
    """Even a reader makes two files beside a database that has a write-ahead log, unless it is immutable."""
    if source.head_bytes[18:19] != b"\2":
        return "mode=ro"
    if os.path.exists(log := f"{path}-wal") and os.path.getsize(log):
        raise source.error(
            "the database is locked or unfinished: part of it is still in its -wal file. Let its writer end, "
            "or fold that in with `sqlite3 FILE 'PRAGMA wal_checkpoint(TRUNCATE)'`."
        )
    return "mode=ro&immutable=1"


def _explained(message: str) -> str:
    if "locked" in message:
        return "the database is locked: another program is writing it. Let that end, and try again."
    if "interrupted" in message or "not authorized" in message or "circularly" in message:
        return _ENDLESS
    if "readonly" in message:
        return "the database is unfinished: its writer was stopped, and left a journal. Export it again."
    if "no such" in message:
        return f"the database has a schema that opprof does not know ({message[:200]})."
    return f"the database is damaged ({message[:200]}). Copy or export it again."
