"""The request of /v1/chat/completions."""

import json
from typing import Any, Literal

from pydantic import Field

from plimsoll.api.conversation import Content, Conversation, function, function_call
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body, Conversing, ReplyLimit
from plimsoll.api.openai_shapes import Completing
from plimsoll.api.role_play import RolePlaying
from plimsoll.api.wire import Json


class CalledFunction(Body):
    name: str
    arguments: str | dict[str, Any] = "{}"


class ToolCall(Body):
    id: str = ""
    function: CalledFunction


class Message(Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Content = ""
    name: str = ""
    reasoning_content: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = []
    tool_call_id: str = ""

    def add_to(self, talk: Conversation) -> None:
        calls = [
            function_call(call.id, call.function.name, _as_text(call.function.arguments))
            for call in self.tool_calls
        ]
        optional = {
            "name": self.name,
            "reasoning_content": self.reasoning_content or self.reasoning,
            "tool_calls": calls,
        }
        talk.add_message(self.role, self.content, **{key: value for key, value in optional.items() if value})


class Function(Body):
    name: str = Field(min_length=1)
    description: str = ""
    parameters: dict[str, Any] | None = None
    strict: bool = False


class Tool(Body):
    type: Literal["function"] = "function"
    function: Function


class ChatRequest(Completing, Conversing, RolePlaying):
    messages: list[Message] = Field(min_length=1)
    max_completion_tokens: ReplyLimit = None
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=100)
    tools: list[Tool] = []
    tool_choice: Literal["auto", "none", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: str | None = Field(None, description='"none" switches reasoning off.')
    continue_: bool = Field(False, description="Go on with the last message, which is the assistant's.")
    continue_final_message: bool = Field(False, description="The same as continue_.")

    def reply_limit(self) -> int | None:
        return self.max_tokens if self.max_completion_tokens is None else self.max_completion_tokens

    def sampling_changes(self) -> dict[str, Any]:
        wanted = self.logprobs or self.top_logprobs
        return super().sampling_changes() | {"logprobs": self.top_logprobs if wanted else None}

    def conversation(self) -> Conversation:
        if self.others.get("functions"):
            raise ApiError("`functions` is OpenAI's older form. Send them as `tools`.", param="functions")
        choice = self.tool_choice
        functions = [tool.function for tool in self.tools]
        talk = Conversation(
            [],
            [function(one.name, one.description, one.parameters, one.strict) for one in functions],
            choice if isinstance(choice, str) else {"name": choice.function.name},
            self.parallel_tool_calls,
            self.response_format.grammar(),
            effort=self.reasoning_effort,
            continue_last=self.continue_ or self.continue_final_message,
        )
        for one in self.messages:
            if one.role == "tool":
                talk.add_result(one.tool_call_id, one.content, name=one.name)
            else:
                one.add_to(talk)
        return talk


def _as_text(arguments: str | Json) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)
