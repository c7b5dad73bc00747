"""JSON and server-sent events, as they are written."""

import json
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

from starlette.responses import Response

Json = dict[str, Any]
Frames = Iterator[str]
LAST_FRAME = "data: [DONE]\n\n"


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_dumps(content), status, headers, "application/json")


def frame(data: Json) -> str:
    return f"data: {_dumps(data)}\n\n"


def named_frame(data: Json) -> str:
    return f"event: {data['type']}\n{frame(data)}"


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def _dumps(content: object) -> str:
    # Escaped to ASCII, since some clients split lines at U+2028 and a file's name may not be UTF-8.
    return json.dumps(content, separators=(",", ":"), allow_nan=False)
