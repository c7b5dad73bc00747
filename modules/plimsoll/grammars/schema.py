"""Readies a JSON schema for llguidance, and accounts for each keyword that it would not enforce."""

import json
import re
from collections.abc import Iterator
from typing import Any

from plimsoll.core.errors import PlimsollError

_DEEPEST = 100  # llguidance reads JSON to a depth of 128

_ONE_SCHEMA = frozenset({"items", "additionalItems", "additionalProperties"})
_SCHEMA_LISTS = frozenset({"items", "prefixItems", "anyOf", "allOf", "oneOf"})
_SCHEMA_MAPS = frozenset({"properties", "patternProperties", "$defs", "definitions"})
_VALUES = frozenset(
    {
        *("type", "enum", "const", "required", "pattern", "format", "$ref", "$id", "$anchor"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
        *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
    }
)
_ANNOTATIONS = frozenset(
    {
        *("$schema", "$comment", "title", "description", "default", "examples", "example", "deprecated"),
        *("readOnly", "writeOnly", "discriminator", "nullable", "id"),
    }
)
# Each with the values at which it asks for nothing.
_UNENFORCEABLE: dict[str, tuple[Any, ...]] = {
    "uniqueItems": (False,),
    "propertyNames": (True, {}, {"type": "string"}),
    "unevaluatedItems": (True, {}),
    "unevaluatedProperties": (True, {}),
    "dependencies": ({},),
    "dependentRequired": ({},),
    "dependentSchemas": ({},),
    **dict.fromkeys(("not", "if", "then", "else", "contains", "minContains", "maxContains"), ()),
    **dict.fromkeys(("$dynamicRef", "$dynamicAnchor", "$recursiveRef", "$recursiveAnchor"), ()),
}
_FORMATS = ("date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri")
# A space, or a new line and its indent. Unbounded, a model that is kept from what it wants writes no more.
_WHITE_SPACE = r" |\n[ \t]{0,40}"
_LARGEST = 9e18  # llguidance reckons in 64-bit integers, and generators write bounds such as 1.8e308
_LOOKS_AROUND = re.compile(r"\(\?<?[=!]|\\[bB1-9]")
_CONTROL_CHARACTER = re.compile(r"\\(u00|x)[017]")  # in a string or a pattern
_ABOUT_KEYS = frozenset({"additionalProperties", "patternProperties", "minProperties", "enum", "const"})
_SHAPING = _ABOUT_KEYS | {"properties", "required", "items", "prefixItems", "anyOf", "$ref"}


def read_schema(source: str) -> Any:
    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not a number")

    try:
        return json.loads(source, parse_constant=refuse)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at').lower()} at line {error.lineno}, column {error.colno}"
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        cause = str(error).partition(";")[0]
    raise PlimsollError(f"The JSON schema is not valid JSON: {cause}.")


class ReadySchema:
    """Unless `strict`, a keyword that cannot be enforced is left out with a notice instead of refused."""

    def __init__(self, schema: Any, strict: bool = True) -> None:
        _require_shallow(schema)
        self._strict = strict
        self._left_out: dict[str, str] = {}  # with where each was first seen
        parts = [each for level in _levels(schema) for each in level if isinstance(each, dict)]
        references = (str(part.get("$ref")) for part in parts)
        self._targets = {reference.split("/")[1] for reference in references if reference.startswith("#/")}
        self._may_close = not any(map(_combines, parts))
        self._has_open_objects = not self._may_close
        ready = self._ready(schema, "#")
        if ready is False or not isinstance(ready, dict | bool):
            raise PlimsollError('The JSON schema must be an object, such as {"type": "object"}.')
        options: dict[str, Any] = {"whitespace_pattern": _WHITE_SPACE, "lenient": not strict}
        # Beside unlisted keys, \u could spell a listed one and get past its schema. By default it is then
        # allowed for control characters alone, which turns a model's \u00e9 into one of those.
        if not self._has_open_objects:
            options["json_allow_general_unicode_escapes"] = True
        elif not _CONTROL_CHARACTER.search(json.dumps(ready)):
            options["json_allowed_escapes"] = 'nrbtf\\"'
        self.text = json.dumps({**(ready if isinstance(ready, dict) else {}), "x-guidance": options})

    @property
    def notices(self) -> tuple[str, ...]:
        named = [f"{what}{_at(where)}" for what, where in self._left_out.items()]
        if len(named) > 5:
            named[5:] = [f"and {len(named) - 5} more"]
        return (f"These parts of the JSON schema are not enforced: {', '.join(named)}.",) if named else ()

    def _ready(self, schema: Any, place: str) -> Any:
        if not isinstance(schema, dict):
            return schema  # true, false, or a mistake that llguidance names
        ready: dict[str, Any] = {}
        for key, value in schema.items():
            inside = f"{place}/{key}"
            if key in _SCHEMA_MAPS and isinstance(value, dict):
                ready[key] = {name: self._ready(part, f"{inside}/{name}") for name, part in value.items()}
            elif key in _SCHEMA_LISTS and isinstance(value, list):
                ready[key] = [self._ready(part, f"{inside}/{index}") for index, part in enumerate(value)]
            elif key in _ONE_SCHEMA | _SCHEMA_LISTS | _SCHEMA_MAPS:
                ready[key] = self._ready(value, inside)
            elif place == "#" and key in self._targets:
                ready[key], self._has_open_objects = value, True  # such as OpenAPI's "components"
            elif self._keeps(key, value, place):
                ready[key] = _within_reach(key, value)
        if self._may_close and _lists_its_keys(ready):
            ready["additionalProperties"] = False  # or a small model goes on making keys up
        if (
            ready.keys() & {"properties", "patternProperties"}
            and ready.get("additionalProperties") is not False
        ):
            self._has_open_objects = True
        return ready

    def _keeps(self, key: str, value: Any, place: str) -> bool:
        if key in _UNENFORCEABLE:
            if value not in _UNENFORCEABLE[key]:
                self._cannot_enforce(key, place)
            return False
        if key == "pattern" and not self._strict and _LOOKS_AROUND.search(str(value)):
            self._cannot_enforce(key, place)
            return False
        if key == "$ref" and not str(value).startswith("#"):
            raise PlimsollError(
                f"The JSON schema's $ref{_at(place)} points outside it, and nothing is ever fetched. "
                "Copy that schema into $defs."
            )
        if key == "format" and value not in _FORMATS:
            # The standard makes a format a hint, and generators write all sorts: int32, path, binary.
            self._left_out.setdefault(f"the format {value}", place)
            return False
        if key not in _VALUES | _ANNOTATIONS and not key.startswith("x-"):
            self._left_out.setdefault(f"the keyword {key}", place)
        return key in _VALUES

    def _cannot_enforce(self, key: str, place: str) -> None:
        if self._strict:
            raise PlimsollError(
                f"The JSON schema's keyword {key}{_at(place)} cannot be enforced while a reply is written. "
                "Take it out, and check for it afterwards."
            )
        self._left_out.setdefault(f"the keyword {key}", place)


def _at(place: str) -> str:
    return "" if place == "#" else f" (at {place})"


def _levels(value: Any) -> Iterator[list[Any]]:
    level = [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        yield level
        level = [part for each in level for part in (each.values() if isinstance(each, dict) else each)]


def _combines(part: dict[str, Any]) -> bool:
    """Whether several schemas speak of one value here, so that none of them knows all its keys."""
    keys = part.keys()
    return bool(keys & {"allOf", "oneOf"} or (keys & {"anyOf", "$ref"} and len(keys & _SHAPING) > 1))


def _lists_its_keys(schema: dict[str, Any]) -> bool:
    listed, required = schema.get("properties"), schema.get("required", [])
    if not (isinstance(listed, dict) and listed and isinstance(required, list)):
        return False
    return not schema.keys() & _ABOUT_KEYS and all(str(name) in listed for name in required)


def _within_reach(key: str, value: Any) -> Any:
    if isinstance(value, int | float) and key in ("maximum", "exclusiveMaximum"):
        return min(value, _LARGEST)
    if isinstance(value, int | float) and key in ("minimum", "exclusiveMinimum"):
        return max(value, -_LARGEST)
    return value


def _require_shallow(schema: Any) -> None:
    if any(depth >= _DEEPEST for depth, _ in enumerate(_levels(schema))):
        raise _too_deep()


def _too_deep() -> PlimsollError:
    return PlimsollError(f"The JSON schema is nested more than {_DEEPEST} deep. Move parts of it into $defs.")
