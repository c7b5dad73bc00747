"""Grammar for the formats that write a string without JSON's quotes, and so need a rule for each argument."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from plimsoll.grammars.lark import json_rule
from plimsoll.prompts.calls.call_format import literal, names_all_arguments
from plimsoll.prompts.calls.tools import Tool
from plimsoll.prompts.calls.values import types_of

_REMARKS = frozenset({"title", "description", "default", "examples"})


def text_rule(closes: str) -> str:
    """Any text, up to and with its closing marker."""
    return f"text[lazy]: /(?s:.*)/ {literal(closes)}"


def members_rule(
    tool: Tool,
    names: Sequence[str],
    around: Callable[[str, bool], tuple[str, str]],
    between: str = "",
) -> str | None:
    """None if only JSON can hold the arguments to their schema.

    `around` gives the text before and after an argument, by its name and whether it is a string.
    """
    if not names_all_arguments(tool) or not all(re.fullmatch(r"[\w.-]+", name) for name in names):
        return None
    members = [_member_rule(tool, name, around) for name in names]
    if None in members:
        return None
    required = [name in tool.parameters.get("required", ()) for name in names]
    later = [
        f"({literal(between)} {member}){'' if needed else '?'}"
        for member, needed in zip(members, required, strict=True)
    ]
    if not between or not names:
        return " ".join(later)

    def at_least_one(start: int, end: int) -> str:
        """The first has nothing before it. Naming each in turn as the first would grow with their square."""
        if end - start == 1:
            return f"{members[start]}"
        middle = (start + end) // 2
        early = " ".join([at_least_one(start, middle), *later[middle:end]])
        return early if any(required[start:middle]) else f"({early} | {at_least_one(middle, end)})"

    return f"({at_least_one(0, len(names))}){'' if any(required) else '?'}"


def _member_rule(tool: Tool, name: str, around: Callable[[str, bool], tuple[str, str]]) -> str | None:
    schema: Any = tool.parameters["properties"][name]
    types = types_of(schema, tool.parameters)
    if not types or not isinstance(schema, Mapping) or "'$ref'" in repr(schema):
        return None
    before, after = around(name, "string" in types)
    if "string" not in types:
        return f"{literal(before)} {json_rule(schema, tool.strict).text} {literal(after)}"
    limits = schema.keys() - _REMARKS - {"type"}
    if types != {"string"} or limits - {"enum"}:
        return None
    if not limits:
        return f"{literal(before)} text"
    choices = schema["enum"]
    if not isinstance(choices, list) or not choices or not all(isinstance(one, str) for one in choices):
        return None
    return f"({' | '.join(literal(before + choice + after) for choice in choices)})"
