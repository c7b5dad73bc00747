"""A conversation as every protocol's request is turned into it: OpenAI's chat form, with text alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body
from plimsoll.api.wire import Json
from plimsoll.core.reply_form import Grammar

# It changes with every request, so it would leave nothing of the prompt to reuse.
_BILLING_LINE = re.compile(r"\A\s*x-anthropic-billing-header:[^\n]*\n*", re.IGNORECASE)
_TEXT_PARTS = ("text", "input_text", "output_text", "reasoning_text", "summary_text", "refusal")


class Part(Body):
    type: str = "text"
    text: str = ""
    refusal: str = ""


Content = str | list[Part]


@dataclass
class Conversation:
    messages: list[Json]
    tools: list[Json] = field(default_factory=list)
    tool_choice: str | dict[str, str] = "auto"
    parallel_calls: bool = True
    grammar: Grammar | None = None
    thinking: bool | None = None
    effort: str | None = None
    continue_last: bool = False
    notices: list[str] = field(default_factory=list)

    def add_assistant_part(self, *, text: str = "", thought: str = "", call: Json | None = None) -> None:
        """Parts in a row make one turn, as the model wrote them."""
        if not self.messages or self.messages[-1]["role"] != "assistant":
            self.messages.append({"role": "assistant", "content": ""})
        turn = self.messages[-1]
        turn["content"] += text
        if thought:
            turn["reasoning_content"] = turn.get("reasoning_content", "") + thought
        if call:
            turn.setdefault("tool_calls", []).append(call)

    def add_result(
        self, call_id: str, content: str | Sequence[Part], is_error: bool = False, name: str = ""
    ) -> None:
        """An agent cannot take a screenshot back out of its history, so refusing one would end its work."""
        parts = [Part(text=content)] if isinstance(content, str) else list(content)
        for place, part in enumerate(parts):
            if part.type not in _TEXT_PARTS:
                parts[place] = Part(
                    text=f"[Content of type {part.type} was left out. You can read only text.]"
                )
                self.notices.append(f"Content of type {part.type} in a function's result was left out.")
        text = ("Error: " if is_error else "") + text_of(parts)
        self.messages.append({"role": "tool", "content": text, "tool_call_id": call_id, "name": name})

    def leave_out_tool(self, kind: str) -> None:
        self.notices.append(
            f"The tool of type {kind} was left out. Plimsoll offers the model functions only."
        )


def text_of(content: str | Sequence[Part], role: str = "") -> str:
    texts = [content] if isinstance(content, str) else [_part_text(part) for part in content]
    if role in ("system", "developer"):
        texts = [_BILLING_LINE.sub("", text) for text in texts]
    return "\n".join(text for text in texts if text)


def message(role: str, content: str | Sequence[Part]) -> Json:
    return {"role": "system" if role == "developer" else role, "content": text_of(content, role)}


def function(name: str, description: str, parameters: Json | None, strict: bool) -> Json:
    described = {"name": name, "description": description, "strict": strict}
    return {
        "type": "function",
        "function": described | {"parameters": parameters or {"type": "object", "properties": {}}},
    }


def function_call(call_id: str, name: str, arguments: Any) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _part_text(part: Part) -> str:
    if part.type in _TEXT_PARTS:
        return part.text or part.refusal
    raise ApiError(
        f"Content of type {part.type} cannot be read. Plimsoll takes text, and fetches no address or file.",
        code="unsupported_content",
    )
