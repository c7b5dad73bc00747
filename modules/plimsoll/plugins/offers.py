"""Checking what an extension offers for a child process to run."""

import json
import re
from collections.abc import Mapping

from plimsoll.core.errors import PlimsollError
from plimsoll.core.extension_code import ExtensionCode
from plimsoll.plugins.extension import Extension

_MOST_MINUTES = 1_000_000


def checked_code(extension: Extension, target: object) -> ExtensionCode:
    if not (isinstance(target, str) and all(target.partition(":"))):
        raise PlimsollError(f'A target is a string "module:name", and {target!r} is not.')
    return extension.code(target)


def checked_settings(settings: object, whose: str) -> str:
    """As JSON."""
    if not isinstance(settings, Mapping):
        raise PlimsollError(f"The settings of {whose} are not a dictionary.")
    try:
        return json.dumps(_plain(settings), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise PlimsollError(f"The settings of {whose} are not JSON: {error}.") from None


def checked_endings(endings: object) -> tuple[str, ...]:
    if not isinstance(endings, list | tuple) or not all(
        isinstance(each, str) and re.fullmatch(r"(\.[\w+-]+)+", each) for each in endings
    ):
        raise PlimsollError(f'Endings are a list such as [".epub"], and {endings!r} is not.')
    return tuple(each.lower() for each in endings)


def checked_count(value: object, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 2**60:
        raise PlimsollError(f"{name} must be a whole number from {least} up, and {value!r} is not.")
    return value


def checked_minutes(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MOST_MINUTES:
        raise PlimsollError(f"{name} must be a number from 0 to {_MOST_MINUTES:,}, and {value!r} is not.")
    return value


def _plain(value: object) -> object:
    """`json` would turn a key such as a token's id into a string without a word."""
    if isinstance(value, Mapping):
        if strays := [key for key in value if not isinstance(key, str)]:
            raise TypeError(f"the key {strays[0]!r} is not a string")
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
