"""A table saved as a JSON list with an object for each row, as nsys's --format json writes it."""

import csv
import io
from typing import Any

from opprof.readers.io.json_stream import CutOff, JsonStream
from opprof.readers.io.source import Source

MAX_TABLE_CHARS = 64 << 20


def rewrite_as_csv(source: Source) -> None:
    """From here on the source's text is that table, whose line n + 1 is the nth object."""
    stream, table = JsonStream(source), io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    header: list[str] = []
    try:
        for block in stream.blocks(dict[str, Any]):
            if not header:
                header = list(block[0])
                writer.writerow(header)
            writer.writerows([row.get(column) for column in header] for row in block)
            if table.tell() > MAX_TABLE_CHARS:
                raise source.error(
                    f"as JSON, a table may hold {MAX_TABLE_CHARS >> 20} MiB. Export it as CSV."
                )
    except CutOff:
        source.warn_cut_off()
    except csv.Error as error:
        raise stream.error(f"a row cannot be read: {error}.") from None
    table.seek(0)
    source.text = table
