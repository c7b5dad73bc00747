"""Arguments as models write them, turned into JSON."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

from plimsoll.prompts.scanner import Reading, Scanner

_JSON_OUTSIDE_STRINGS = frozenset(" \t\r\n{}[],:0123456789+-.eEtruefalsn")
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
# Templates print these as Python does, and models have learnt that.
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_DEEPEST_SCHEMA = 4
DEEPEST_VALUE = 64


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def valid_json(text: str) -> str | None:
    """The text as it is if it is JSON; mended if it only has raw line breaks or tabs in its strings."""
    for strict in (True, False):
        try:
            mended = to_json(json.loads(text, strict=strict))
        except (ValueError, RecursionError):
            continue
        return text if strict else mended
    return None


def is_plain_json(value: Any, depth: int = 0) -> bool:
    """False for what Python reads as JSON, but cannot write or walk through: NaN, and endless nesting."""
    if isinstance(value, Mapping | list):
        parts = value.values() if isinstance(value, Mapping) else value
        return depth < DEEPEST_VALUE and all(is_plain_json(part, depth + 1) for part in parts)
    return not isinstance(value, float) or math.isfinite(value)


def escaped(text: str) -> str:
    """A part of a JSON string."""
    return to_json(text)[1:-1]


def pass_json(scanner: Scanner, write: Callable[[str], object]) -> Reading[bool]:
    """Passes a string, an object or an array up to where it closes. False as soon as it cannot be one."""
    if (yield from scanner.peek()) not in ('"', "{", "["):
        return False
    depth, in_string, is_escaped = 0, False, False
    while (yield from scanner.peek()):
        start = scanner.position
        for position in range(start, len(scanner.text)):
            character = scanner.text[position]
            if in_string:
                in_string = is_escaped or character != '"'
                is_escaped = character == "\\" and not is_escaped
            elif character == '"':
                in_string = True
            elif character in _JSON_OUTSIDE_STRINGS:
                depth += (character in "{[") - (character in "}]")
            else:
                return False
            scanner.position = position + 1
            if not depth and not in_string:
                break
        write(scanner.text[start : scanner.position])
        if not depth and not in_string:
            return True
    return False


def read_json(scanner: Scanner) -> Reading[str | None]:
    parts: list[str] = []
    return valid_json("".join(parts)) if (yield from pass_json(scanner, parts.append)) else None


def types_of(schema: Any, root: Mapping[str, Any], depth: int = 0) -> set[str]:
    """The JSON types that a schema allows. Empty if it does not say."""
    if not isinstance(schema, Mapping) or depth > _DEEPEST_SCHEMA:
        return set()
    if stated := schema.get("type"):
        return set(map(str, stated)) if isinstance(stated, list) else {str(stated)}
    if isinstance(values := [schema["const"]] if "const" in schema else schema.get("enum"), list):
        return {_TYPE_NAMES[type(value)] for value in values}
    if isinstance(reference := schema.get("$ref"), str):
        target: Any = root
        for step in reference.split("/")[1:]:
            target = target.get(step) if isinstance(target, Mapping) else None
        return types_of(target, root, depth + 1)
    lists = [schema[key] for key in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(key), list)]
    return {name for options in lists for option in options for name in types_of(option, root, depth + 1)}


def typed(text: str, types: set[str]) -> str:
    """The JSON of a value that was written without quotes. What fits none of the types stays a string."""
    if written := valid_json(_PYTHON_WORDS.get(text.strip(), text.strip())):
        name = _TYPE_NAMES[type(json.loads(written))]
        is_allowed = name in types or (name == "integer" and "number" in types)
        if name != "string" and (is_allowed or "string" not in types):
            return written
    return to_json(text)
