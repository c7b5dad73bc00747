"""Readies a JSON schema for llguidance, and accounts for each keyword that it would not enforce."""

import json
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
_LAYOUT = {"whitespace_pattern": r" |\n[ \t]{0,40}", "json_allow_general_unicode_escapes": True}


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
        self._targets = {part.split("/")[1] for part in _references(schema) if part.startswith("#/")}
        ready = self._ready(schema, "#")
        if ready is False or not isinstance(ready, dict | bool):
            raise PlimsollError('The JSON schema must be an object, such as {"type": "object"}.')
        options = _LAYOUT if strict else _LAYOUT | {"lenient": True}
        self.text = json.dumps({**(ready if isinstance(ready, dict) else {}), "x-guidance": options})

    @property
    def notices(self) -> tuple[str, ...]:
        named = [f"{what} (at {where})" for what, where in self._left_out.items()]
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
                ready[key] = value  # such as OpenAPI's "components"
            elif self._keeps(schema, key, place):
                ready[key] = value
        return ready

    def _keeps(self, schema: dict[str, Any], key: str, place: str) -> bool:
        value = schema[key]
        if key in _UNENFORCEABLE:
            if value not in _UNENFORCEABLE[key]:
                self._cannot_enforce(key, place)
            return False
        if key == "$ref" and not str(value).startswith("#"):
            raise PlimsollError(
                f"The JSON schema's $ref at {place} points outside it, and nothing is ever fetched. "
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
                f"The JSON schema's keyword {key} (at {place}) cannot be enforced while a reply is written. "
                "Take it out, and check for it afterwards."
            )
        self._left_out.setdefault(f"the keyword {key}", place)


def _levels(value: Any) -> Iterator[list[Any]]:
    level = [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        yield level
        level = [part for each in level for part in (each.values() if isinstance(each, dict) else each)]


def _references(schema: Any) -> Iterator[str]:
    for level in _levels(schema):
        yield from (str(each["$ref"]) for each in level if isinstance(each, dict) and "$ref" in each)


def _require_shallow(schema: Any) -> None:
    if any(depth >= _DEEPEST for depth, _ in enumerate(_levels(schema))):
        raise _too_deep()


def _too_deep() -> PlimsollError:
    return PlimsollError(f"The JSON schema is nested more than {_DEEPEST} deep. Move parts of it into $defs.")
