"""Tools for a template that knows none: they are described in words, and calls are written as Hermes's."""

from collections.abc import Sequence

from plimsoll.prompts.calls.families import HERMES
from plimsoll.prompts.calls.tools import Tools
from plimsoll.prompts.calls.values import to_json
from plimsoll.prompts.chat import ChatMessage

_INSTRUCTIONS = """\
You can call these functions:
{functions}

To call a function, write its name and arguments as JSON between tags, and wait for the result:
<tool_call>
{{"name": "function_name", "arguments": {{"argument_name": "value"}}}}
</tool_call>
The result will come between <tool_response> tags. If no function is needed, answer in plain words."""


def with_described_tools(messages: Sequence[ChatMessage], tools: Tools) -> list[ChatMessage]:
    """The conversation with only a system prompt, the user and the assistant, and only their text."""
    plain: list[ChatMessage] = []
    for message in map(in_words, messages):
        if plain and message["role"] == plain[-1]["role"] == "user":
            message = {**message, "content": f"{plain.pop()['content']}\n\n{message['content']}"}
        plain.append(message)
    if not tools:
        return plain
    functions = "\n".join(to_json(tool.for_template["function"]) for tool in tools.values())
    prompt = [plain.pop(0)["content"]] if plain and plain[0]["role"] == "system" else []
    prompt.append(_INSTRUCTIONS.format(functions=functions))
    return [{"role": "system", "content": "\n\n".join(filter(None, prompt))}, *plain]


def in_words(message: ChatMessage) -> ChatMessage:
    if message["role"] == "tool":
        return {"role": "user", "content": f"<tool_response>\n{message['content']}\n</tool_response>"}
    if "tool_calls" not in message:
        return message
    calls = [HERMES.opens + to_json(call["function"]) + HERMES.closes for call in message["tool_calls"]]
    rest = {key: value for key, value in message.items() if key != "tool_calls"}
    return {**rest, "content": "\n".join(filter(None, [message["content"], *calls]))}
