"""gpt-oss's format: a row of messages, whose headers tell reasoning, calls and the answer apart."""

import re
from dataclasses import dataclass

from plimsoll.prompts.calls.call_format import CallFormat, arguments_rule, literal, read_json_arguments
from plimsoll.prompts.calls.tools import NAME, Tool, Tools
from plimsoll.prompts.collector import Collector
from plimsoll.prompts.scanner import Reading, Scanner

START, CHANNEL, MESSAGE = "<|start|>", "<|channel|>", "<|message|>"
ENDINGS = ("<|end|>", "<|call|>", "<|return|>")
HEADER_STARTS = (START, CHANNEL, "to=functions.")
MARKERS = (START, CHANNEL, MESSAGE, "<|constrain|>", *ENDINGS)

_CHANNELS = ("analysis", "commentary", "final")
_RECIPIENT = re.compile(rf"to=({NAME.pattern})")


def recipient(header: str) -> str:
    found = _RECIPIENT.search(header)
    return found[1].removeprefix("functions.") if found else ""


def words_in(header: str) -> str:
    """Of a header with no body: nothing if it was only cut off, else what the model wrote into it."""
    *_, last = re.split("|".join(map(re.escape, MARKERS)), header)
    if "assistant".startswith(last) or any(channel.startswith(last) for channel in _CHANNELS):
        return ""
    return last.removeprefix("final").lstrip()


def is_reasoning(header: str) -> bool:
    return header.partition(CHANNEL)[2].lstrip().startswith("analysis")


@dataclass(frozen=True, kw_only=True)
class ChannelCalls(CallFormat):
    """<|channel|>commentary to=functions.f <|constrain|>json<|message|>{...}"""

    def read(self, scanner: Scanner, found: Collector, tools: Tools) -> Reading[bool]:
        header: list[str] = []
        has_body = (yield from scanner.pass_until((MESSAGE, *ENDINGS), header.append)) == MESSAGE
        if not has_body or (name := recipient("".join(header))) not in tools:
            return False
        found.start_call(name)
        return (yield from read_json_arguments(scanner, found))

    def call_rule(self, tool: Tool) -> str:
        header = f"{CHANNEL}commentary to=functions.{tool.name} <|constrain|>json{MESSAGE}"
        return f"{literal(header)} {arguments_rule(tool)}"
