"""The three ways of putting a conversation to a model."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from plimsoll.characters.scene import Scene, paragraphs
from plimsoll.chats.planning import Turn
from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt, Span
from plimsoll.core.reply_form import ReplyForm
from plimsoll.prompts.chat import ChatMessage, RenderedChat
from plimsoll.prompts.exchange import prepare_exchange
from plimsoll.prompts.pieces import ReplyParser
from plimsoll.prompts.renderer import Renderer

# The transcript comes last, so that each turn's prompt begins as the one before did.
_COMMAND = "Here is a conversation. Write the next thing that {speaker} says in it, and nothing else."


@dataclass(frozen=True)
class Written:
    chat: RenderedChat
    form: ReplyForm = field(default_factory=ReplyForm)
    parser: ReplyParser | None = None


def write_prompt(messages: Sequence[ChatMessage], turn: Turn, scene: Scene, renderer: Renderer) -> Written:
    """It ends where the model is to go on: at the start of a message, or after what has been begun of it."""
    if turn.setup.mode != "instruct":
        return _by_name(messages, turn, scene, renderer)
    if turn.kind == "impersonate":
        return Written(_open_user_turn(messages, turn, renderer))
    return _exchange(messages, turn, renderer, turn.begun, turn.begun_reasoning)


def _exchange(
    messages: Sequence[ChatMessage], turn: Turn, renderer: Renderer, begun: str, reasoning: str = ""
) -> Written:
    last = {"role": "assistant", "content": begun, "reasoning_content": reasoning or None}
    goes_on = bool(begun or reasoning)
    exchange = prepare_exchange(
        renderer,
        turn.model.tokenizer,
        [*messages, last] if goes_on else messages,
        thinking=turn.setup.thinking,
        continue_last=goes_on,
    )
    return Written(exchange.chat, exchange.form, exchange.new_parser())


def _open_user_turn(messages: Sequence[ChatMessage], turn: Turn, renderer: Renderer) -> RenderedChat:
    """Templates cannot leave a user's turn open, so one is written whole and cut off."""
    end = f"{secrets.randbelow(10**20):020}"
    opened = [*messages, {"role": "user", "content": turn.begun + end}]
    chat = renderer.render(turn.model.tokenizer, opened, add_generation_prompt=False)
    text, found, _ = chat.prompt.text.partition(end)
    if not found:
        raise PlimsollError("This model's template cannot start a message of yours. Try the mode Chat.")
    text = text if turn.begun else text.rstrip(" ")  # the space belongs to the model's first token
    literal = tuple(span for span in chat.prompt.literal if span.end <= len(text))
    return replace(chat, prompt=replace(chat.prompt, text=text, literal=literal))


def _by_name(messages: Sequence[ChatMessage], turn: Turn, scene: Scene, renderer: Renderer) -> Written:
    names = {"user": scene.user_name, "assistant": scene.character_name}
    speaker = names["user" if turn.kind == "impersonate" else "assistant"]
    setting = paragraphs(*(message["content"] for message in messages if message["role"] == "system"))
    lines = [f"{names[each['role']]}: {each['content']}" for each in messages if each["role"] in names]
    opening = f"{speaker}: {turn.begun}" if turn.begun else f"{speaker}:"
    stop = tuple(dict.fromkeys(f"\n{name}:" for name in names.values()))
    if turn.setup.mode == "chat":
        text = "\n".join([*([f"{setting}\n"] if setting else []), *lines, opening])
        return Written(RenderedChat(Prompt(text, (Span(0, len(text)),)), stop))
    task = {"role": "user", "content": paragraphs(_COMMAND.format(speaker=speaker), "\n".join(lines))}
    system = [{"role": "system", "content": setting}] if setting else []
    written = _exchange([*system, task], turn, renderer, opening)
    return replace(written, chat=replace(written.chat, stop=(*written.chat.stop, *stop)))
