"""Gemma's format, which is JSON with bare keys and with a marker for a quote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plimsoll.prompts.calls.call_format import CallFormat, arguments_rule, literal, read_name
from plimsoll.prompts.calls.members import members_rule, text_rule
from plimsoll.prompts.calls.tools import Tool, Tools
from plimsoll.prompts.calls.values import escaped, pass_json, to_json, typed, valid_json
from plimsoll.prompts.collector import Collector
from plimsoll.prompts.scanner import Reading, Scanner

_PUNCTUATION = {"{": "{", "}": "}", "[": "[", "]": "]", ",": ", ", ":": ": "}


@dataclass(frozen=True, kw_only=True)
class GemmaCalls(CallFormat):
    """<|tool_call>call:f{city:<|"|>Oslo<|"|>,days:2}<tool_call|>"""

    quote: str

    @property
    def markers(self) -> tuple[str, ...]:
        return (*super().markers, self.quote)

    def read(self, scanner: Scanner, found: Collector, tools: Tools) -> Reading[bool]:
        yield from scanner.take(self.opens)
        yield from scanner.take_after_space("call:")
        if (name := (yield from read_name(scanner))) not in tools or (yield from scanner.peek()) != "{":
            return False
        found.start_call(name)
        if found.streams_calls:
            is_whole = yield from self._pass_object(scanner, found.add_arguments)
        else:
            parts: list[str] = []
            is_closed = yield from self._pass_object(scanner, parts.append)
            arguments = valid_json("".join(parts)) if is_closed else None
            found.add_arguments(arguments or "")
            is_whole = arguments is not None
        if is_whole:
            yield from scanner.take_after_space(self.closes)
        return is_whole

    def _pass_object(self, scanner: Scanner, write: Callable[[str], object]) -> Reading[bool]:
        """Writes it as JSON."""
        depth = 0
        while True:
            yield from scanner.take_space()
            if mark := (yield from scanner.take(*_PUNCTUATION)):
                write(_PUNCTUATION[mark])
                depth += (mark in "{[") - (mark in "}]")
                if not depth:
                    return True
            elif not (yield from self._pass_word(scanner, write)):
                return False

    def _pass_word(self, scanner: Scanner, write: Callable[[str], object]) -> Reading[bool]:
        if (yield from scanner.take(self.quote)):
            write('"')
            is_closed = yield from scanner.pass_until((self.quote,), lambda text: write(escaped(text)))
            write('"' if is_closed else "")
            return is_closed is not None
        if (yield from scanner.peek()) == '"':
            return (yield from pass_json(scanner, write))
        word = yield from scanner.take_while(lambda character: character not in '{}[],:<"\n')
        following = yield from scanner.peek()
        if not word or not following:
            return False
        write(to_json(word.strip()) if following == ":" else typed(word.strip(), set()))
        return True

    def call_rule(self, tool: Tool) -> str:
        def around(name: str, is_string: bool) -> tuple[str, str]:
            quote = self.quote if is_string else ""
            return f"{name}:{quote}", quote

        names = sorted(tool.parameters["properties"], key=str.lower)  # as the template shows them
        members = members_rule(tool, names, around, between=",")
        head = f"{self.opens}call:{tool.name}"
        if members is None:
            return f"{literal(head)} {arguments_rule(tool)} {literal(self.closes)}"
        return f"{literal(head + '{')} {members} {literal('}' + self.closes)}"

    @property
    def shared_rules(self) -> Sequence[str]:
        return (text_rule(self.quote),)
