"""The page's data. A large part is compressed, and the page unpacks it only when it is first shown."""

import base64
import gzip
import json
from typing import Any

_MOST_PLAIN_BYTES = 250_000

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def packed(part: Any) -> Any:
    text = _encode(part)
    if len(text) <= _MOST_PLAIN_BYTES:
        return part
    return {"packed": base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()}


def script_text(data: Any) -> str:
    # With no "<", nothing in it can end the script element.
    return _encode(data).replace("<", "\\u003c")
