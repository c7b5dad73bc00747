"""From a selection and the memory note to what the model reads."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from plimsoll.extension import Handle, Message, Problem

SUMMARY_TOKENS = 120
_SUMMARY = "Summarise this passage in two or three sentences. Keep names and facts.\n\n"
_TEMPLATE_TOKENS = 96  # room for the request, and for a chat template's own words


@dataclass(frozen=True)
class Selection:
    text: str
    start: int
    end: int

    @classmethod
    def of(cls, text: str, places: str) -> "Selection":
        """`places` is "START END", in characters. Without them, the cursor is at the end."""
        start, end = [min(int(word), len(text)) for word in places.split() if word.isdecimal()][:2] or [
            len(text)
        ] * 2
        return cls(text, start, end)

    @property
    def chosen(self) -> str:
        """What is selected, or else all before the cursor."""
        return self.text[self.start : self.end] or self.text[: self.end]

    def followed_by(self, new: str) -> str:
        return self.text[: self.end] + new + self.text[self.end :]


def continuation(app: Handle, memory: str, text: str, reply_tokens: int) -> tuple[str, str]:
    """The prompt, and a note if the text's opening had to leave it. The memory never does."""
    head = f"{memory.strip()}\n\n" if memory.strip() else ""
    if not (head + text).strip():
        raise Problem("There is no text to continue. Write a beginning, or put the cursor after one.")
    context = _context(app)
    room = context - min(reply_tokens, context // 2)
    if len(app.encode(head + text)) <= room:
        return head + text, ""
    start = bisect.bisect(range(len(text)), False, key=lambda at: len(app.encode(head + text[at:])) <= room)
    if start == len(text):
        raise Problem("The memory note fills the context. Shorten it, or load the model with a larger one.")
    return head + text[start:], f"The first {start:,} characters did not fit, so the model did not read them."


def summary_requests(app: Handle, text: str) -> Iterator[list[Message]]:
    """One for each part of a text that is longer than the context."""
    if not text.strip():
        raise Problem("There is no text to summarise. Select some, or put the cursor after it.")
    room = max(_context(app) - SUMMARY_TOKENS - _TEMPLATE_TOKENS, _TEMPLATE_TOKENS)
    while text.strip():
        length = _longest_part(app, text, room)
        yield [Message("user", _SUMMARY + text[:length].strip())]
        text = text[length:]


def _longest_part(app: Handle, text: str, room: int) -> int:
    if len(app.encode(text)) <= room:
        return len(text)
    length = max(1, bisect.bisect(range(len(text)), room, key=lambda end: len(app.encode(text[:end]))) - 1)
    return max(text.rfind("\n", length // 2, length), text.rfind(". ", length // 2, length)) + 1 or length


def _context(app: Handle) -> int:
    app.encode("")  # loads a model that waits until it is needed, or says that there is none
    if not (model := app.model):
        raise Problem("No model is loaded. Choose one on the Model tab.")
    return model.context
