"""Parsing JSON of many megabytes without holding up the other threads."""

import json
import math
from collections.abc import Callable
from typing import Any, NoReturn


def no_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number that JSON allows")


def parse_json(content: bytes, parse_constant: Callable[[str], Any] = no_number) -> Any:
    """Raises ValueError, also for a number that is too large to be finite, or RecursionError."""
    # The parser keeps the interpreter's lock from start to end, unless it calls Python code on the way.
    return json.loads(content, parse_constant=parse_constant, parse_float=_finite, object_hook=lambda it: it)


def _finite(digits: str) -> float:
    return number if math.isfinite(number := float(digits)) else no_number(digits)
