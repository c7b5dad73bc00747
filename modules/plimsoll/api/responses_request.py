"""The request of /v1/responses."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from plimsoll.api.conversation import Content, Conversation, Part, function, function_call, message, text_of
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body, Conversing, ReplyLimit
from plimsoll.api.openai_shapes import Format
from plimsoll.api.wire import Json

_NEED_STORED_STATE = ("previous_response_id", "conversation", "background", "prompt")


class Item(Body):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: Content = ""
    summary: list[Part] = []
    call_id: str = ""
    name: str = ""
    namespace: str = ""
    arguments: str = "{}"
    output: Content = ""


class ResponsesTool(Body):
    type: str = "function"
    name: str = ""
    description: str = ""
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class ToolOrNamespace(ResponsesTool):
    tools: list[ResponsesTool] = Field([], exclude=True, description="Those of a namespace.")


class NamedFunction(Body):
    type: Literal["function"] = "function"
    name: str


class TextOptions(Body):
    format: Format = Format.model_validate({})


class ReasoningOptions(Body):
    effort: str | None = Field(None, description='"none" switches reasoning off.')


class ResponsesRequest(Conversing):
    input: str | list[Item]
    instructions: str | None = None
    max_output_tokens: ReplyLimit = None
    tools: list[ToolOrNamespace] = []
    tool_choice: Literal["auto", "none", "required"] | NamedFunction = "auto"
    parallel_tool_calls: bool = True
    text: TextOptions = TextOptions()
    reasoning: ReasoningOptions = ReasoningOptions.model_validate({})
    top_logprobs: int = Field(0, ge=0, le=100)
    include: list[str] = []
    metadata: dict[str, str] = {}

    def reply_limit(self) -> int | None:
        return self.max_tokens if self.max_output_tokens is None else self.max_output_tokens

    def sampling_changes(self) -> dict[str, Any]:
        wanted = self.top_logprobs or "message.output_text.logprobs" in self.include
        return super().sampling_changes() | {"logprobs": self.top_logprobs if wanted else None}

    def conversation(self) -> Conversation:
        for name in _NEED_STORED_STATE:
            if self.others.get(name):
                text = f"Plimsoll stores no responses, so it takes no {name}. Send the whole conversation."
                raise ApiError(text, code="unsupported_parameter", param=name)
        choice = self.tool_choice
        talk = Conversation(
            [message("system", self.instructions)] if self.instructions else [],
            tool_choice=choice if isinstance(choice, str) else {"name": choice.name},
            parallel_calls=self.parallel_tool_calls,
            grammar=self.text.format.grammar(),
            effort=self.reasoning.effort,
        )
        for item in [Item(content=self.input)] if isinstance(self.input, str) else self.input:
            _add(talk, item)
        for namespace, tool in self._each_tool():
            if tool.type == "function":
                name = _whole_name(namespace, tool.name)
                talk.tools.append(function(name, tool.description, tool.parameters, bool(tool.strict)))
            else:
                talk.leave_out_tool(tool.type)
        return talk

    def namespaced(self) -> dict[str, Json]:
        """What the client calls each function in a namespace, by the name that the model knows."""
        return {
            _whole_name(namespace, tool.name): {"namespace": namespace, "name": tool.name}
            for namespace, tool in self._each_tool()
            if namespace
        }

    def _each_tool(self) -> Iterator[tuple[str, ResponsesTool]]:
        for tool in self.tools:
            if tool.type == "namespace":
                yield from ((tool.name, inner) for inner in tool.tools)
            else:
                yield "", tool

    def echoed(self) -> Json:
        """The fields that a response repeats."""
        choice = self.tool_choice
        return {
            "instructions": self.instructions,
            "max_output_tokens": self.max_output_tokens,
            "metadata": self.metadata,
            "parallel_tool_calls": self.parallel_tool_calls,
            "tool_choice": choice if isinstance(choice, str) else choice.model_dump(),
            "tools": [tool.model_dump() for tool in self.tools if tool.type == "function"],
            "store": False,
        }


def _whole_name(namespace: str, name: str) -> str:
    return f"{namespace.removesuffix('__')}__{name}" if namespace else name


def _add(talk: Conversation, item: Item) -> None:
    if item.type == "function_call":
        name = _whole_name(item.namespace, item.name)
        talk.add_assistant_part(call=function_call(item.call_id, name, item.arguments))
    elif item.type == "function_call_output":
        talk.add_result(item.call_id, item.output)
    elif item.type == "reasoning":
        talk.add_assistant_part(thought=text_of(item.content or item.summary))
    elif item.role == "assistant":
        talk.add_assistant_part(text=text_of(item.content))
    else:
        talk.add_message(item.role, item.content)
