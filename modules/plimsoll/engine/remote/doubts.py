"""Notices where a server may have been given, or may have read, something other than what was meant."""

from plimsoll.engine.remote.dialects.openai import Dialect
from plimsoll.engine.remote.dialects.shapes import Asked
from plimsoll.engine.remote.transcript import Conversation

_SMALLEST_CONTEXT = 256
_MOST_CHARACTERS_PER_TOKEN = 8


def doubts_about(asked: Asked, dialect: Dialect, tokens_read: int, reasoned: bool) -> list[str]:
    host, talk, notices = dialect.link.address.host, asked.prompt, []
    if not dialect.guards_context and _looks_cut(asked, tokens_read):
        notices.append(
            f"{host} read {tokens_read:,} tokens of a prompt of about {asked.prompt_tokens:,}, so it may "
            "have cut it. Give the model a longer context there, or set the true one here (--n-ctx)."
        )
    if not isinstance(talk, Conversation):
        return notices
    if talk.as_the_user:
        notices.append("A remote model cannot take your turn, so it was asked to write as you would.")
    if talk.begun and not dialect.continues:
        notices.append(f"{host} may not go on from a begun reply: some models there start a new one.")
    if talk.had_reasoned:
        notices.append("A remote model cannot take up reasoning that was stopped, so it began again.")
    if reasoned and talk.variables.get("enable_thinking") is False:
        notices.append(f"{host} did not switch the model's reasoning off.")
    return notices


def _looks_cut(asked: Asked, tokens_read: int) -> bool:
    """It read far less than any tokenizer would make of it, or just what a usual context holds."""
    if tokens_read < _SMALLEST_CONTEXT // 2 or tokens_read >= asked.prompt_tokens:
        return False
    turns = [] if isinstance(asked.prompt, str) else asked.prompt.turns
    texts = [asked.prompt, *(part for turn in turns for part in turn.parts)]
    characters = sum(len(" ".join(text.split())) for text in texts if isinstance(text, str))
    fills_a_context = any(size.bit_count() == 1 for size in range(tokens_read, tokens_read + 2))
    return characters > tokens_read * _MOST_CHARACTERS_PER_TOKEN or (
        fills_a_context and tokens_read >= _SMALLEST_CONTEXT and asked.prompt_tokens > 1.1 * tokens_read
    )
