"""A reply that made calls, as the messages that a template takes."""

from collections.abc import Iterator, Sequence

from plimsoll.chats.functions.record import Divided
from plimsoll.prompts.chat import ChatMessage

_PARTS = "parts"


def folded(reply: Divided, place: int) -> ChatMessage:
    """One message of their joint length, so that fitting keeps or drops a call together with its result."""
    parts = list(_parts(reply, place))
    arguments = (call.arguments for each in reply.rounds for call in each.calls)
    bulk = "".join([*(part["content"] for part in parts), *arguments])
    return {"role": "assistant", "content": bulk, _PARTS: parts}


def unfolded(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    return [part for message in messages for part in message.get(_PARTS, (message,))]


def _parts(reply: Divided, place: int) -> Iterator[ChatMessage]:
    for number, each in enumerate(reply.rounds):
        # Some templates show ids, and the same chat must give the same prompt.
        calls = {f"call_{place}_{number}_{index}": call for index, call in enumerate(each.calls)}
        made = [
            {"id": key, "function": {"name": call.name, "arguments": call.arguments}}
            for key, call in calls.items()
        ]
        yield {**_said(each.text, each.reasoning), "tool_calls": made}
        for key, call in calls.items():
            yield {"role": "tool", "tool_call_id": key, "content": call.result}
    if reply.text:
        yield _said(reply.text, reply.reasoning)


def _said(text: str, reasoning: str) -> ChatMessage:
    return {"role": "assistant", "content": text} | ({"reasoning_content": reasoning} if reasoning else {})
