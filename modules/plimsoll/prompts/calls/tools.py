"""The functions that a request offers, checked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.prompts.calls.values import DEEPEST_VALUE, is_plain_json

ToolChoice = str | Mapping[str, Any]  # "auto", "none", "required" or {"name": ...}
NAME = re.compile(r"[\w.:/-]+")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    strict: bool = False

    @property
    def for_template(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


Tools = Mapping[str, Tool]  # by name


@dataclass(frozen=True)
class Offer:
    shown: Tools  # all of them whichever is chosen, so that the prompt's start stays cached
    callable: Tools
    forced: bool
    one_call: bool


def make_offer(tools: Sequence[Mapping[str, Any]], choice: ToolChoice, parallel_calls: bool) -> Offer:
    offered: dict[str, Tool] = {}
    for tool in map(_checked, tools):
        if offered.setdefault(tool.name, tool) != tool:
            raise PlimsollError(f"Two tools are named {tool.name}. Give each a name of its own.")
    if choice in ("auto", "none"):
        offered = offered if choice == "auto" else {}
        return Offer(offered, offered, forced=False, one_call=not parallel_calls)
    if choice != "required" and not isinstance(choice, Mapping):
        raise PlimsollError(f'tool_choice is {choice!r}. Use "auto", "none", "required" or name a function.')
    if not offered:
        raise PlimsollError("tool_choice demands a call, but there are no tools. Send some, or leave it out.")
    if isinstance(choice, str):
        return Offer(offered, offered, forced=True, one_call=not parallel_calls)
    name = choice.get("name")
    if not isinstance(name, str) or name not in offered:
        raise PlimsollError(
            f"tool_choice names {name!r}, which is not a tool. Choose from {', '.join(offered)}."
        )
    return Offer(offered, {name: offered[name]}, forced=True, one_call=True)


def _checked(tool: Mapping[str, Any]) -> Tool:
    function = tool.get("function")
    if not isinstance(function, Mapping):
        raise PlimsollError('A tool must be a function: {"type": "function", "function": {"name": ...}}.')
    name = function.get("name")
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise PlimsollError(f"A tool cannot be named {name!r}. Use letters, digits and _ - . : / only.")
    parameters = function.get("parameters") or {"type": "object"}
    if (
        not isinstance(parameters, Mapping)
        or parameters.get("type", "object") != "object"
        or not isinstance(parameters.get("properties", {}), Mapping)
    ):
        raise PlimsollError(f'The parameters of {name} must be a JSON Schema with "type": "object".')
    if not is_plain_json(parameters):
        raise PlimsollError(
            f"The parameters of {name} hold a number that is not finite, or are nested more than "
            f"{DEEPEST_VALUE} deep. Take it out, or move parts into $defs."
        )
    # Templates read both keys without asking whether they are there.
    parameters = {**parameters, "type": "object", "properties": parameters.get("properties", {})}
    return Tool(name, str(function.get("description") or ""), parameters, bool(function.get("strict")))
