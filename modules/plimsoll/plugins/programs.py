"""The way through the extensions for what is not a stored chat: raw texts, and lists of messages."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from plimsoll.extension.values import Context, Message
from plimsoll.options.sampling import SamplingOptions
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.passage import REPLY_HOOKS, SYSTEM_PROMPT, Passage, as_the_input
from plimsoll.prompts.chat import ChatMessage
from plimsoll.prompts.pieces import Answer, Piece, ReplyParser

Surface = Literal["notebook", "api", "batch"]
_STREAMED = "An extension rewrites replies, which it cannot do to a streamed one. Ask without `stream`."


def pass_text(
    extensions: Extensions, surface: Surface, text: str, sampling: SamplingOptions
) -> Passage | None:
    """None if no extension has to do with replies. The changed text is the context's `input`."""
    if not extensions.having(*REPLY_HOOKS):
        return None

    def render(messages: Sequence[Message], options: Mapping[str, Any]) -> str:
        return "".join(message.text for message in messages)

    passage = Passage(extensions, Context(surface, False, {}, render, input=text), sampling)
    passage.prepare()
    return passage


def pass_messages(
    extensions: Extensions,
    surface: Surface,
    messages: Sequence[ChatMessage],
    sampling: SamplingOptions,
    write_prompt: Callable[[Sequence[ChatMessage]], str],
    continues: bool = False,
) -> tuple[Passage | None, Sequence[ChatMessage]]:
    if not extensions.having(*REPLY_HOOKS):
        return None, messages
    said = [Message(each["role"], _text(each), id=place) for place, each in enumerate(messages)]
    system = said.pop(0).text if said[0].role == "system" else ""
    begun = [said.pop()] if continues and said else []
    asked = [said.pop()] if said and said[-1].role == "user" and not begun else []
    asked_id = asked[0].id if asked else None

    def as_sent(said: Sequence[Message], options: Mapping[str, Any]) -> list[ChatMessage]:
        sent = dict(enumerate(messages))
        text = options.get(SYSTEM_PROMPT, system)
        opening: list[ChatMessage] = [{"role": "system", "content": text}] if text else []
        return opening + [
            {**sent.get(-1 if each.id is None else each.id, {}), "role": each.role, "content": each.text}
            for each in (*said, *begun)
        ]

    context = Context(
        surface,
        True,
        {SYSTEM_PROMPT: system},
        lambda said, options: write_prompt(as_sent(as_the_input(said, asked_id), options)),
        history=said,
        input=asked[0].text if asked else "",
        begun=begun[0].text if begun else "",
        kind="continue" if begun else "reply",
    )
    passage = Passage(extensions, context, sampling)
    passage.prepare(is_new_input=bool(asked))
    newest = [Message("user", context.input, id=each.id) for each in asked]
    return passage, as_sent([*context.history, *newest], context.options)


class ChangedAnswer:
    """A parser whose answer goes through `change_output`. What has been streamed can only be added to."""

    def __init__(
        self, parser: ReplyParser, passage: Passage, streams: bool, tell: Callable[..., None]
    ) -> None:
        self._parser = parser
        self._passage = passage
        self._holds_back = passage.changes_output and not streams
        self._tell = tell
        self._answer = ""

    def feed(self, text: str) -> list[Piece]:
        return self._noted(self._parser.feed(text))

    def finish(self) -> list[Piece]:
        pieces, begun = self._noted(self._parser.finish()), self._passage.context.begun
        given = begun if self._holds_back else begun + self._answer
        changed = self._passage.output(begun + self._answer).text if self._answer else given
        self._tell(*self._passage.problems)
        if self._holds_back or changed.startswith(given):
            return [*pieces, Answer(changed.removeprefix(given))]
        self._tell(_STREAMED)
        return pieces

    def _noted(self, pieces: list[Piece]) -> list[Piece]:
        self._answer += "".join(piece.text for piece in pieces if isinstance(piece, Answer))
        return [piece for piece in pieces if not (self._holds_back and isinstance(piece, Answer))]


def _text(message: ChatMessage) -> str:
    return str(message.get("content") or "")
