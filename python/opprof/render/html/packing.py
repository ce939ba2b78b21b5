"""The page's data as the text of a script element. A large page's is compressed."""

import base64
import gzip
import json
from typing import Any

_MOST_PLAIN_BYTES = 250_000

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def script_text(data: Any) -> str:
    text = _encode(data)
    if len(text) > _MOST_PLAIN_BYTES:
        return _encode({"packed": base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()})
    # With no "<", nothing in it can end the script element.
    return text.replace("<", "\\u003c")
