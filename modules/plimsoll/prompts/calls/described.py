"""Tools for a template that knows none: they are described in words, with one format for the calls."""

import itertools
from collections.abc import Sequence

from plimsoll.prompts.calls.json_formats import ObjectCalls
from plimsoll.prompts.calls.tools import Tools
from plimsoll.prompts.calls.values import to_json
from plimsoll.prompts.chat import ChatMessage

# A list, because any model knows how to end one. Forced to write a tag for each call, small ones never stop.
DESCRIBED = ObjectCalls(opens="<tool_call>", closes="</tool_call>", listed=True, separator=", ")

_INSTRUCTIONS = """\
You can call these functions:
<tools>
{functions}
</tools>

When a function can help with the user's request, reply only with a list of calls in this format:
<tool_call>[{{"name": "function_name", "arguments": {{"argument_name": "value"}}}}]</tool_call>
Once you have the results, or if no function is needed, answer the user in plain words."""
# Without it, a small model makes the same call again.
_AFTER_RESULTS = "Now answer my request in plain words, unless you still need another result."


def with_described_tools(messages: Sequence[ChatMessage], tools: Tools) -> list[ChatMessage]:
    """The conversation with only a system prompt, the user and the assistant, and only their text."""
    plain: list[ChatMessage] = []
    for given, following in itertools.zip_longest(messages, messages[1:]):
        message = in_words(given)
        if given["role"] == "tool" and (following is None or following["role"] == "assistant"):
            message = {**message, "content": f"{message['content']}\n\n{_AFTER_RESULTS}"}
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
        # Small models imitate any tag that is put around a result.
        name = message.get("name") or "a function"
        return {"role": "user", "content": f"Your call of {name} returned this result:\n{message['content']}"}
    if "tool_calls" not in message:
        return message
    calls = DESCRIBED.opens + to_json([call["function"] for call in message["tool_calls"]]) + DESCRIBED.closes
    rest = {key: value for key, value in message.items() if key != "tool_calls"}
    return {**rest, "content": "\n".join(filter(None, [message["content"], calls]))}
