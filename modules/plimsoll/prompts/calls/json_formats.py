"""Formats whose arguments are JSON: Hermes and Qwen, Llama 3, and Mistral's."""

import json
from dataclasses import dataclass
from typing import Any

from plimsoll.grammars.lark import json_rule
from plimsoll.prompts.calls.call_format import (
    CallFormat,
    arguments_rule,
    arguments_schema,
    literal,
    read_json_arguments,
    read_name,
)
from plimsoll.prompts.calls.tools import Tool, Tools
from plimsoll.prompts.calls.values import read_json, to_json, valid_json
from plimsoll.prompts.collector import Collector
from plimsoll.prompts.scanner import Reading, Scanner

_ARGUMENT_KEYS = ("arguments", "parameters")


@dataclass(frozen=True, kw_only=True)
class ObjectCalls(CallFormat):
    """<tool_call>{"name": "f", "arguments": {...}}</tool_call>, or a list of such objects."""

    key: str = "arguments"
    listed: bool = False
    optional_opener: str = ""

    @property
    def triggers(self) -> tuple[str, ...]:
        return (self.opens.strip() or self.optional_opener,)

    def read(self, scanner: Scanner, found: Collector, tools: Tools) -> Reading[bool]:
        yield from scanner.take(*self.triggers)
        if not (yield from _read_objects(scanner, found, tools, is_marked=True)):
            return False
        yield from scanner.take_after_space(self.closes)
        return True

    def call_rule(self, tool: Tool) -> str:
        if not self.opens:
            # It may begin like an answer in JSON, and llguidance follows both only if both are schemas.
            members = {"name": {"const": tool.name}, self.key: _moved(arguments_schema(tool), self.key)}
            call = {"properties": members, "required": list(members), "additionalProperties": False}
            return json_rule({"type": "object", **call}, tool.strict).text
        head, tail = f'{{"name": {to_json(tool.name)}, "{self.key}": ', "}"
        if not self.listed:
            head, tail = self.opens + head, tail + self.closes
        return f"{literal(head)} {arguments_rule(tool)} {literal(tail)}"

    def reply_rule(self, most: int) -> str:
        calls = super().reply_rule(most)
        return f"{literal(self.opens + '[')} {calls} {literal(']' + self.closes)}" if self.listed else calls


@dataclass(frozen=True, kw_only=True)
class NamedCalls(CallFormat):
    """[TOOL_CALLS]f[ARGS]{...}"""

    before_arguments: str
    before_id: str = ""

    @property
    def markers(self) -> tuple[str, ...]:
        return (*super().markers, self.before_arguments, self.before_id)

    def read(self, scanner: Scanner, found: Collector, tools: Tools) -> Reading[bool]:
        yield from scanner.take(self.opens)
        yield from scanner.take_space()
        if (name := (yield from read_name(scanner))) not in tools:
            return False
        if (yield from scanner.take(self.before_id)):
            yield from scanner.take_while(str.isalnum)
        if not (yield from scanner.take(self.before_arguments)):
            return False
        found.start_call(name)
        if not (yield from read_json_arguments(scanner, found)):
            return False
        yield from scanner.take_after_space(self.closes)
        return True

    def call_rule(self, tool: Tool) -> str:
        head = literal(self.opens + tool.name + self.before_arguments)
        if self.before_id:
            named = literal(self.opens + tool.name + self.before_id)
            head = f"{named} /[a-zA-Z0-9]{{9}}/ {literal(self.before_arguments)}"
        return f"{head} {arguments_rule(tool)} {literal(self.closes)}"


def _moved(schema: Any, key: str) -> Any:
    """With its references as they must be once it is a property of another schema."""
    if isinstance(schema, list):
        return [_moved(part, key) for part in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {name: _moved(part, key) for name, part in schema.items()}
    if isinstance(reference := schema.get("$ref"), str) and reference.partition("/")[0] == "#":
        moved["$ref"] = f"#/properties/{key}{reference[1:]}"
    return moved


def read_bare_calls(scanner: Scanner, found: Collector, tools: Tools) -> Reading[bool]:
    """Calls with no marker, as Llama 3 writes them. Small models of any family do, also in a code block."""
    fence = yield from scanner.take_after_space("```json", "```")
    if not (yield from _read_objects(scanner, found, tools, is_marked=False)):
        return False
    if fence:
        yield from scanner.take_after_space("```")
    return True


def _read_objects(scanner: Scanner, found: Collector, tools: Tools, is_marked: bool) -> Reading[bool]:
    is_list = yield from scanner.take_after_space("[")
    if not (yield from scanner.take_after_space("{")):
        return False
    while (yield from _read_members(scanner, found, tools, is_marked)):
        end = scanner.position
        yield from scanner.take_after_space(",", ";")
        if not (yield from scanner.take_after_space("{")):
            scanner.position = end
            return not is_list or bool((yield from scanner.take_after_space("]")))
    return False


def _read_members(scanner: Scanner, found: Collector, tools: Tools, is_marked: bool) -> Reading[bool]:
    """From inside an object's opening brace. Any key that no call has shows that this is other JSON."""
    members: dict[str, str] = {}
    has_streamed = False
    while True:
        key = yield from scanner.take_after_space(*map(to_json, ("name", *_ARGUMENT_KEYS, "id", "type")))
        if not key or not (yield from scanner.take_after_space(":")):
            return False
        key = "arguments" if key.strip('"') in _ARGUMENT_KEYS else key.strip('"')
        yield from scanner.take_space()
        if key == "arguments" and found.streams_calls and "name" in members:
            found.start_call(json.loads(members["name"]))
            has_streamed = yield from read_json_arguments(scanner, found)
            if not has_streamed:
                return False
        else:
            value = yield from read_json(scanner)
            if value is None or key in members:
                return False
            if key == "name" and not (value.startswith('"') and json.loads(value) in tools):
                return False
            members[key] = value
        ending = yield from scanner.take_after_space(",", "}")
        if ending != ",":
            return ending == "}" and (has_streamed or _add_call(members, found, is_marked))


def _add_call(members: dict[str, str], found: Collector, is_marked: bool) -> bool:
    arguments = members.get("arguments", "{}" if is_marked else "")
    if arguments.startswith('"'):  # as OpenAI's API writes them
        arguments = valid_json(json.loads(arguments).strip()) or ""
    if "name" not in members or not arguments.startswith("{"):
        return False
    found.start_call(json.loads(members["name"]))
    found.add_arguments(arguments)
    return True
