"""Pictures pass through a template as marks in the text, so that whatever reshapes a chat keeps them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from plimsoll.core.errors import BadInput
from plimsoll.core.picture import ANY_MARK, Picture
from plimsoll.prompts.chat import ChatMessage, RenderedChat

_BEFORE, _AFTER = "probe-before", "probe-after"
_ONLY_MARKERS = re.compile(r"\s*(<[^<>]+>|\[[A-Z_]+\])+\s*")


@dataclass(frozen=True)
class ContentForm:
    """How a template wants a message's content."""

    needs_parts: bool = False  # it drops a plain string without a word
    picture_text: str = ""  # what it writes for a picture, if it knows of them

    def dress(self, messages: Sequence[ChatMessage]) -> tuple[list[ChatMessage], list[str]]:
        """Also the marks that became parts of their own."""
        dressed, marks = [], []
        for message in messages:
            content = message.get("content")
            if not isinstance(content, str):
                dressed.append(message)
                continue
            own = ANY_MARK.findall(content) if self.picture_text and message["role"] == "user" else []
            first, *rest = ANY_MARK.split(content) if own else [content]
            parts = [_text(first)] if first or not own else []
            for text in rest:
                parts += [{"type": "image"}, _text(text)] if text else [{"type": "image"}]
            dressed.append({**message, "content": parts} if own or self.needs_parts else message)
            marks += own
        return dressed, marks

    def with_marks(self, text: str, marks: Sequence[str]) -> str | None:
        """None if the template did not write each picture once."""
        if not marks:
            return text
        first, *rest = text.split(self.picture_text)
        if len(rest) != len(marks):
            return None
        return first + "".join(mark + after for mark, after in zip(marks, rest, strict=True))


def probe_content_form(render: Callable[[Sequence[ChatMessage]], str]) -> ContentForm:
    """`render` gives an empty text if the template fails."""
    parted = render([{"role": "user", "content": [_text(_BEFORE), {"type": "image"}, _text(_AFTER)]}])
    if _BEFORE not in parted or re.search("""['"]type['"]""", parted):  # or it printed the list itself
        return ContentForm()
    between = parted.partition(_BEFORE)[2].partition(_AFTER)[0]
    return ContentForm(
        _BEFORE not in render([{"role": "user", "content": _BEFORE}]),
        between.strip() if _ONLY_MARKERS.fullmatch(between) else "",
    )


def take_pictures(messages: Sequence[ChatMessage]) -> tuple[list[ChatMessage], list[Picture]]:
    """Leaves a mark for each."""
    marked: list[ChatMessage] = []
    pictures: list[Picture] = []
    for message in messages:
        if "pictures" in message:
            rest = dict(message)
            own, content = _only_pictures(rest.pop("pictures")), rest.get("content") or ""
            opening = "".join(picture.mark for picture in own if picture.mark not in content)
            message = {**rest, "content": opening + content}
            pictures += own
        marked.append(message)
    return marked, pictures


def with_pictures(chat: RenderedChat, pictures: Sequence[Picture]) -> RenderedChat:
    if not pictures:
        return chat
    by_mark = {picture.mark: picture for picture in (*chat.prompt.pictures, *pictures)}
    shown = tuple(picture for mark, picture in by_mark.items() if mark in chat.prompt.text)
    lost = ("The chat template left a picture out, so the model did not see it.",)
    notes = chat.notes + (lost if len(shown) < len(by_mark) else ())
    return replace(chat, prompt=replace(chat.prompt, pictures=shown), notes=notes)


def _only_pictures(value: Any) -> Sequence[Picture]:
    """A message from a batch file or an extension may have anything under that key."""
    if not value or (isinstance(value, Sequence) and all(isinstance(each, Picture) for each in value)):
        return value or ()
    raise BadInput('A message has "pictures", which only Chat and the API take. Leave that key out.')


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
