"""Other shapes of the same conversation, for templates that refuse the one it has."""

from collections.abc import Iterator, Sequence
from typing import Any

from plimsoll.prompts.chat import ChatMessage

_OPENING = "(The conversation begins.)"
_RESULTS_SEEN = "(I have the results.)"
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")


def normalise(message: ChatMessage) -> dict[str, Any]:
    """As transformers hands a message to a template."""
    given = {key: value for key, value in message.items() if value is not None}
    reasoning = [given[key] for key in _REASONING_KEYS if key in given]
    return {"thinking": reasoning[0], **given, "reasoning_content": reasoning[0]} if reasoning else given


def shapes(messages: Sequence[ChatMessage]) -> Iterator[list[ChatMessage]]:
    """The conversation itself, then ever plainer forms. Each has all of its words, in their order."""
    yield from _plainer_shapes(list(messages))
    if any(message["role"] == "assistant" for message in messages):
        yield from map(_with_reasoning, _plainer_shapes(list(messages)))


def _plainer_shapes(shape: list[ChatMessage]) -> Iterator[list[ChatMessage]]:
    yield shape
    for simplify in (_merge_repeats, _fold_late_system, _answer_results, _open_with_user, _fold_system):
        simpler = _merge_repeats(simplify(shape))
        if simpler != shape:
            shape = simpler
            yield shape


def _with_reasoning(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Some templates insist that every reply has reasoning, if only an empty one."""
    return [
        {"reasoning_content": "", **message} if message["role"] == "assistant" else message
        for message in messages
    ]


def _merge_repeats(messages: list[ChatMessage]) -> list[ChatMessage]:
    merged: list[ChatMessage] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] and _is_text(merged[-1]) and _is_text(message):
            merged[-1] = {**message, "content": f"{merged[-1]['content']}\n\n{message['content']}"}
        else:
            merged.append(message)
    return merged


def _is_text(message: ChatMessage) -> bool:
    """Function calls and their results must stay apart."""
    only_content = message.keys() == {"role", "content"}
    return only_content and message["role"] != "tool" and isinstance(message["content"], str)


def _fold_system(messages: list[ChatMessage]) -> list[ChatMessage]:
    return [{**message, "role": "user"} if message["role"] == "system" else message for message in messages]


def _fold_late_system(messages: list[ChatMessage]) -> list[ChatMessage]:
    return messages[:1] + _fold_system(messages[1:])


def _answer_results(messages: list[ChatMessage]) -> list[ChatMessage]:
    """Mistral's templates refuse a user's message straight after a function's result."""
    answered: list[ChatMessage] = []
    for message in messages:
        if message["role"] == "user" and answered and answered[-1]["role"] == "tool":
            answered.append({"role": "assistant", "content": _RESULTS_SEEN})
        answered.append(message)
    return answered


def _open_with_user(messages: list[ChatMessage]) -> list[ChatMessage]:
    first = 1 if messages and messages[0]["role"] == "system" else 0
    if messages[first:] and messages[first]["role"] == "user":
        return messages
    return [*messages[:first], {"role": "user", "content": _OPENING}, *messages[first:]]
