"""What every format of function calls can do: be read from a reply, and be enforced by a grammar."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plimsoll.grammars import lark
from plimsoll.prompts.calls.tools import NAME, Tool, Tools
from plimsoll.prompts.calls.values import pass_json, read_json
from plimsoll.prompts.collector import Collector
from plimsoll.prompts.scanner import Reading, Scanner


@dataclass(frozen=True, kw_only=True)
class CallFormat(ABC):
    opens: str  # a call or a list of calls, with the white space that the family writes
    closes: str = ""
    separator: str | None = ""  # between two calls; None if the family makes one at a time
    stop: tuple[str, ...] = ()  # with which the model hands over to the function
    nine_character_ids: bool = False
    # Its templates refuse or misplace an assistant's words beside a call, and take them as reasoning.
    words_as_reasoning: bool = False

    @property
    def triggers(self) -> tuple[str, ...]:
        """The texts in an answer at which a call may begin."""
        return (self.opens.strip(),)

    @property
    def markers(self) -> tuple[str, ...]:
        return (*self.triggers, self.closes, *self.stop)

    @abstractmethod
    def read(self, scanner: Scanner, found: Collector, tools: Tools) -> Reading[bool]:
        """From the start of a trigger. False if what follows is no call."""

    @abstractmethod
    def call_rule(self, tool: Tool) -> str:
        """One call, in llguidance's Lark."""

    def reply_rule(self, most: int) -> str:
        """A reply that consists of `call`s."""
        if most == 1 or self.separator is None:
            return "call"
        return f"call ({literal(self.separator)} call){{0,{most - 1}}}"

    @property
    def shared_rules(self) -> Sequence[str]:
        return ()


def read_name(scanner: Scanner) -> Reading[str]:
    """Nothing if the reply ends in it."""
    name = yield from scanner.take_while(NAME.match)
    return name if (yield from scanner.peek()) else ""


def read_json_arguments(scanner: Scanner, found: Collector) -> Reading[bool]:
    """The object of a call that has been started."""
    yield from scanner.take_space()
    if (yield from scanner.peek()) != "{":
        return False
    if found.streams_calls:
        return (yield from pass_json(scanner, found.add_arguments))
    arguments = yield from read_json(scanner)
    found.add_arguments(arguments or "")
    return arguments is not None


def literal(text: str) -> str:
    """Lark has no empty string."""
    return lark.literal(text) if text else ""


def arguments_schema(tool: Tool) -> dict[str, Any]:
    """A function is not to be given arguments that it does not name."""
    return {**tool.parameters, **({"additionalProperties": False} if names_all_arguments(tool) else {})}


def arguments_rule(tool: Tool) -> str:
    return lark.json_rule(arguments_schema(tool), tool.strict).text


def names_all_arguments(tool: Tool) -> bool:
    schema = tool.parameters
    plain = {"type", "properties", "required", "additionalProperties"}
    remarks = {"title", "description", "$schema", "$defs", "definitions"}
    required = schema.get("required", [])
    return (
        schema.keys() <= plain | remarks
        and schema.get("additionalProperties", False) is False
        and isinstance(required, list)
        and all(isinstance(name, str) and name in schema["properties"] for name in required)
    )
