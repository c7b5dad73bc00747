"""Formats with a tag for each argument: Qwen-Coder's and GLM's. Only the schema tells 7 from "7"."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plimsoll.prompts.calls.call_format import (
    CallFormat,
    arguments_rule,
    literal,
    read_json_arguments,
    read_name,
)
from plimsoll.prompts.calls.members import members_rule, text_rule
from plimsoll.prompts.calls.tools import Tool, Tools
from plimsoll.prompts.calls.values import escaped, to_json, typed, types_of
from plimsoll.prompts.collector import Collector
from plimsoll.prompts.scanner import Reading, Scanner


@dataclass(frozen=True, kw_only=True)
class TaggedCalls(CallFormat):
    before_name: str = ""
    after_name: str = ""
    before_key: str
    after_key: str
    before_value: str = ""
    after_value: str
    after_arguments: str = ""
    line_break: str = ""  # around a value, and after each tag

    @property
    def triggers(self) -> tuple[str, ...]:
        # Qwen-Coder often leaves out the outer tag.
        return (self.opens.strip(), self.before_name)

    @property
    def markers(self) -> tuple[str, ...]:
        tags = (self.before_key, self.after_key, self.before_value, self.after_value, self.after_arguments)
        return (*super().markers, *tags)

    @property
    def _ending(self) -> str:
        return self.after_arguments or self.closes

    def read(self, scanner: Scanner, found: Collector, tools: Tools) -> Reading[bool]:
        yield from scanner.take(self.opens.strip())
        yield from scanner.take_space()
        yield from scanner.take(self.before_name)
        if (name := (yield from read_name(scanner))) not in tools:
            return False
        yield from scanner.take(self.after_name)
        found.start_call(name)
        yield from scanner.take_space()
        is_json = (yield from scanner.peek()) == "{"
        if is_json:
            is_whole = yield from read_json_arguments(scanner, found)
        else:
            is_whole = yield from self._read_arguments(scanner, found, tools[name])
        if not is_whole or not (yield from scanner.take_after_space(self._ending)):
            return False
        # Only now, or a call that was cut off between two arguments would pass for a whole one.
        found.add_arguments("" if is_json else "}")
        if self.after_arguments:
            yield from scanner.take_after_space(self.closes)
        return True

    def _read_arguments(self, scanner: Scanner, found: Collector, tool: Tool) -> Reading[bool]:
        found.add_arguments("{")
        comma = ""
        while (yield from scanner.take_after_space(self.before_key)):
            key: list[str] = []
            if (yield from scanner.pass_until((self.after_key, "\n"), key.append)) != self.after_key:
                return False
            if self.before_value:
                yield from scanner.take_after_space(self.before_value)
            yield from scanner.take(self.line_break)
            name = "".join(key).strip()
            found.add_arguments(f"{comma}{to_json(name)}: ")
            types = types_of(tool.parameters["properties"].get(name), tool.parameters)
            if not (yield from self._read_value(scanner, found, types)):
                return False
            comma = ", "
        return True

    def _read_value(self, scanner: Scanner, found: Collector, types: set[str]) -> Reading[bool]:
        if types == {"string"}:
            found.add_arguments('"')
            is_whole = yield from self._pass_value(scanner, lambda text: found.add_arguments(escaped(text)))
            found.add_arguments('"' if is_whole else "")
            return is_whole
        parts: list[str] = []
        is_whole = yield from self._pass_value(scanner, parts.append)
        found.add_arguments(typed("".join(parts), types) if is_whole else "".join(parts))
        return is_whole

    def _pass_value(self, scanner: Scanner, write: Callable[[str], object]) -> Reading[bool]:
        """A closing tag that is followed by no tag of the call belongs to the value."""
        closers = (self.line_break + self.after_value, self.after_value)
        while closer := (yield from scanner.pass_until(closers, write)):
            end = scanner.position
            follows = yield from scanner.take_after_space(self.before_key, self._ending)
            scanner.position = end
            if follows:
                return True
            write(closer)
        return False

    def call_rule(self, tool: Tool) -> str:
        def around(name: str, is_string: bool) -> tuple[str, str]:
            before = self.before_key + name + self.after_key + self.before_value
            return self.line_break + before + self.line_break, self.line_break + self.after_value

        arguments = members_rule(tool, list(tool.parameters["properties"]), around)
        if arguments is None:
            arguments = f"{literal(self.line_break)} {arguments_rule(tool)}"
        head = self.opens + self.before_name + tool.name + self.after_name
        tail = self.line_break + self.after_arguments + self.closes
        return f"{literal(head)} {arguments} {literal(tail)}"

    @property
    def shared_rules(self) -> Sequence[str]:
        return (text_rule(self.after_value),)
