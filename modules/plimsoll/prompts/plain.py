"""A transcript that any model can continue, for when it has no template that works."""

from collections.abc import Sequence

from plimsoll.prompts.chat import ChatMessage

STOP_STRINGS = ("\nUser:", "\nAssistant:")
_SETTING = "A conversation between a user and a helpful assistant."


def plain_transcript(messages: Sequence[ChatMessage], add_generation_prompt: bool) -> str:
    setting = _SETTING
    if messages and messages[0]["role"] == "system":
        setting, messages = messages[0].get("content", ""), messages[1:]
    lines = [f"{message['role'].capitalize()}: {message.get('content', '')}" for message in messages]
    if add_generation_prompt:
        lines.append("Assistant:")  # the space belongs to the model's first token
    return "\n".join([f"{setting}\n", *lines])
