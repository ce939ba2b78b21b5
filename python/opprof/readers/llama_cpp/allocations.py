"""Reads where tensors lie, from llama.cpp's allocation CSV or a profile recorded with `record_memory`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from opprof.model.file.decoding import read_stream
from opprof.model.file.reader import read_contents
from opprof.model.memory import Buffer, Memory, Tensor
from opprof.readers.io.row import Row
from opprof.readers.io.source import Source, open_source
from opprof.readers.io.table import Table, tables_in
from opprof.system.messages import how_to_record

MAX_TENSORS = 2_000_000
HEADER = "tensor_id,tensor_view_src_id,tensor_view_offs,tensor_name,buffer_id,buffer_name,offset,size"

_KEYS = frozenset(HEADER.replace("_", "").split(","))
# As printf writes a null pointer with one C library or another, and as a spreadsheet saves that.
_NULL = re.compile(r"\(nil\)|\(null\)|null|nullptr|(0x)?0*|0\.0+", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,16}", re.IGNORECASE)


@dataclass
class _BufferRows:
    """A buffer, while its rows are read."""

    tensors: dict[tuple[str, str], Tensor] = field(default_factory=dict)
    end: int = 0
    end_of_views: int = 0


def read_allocations(path: str) -> tuple[Memory, tuple[str, ...]]:
    """Each buffer's tensors come largest first. The sentences are notes on the reading."""
    with open_source(path) as source:
        if not source.head.strip():
            raise source.error("it is empty. The run that wrote it may not have finished.")
        memory = _from_profile(source) if source.head.lstrip().startswith("{") else _from_table(source)
    buffers = tuple(
        replace(
            buffer, tensors=tuple(sorted(buffer.tensors, key=lambda tensor: (-tensor.size, tensor.offset)))
        )
        for buffer in memory.buffers
    )
    return replace(memory, buffers=buffers), tuple(source.warnings)


def _from_profile(source: Source) -> Memory:
    contents = read_contents(read_stream(source.data, source.name), source.name)
    if contents.memory is not None:
        return contents.memory
    if contents.flags.get("record_memory"):
        raise source.error("it was recorded with record_memory, but holds no allocation or tensor.")
    raise source.error(f"this profile has no record of memory. {how_to_record('record_memory')}")


def _is_header(keys: Sequence[str]) -> bool:
    return len(_KEYS.intersection(keys)) >= 3


def _from_table(source: Source) -> Memory:
    listed: dict[tuple[str, str], _BufferRows] = {}
    has_header = False
    for table in tables_in(source, _is_header):
        has_header = True
        _add_rows(table, listed)
    if not has_header:
        raise source.error(f"it is neither a profile nor an allocation CSV, whose header is {HEADER}.")
    if not listed:
        raise source.error("it has a header, but lists no tensor in any buffer.")
    # A view lies inside its source, so it tells a buffer's size only where nothing else is listed.
    return Memory(
        buffers=tuple(
            Buffer(name, tuple(found.tensors.values()), found.end if found.tensors else found.end_of_views)
            for (_, name), found in listed.items()
        )
    )


def _add_rows(table: Table, listed: dict[tuple[str, str], _BufferRows]) -> None:
    columns = [table.require(name) for name in HEADER.split(",") if name != "tensor_view_offs"]
    tensor_id, view_source, tensor_name, buffer_id, buffer_name, offset, size = columns
    count = sum(len(found.tensors) for found in listed.values())
    for row in table.rows():
        tensor = Tensor(row.text(tensor_name), _bytes(row, offset), _bytes(row, size))
        key = row.text(buffer_id).lower(), row.text(buffer_name)
        if key not in listed:
            if key[0] == "(nil)":
                table.source.warn("Tensors that lie in no buffer were left out.")
                continue
            listed[key] = _BufferRows()
            count += 1
        found = listed[key]
        end = tensor.offset + tensor.size
        if not _NULL.fullmatch(row.text(view_source)):
            found.end_of_views = max(found.end_of_views, end)
        else:
            found.end = max(found.end, end)
            # The next graph puts other tensors at the same addresses, so the name counts too.
            first = found.tensors.setdefault((row.text(tensor_id).lower(), tensor.name), tensor)
            count += first is tensor
            if first != tensor:
                table.source.warn(
                    "Some tensors are listed again with another offset or size. The first is kept."
                )
        if count > MAX_TENSORS:
            raise table.source.error(
                f"there are more than {MAX_TENSORS:,} tensors and buffers, the limit. List fewer graphs.",
                row.line,
            )


def _bytes(row: Row, column: int) -> int:
    cell = row.text(column)
    return (
        int(cell, 16) if cell[1:2] in "xX" and _HEXADECIMAL.fullmatch(cell) else row.whole(column, exact=True)
    )
