"""Making typed and pasted text fit to store."""

from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters

MAX_CHARACTERS = 4_000_000  # about a million tokens
_TITLE_LENGTH = 60
_LONGEST_TITLE = 200  # of one that the user gives


def check_length(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise PlimsollError(
            f"This text has {len(text):,} characters, and a model can be given at most {MAX_CHARACTERS:,}. "
            "Use a part of it."
        )


def checked_text(text: str) -> str:
    check_length(text)
    return whole_characters(text)


def checked_title(title: str) -> str:
    line = " ".join(whole_characters(title).replace("\0", " ").split())
    if not line:
        raise PlimsollError("A title cannot be empty. Type one.")
    return line if len(line) <= _LONGEST_TITLE else line[: _LONGEST_TITLE - 1] + "…"


def title_from(text: str) -> str:
    opening = text.lstrip()[: _TITLE_LENGTH * 10].replace("\0", " ")
    title = " ".join(opening.split())
    if len(title) <= _TITLE_LENGTH:
        return title or "Untitled"
    # Some scripts have no spaces to break at.
    last_space = title.rfind(" ", _TITLE_LENGTH // 2, _TITLE_LENGTH)
    return title[: last_space if last_space > 0 else _TITLE_LENGTH - 1] + "…"
