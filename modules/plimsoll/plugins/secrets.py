"""Keeping the keys of textgen's scripts out of what is said about their faults."""

import re
import traceback
from urllib.parse import quote, quote_plus

_SECRET_NAME = re.compile(r"(key|token|secret|password)s?(?![a-z])", re.IGNORECASE)
_SHORTEST = 6  # characters; a shorter one would be found in ordinary words


def without_secrets(text: str, error: BaseException) -> str:
    """A library's error often quotes its request. The keys are in the `params` of the code that it passed."""
    spellings = {spell(each) for each in _secrets(error) for spell in (str, quote, quote_plus)}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = text.replace(spelling, "[hidden]")
    return text


def _secrets(error: BaseException) -> set[str]:
    tables = [frame.f_globals.get("params") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return {
        value.strip()
        for table in tables
        if isinstance(table, dict)
        for name, value in list(table.items())
        if isinstance(name, str) and _SECRET_NAME.search(name)
        if isinstance(value, str) and len(value.strip()) >= _SHORTEST and value.strip().isprintable()
    }
