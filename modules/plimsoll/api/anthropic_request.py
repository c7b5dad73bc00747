"""The request of /v1/messages and /v1/messages/count_tokens."""

import json
from typing import Any, Literal

from pydantic import Field

from plimsoll.api.conversation import Content, Conversation, Part, function, function_call, message, text_of
from plimsoll.api.fields import Body, Conversing
from plimsoll.api.openai_shapes import Format


class ContentBlock(Part):
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: Content = ""
    is_error: bool = False


class Turn(Body):
    role: Literal["user", "assistant", "system"]
    content: str | list[ContentBlock]


class AnthropicTool(Body):
    type: str = "custom"
    name: str = ""
    description: str = ""
    input_schema: dict[str, Any] | None = None
    strict: bool = False


class ToolChoice(Body):
    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class Thinking(Body):
    type: str = Field(description='"disabled" switches reasoning off.')


class OutputConfig(Body):
    format: Format | None = None
    effort: str | None = None


class MessagesRequest(Conversing):
    messages: list[Turn] = Field(min_length=1)
    system: Content = ""
    stop_sequences: list[str] = []
    tools: list[AnthropicTool] = []
    tool_choice: ToolChoice = ToolChoice()
    thinking: Thinking | None = None
    output_config: OutputConfig = OutputConfig()
    output_format: Format | None = None

    def sampling_changes(self) -> dict[str, Any]:
        stop = {"stop": self.stop_sequences} if self.stop_sequences else {}
        return super().sampling_changes() | stop | {"logprobs": None}

    def conversation(self) -> Conversation:
        choice, wanted = self.tool_choice, self.output_config.format or self.output_format
        system = message("system", self.system)
        talk = Conversation(
            [system] if system["content"] else [],
            tool_choice={"name": choice.name}
            if choice.type == "tool"
            else choice.type.replace("any", "required"),
            parallel_calls=not choice.disable_parallel_tool_use,
            grammar=wanted.grammar() if wanted else None,
            thinking=self.thinking.type != "disabled" if self.thinking else None,
            effort=self.output_config.effort,
        )
        for turn in self.messages:
            blocks = [ContentBlock(text=turn.content)] if isinstance(turn.content, str) else turn.content
            if turn.role == "assistant":
                _add_assistant_turn(talk, blocks)
            else:
                _add_other_turn(talk, turn.role, blocks)
        last = talk.messages[-1] if talk.messages else {}
        talk.continue_last = last.get("role") == "assistant" and "tool_calls" not in last
        for tool in self.tools:
            if tool.type == "custom":
                talk.tools.append(function(tool.name, tool.description, tool.input_schema, tool.strict))
            else:
                talk.leave_out_tool(tool.type)
        return talk


def _add_assistant_turn(talk: Conversation, blocks: list[ContentBlock]) -> None:
    for block in blocks:
        if block.type == "tool_use":
            talk.add_assistant_part(call=function_call(block.id, block.name, json.dumps(block.input)))
        elif block.type in ("thinking", "redacted_thinking"):
            talk.add_assistant_part(thought=block.thinking)
        else:
            talk.add_assistant_part(text=text_of([block]))


def _add_other_turn(talk: Conversation, role: str, blocks: list[ContentBlock]) -> None:
    for block in blocks:
        if block.type == "tool_result":
            talk.add_result(block.tool_use_id, block.content, block.is_error)
    if said := [block for block in blocks if block.type != "tool_result"]:
        talk.add_message(role, said)
