"""The three ways of putting a conversation to a model."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from plimsoll.characters.scene import Scene
from plimsoll.characters.transcript import Transcript
from plimsoll.chats.functions.replay import unfolded
from plimsoll.chats.planning import Turn
from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt, Span
from plimsoll.core.reply_form import ReplyForm
from plimsoll.prompts.chat import ChatMessage, RenderedChat
from plimsoll.prompts.exchange import prepare_exchange
from plimsoll.prompts.pieces import ReplyParser
from plimsoll.prompts.renderer import Renderer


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
    return _exchange(unfolded(messages), turn, renderer, turn.begun, turn.begun_reasoning)


def knows_calls(turn: Turn) -> bool:
    """A transcript by name has no place for a call, and the user makes none."""
    return turn.setup.mode == "instruct" and turn.kind != "impersonate"


def _exchange(
    messages: Sequence[ChatMessage], turn: Turn, renderer: Renderer, begun: str, reasoning: str = ""
) -> Written:
    last = {"role": "assistant", "content": begun, "reasoning_content": reasoning or None}
    goes_on = bool(begun or reasoning)
    exchange = prepare_exchange(
        renderer,
        turn.model.tokenizer,
        [*messages, last] if goes_on else messages,
        tools=turn.tools,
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
    next_role = "user" if turn.kind == "impersonate" else "assistant"
    transcript = Transcript.of(list(map(_with_marks, messages)), scene, next_role)
    pictures = tuple(dict.fromkeys(each for message in messages for each in message.get("pictures", ())))
    if turn.setup.mode == "chat":
        text = transcript.as_text(turn.begun)
        written = Written(RenderedChat(Prompt(text, (Span(0, len(text)),), pictures=pictures)))
    else:
        *system, task = transcript.as_task()
        task = {**task, "pictures": pictures} if pictures else task
        written = _exchange([*system, task], turn, renderer, transcript.opening(turn.begun))
    chat = replace(written.chat, stop=(*written.chat.stop, *transcript.stop))
    return replace(written, chat=chat, form=replace(written.form, written=turn.begun))  # not the name


def _with_marks(message: ChatMessage) -> ChatMessage:
    marks = [each.mark for each in message.get("pictures", ())]
    return {**message, "content": " ".join(filter(None, [*marks, message["content"]]))} if marks else message
