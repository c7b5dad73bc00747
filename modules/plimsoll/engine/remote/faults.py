"""What can go wrong with a server, in words for the user."""

import contextlib
import email.utils
import math
import re
import time
from collections.abc import Mapping
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters

_MOST_CHARACTERS = 400
_OVERFLOW = re.compile(
    r"context.length|(available|maximum) context|context window|prompt is too long|maximum model length", re.I
)


class Unavailable(PlimsollError):
    """No request will do any better until something changes."""


class Refusal(PlimsollError):
    """The server answered with an error. `said` is its own account of it."""

    def __init__(
        self, host: str, status: int | None, said: str, parameter: object = None, wait: float | None = None
    ) -> None:
        heading = f"{host} answered {status}" if status else f"{host} reported an error"
        super().__init__(f"{heading}: {said.rstrip('.')}." if said else f"{heading}.")
        self.status = status
        self.said = said
        self.parameter = parameter  # the field of the request that it blames
        self.wait = wait  # seconds, by Retry-After

    @property
    def is_passing(self) -> bool:
        return self.status in (429, 503)

    @property
    def blames_request(self) -> bool:
        return self.status in (400, 413, 422)

    @property
    def is_overflow(self) -> bool:
        return self.blames_request and bool(_OVERFLOW.search(self.said))


def error_fields(body: Any) -> Mapping[str, Any]:
    """OpenAI's `message`, `code` and `param`, from any of the shapes that servers give an error."""
    if isinstance(body, dict):
        inner = body.get("error") or body.get("detail") or body
        return inner if isinstance(inner, dict) else {"message": inner}
    return {"message": None if str(body).lstrip().startswith("<") else body}  # a proxy's HTML says little


def quotable(words: object, key: str) -> str:
    """A stranger's words as one short line, without the key, which some servers repeat."""
    text = whole_characters(str(words or ""))
    if key:
        text = text.replace(key, "[the key]")
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


def seconds_to_wait(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    with contextlib.suppress(ValueError):
        return max(0, seconds) if math.isfinite(seconds := float(retry_after)) else None
    with contextlib.suppress(ValueError, OverflowError):
        return max(0, email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
