"""The page's data as the text of a script element. A large page's is compressed."""

import base64
import gzip
import json
from typing import Any

from opprof.system.messages import printable

_MOST_PLAIN_BYTES = 250_000

json_text = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def script_text(data: Any) -> str:
    text = json_text(with_printable_texts(data))
    if len(text) > _MOST_PLAIN_BYTES:
        return json_text({"packed": base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()})
    # With no "<", nothing in it can end the script element.
    return text.replace("<", "\\u003c")


def with_printable_texts(data: Any) -> Any:
    """Any text may be the user's, so control characters are spelled out in all of them."""
    if isinstance(data, str):
        return printable(data)
    if isinstance(data, dict):
        return {key: with_printable_texts(value) for key, value in data.items()}
    return list(map(with_printable_texts, data)) if isinstance(data, list | tuple) else data
