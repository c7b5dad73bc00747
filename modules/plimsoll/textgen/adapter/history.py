"""textgen's `history`, two parallel lists of [user, reply] rows, and our messages."""

import html
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from plimsoll.core.text import whole_characters
from plimsoll.extension import Message, Problem

History = dict[str, Any]
_GREETING = "<|BEGIN-VISIBLE-CHAT|>"
_ROLES = ("user", "assistant")


def as_history(messages: Sequence[Message]) -> History:
    internal: list[list[str]] = []
    visible: list[list[str]] = []
    for message in filter(_has_a_cell, messages):
        column = _ROLES.index(message.role)
        if column == 0 or not internal or internal[-1][1]:
            internal.append(["" if internal else _GREETING, ""])
            visible.append(["", ""])
        internal[-1][column] = message.text
        visible[-1][column] = html.escape(message.text if message.shown is None else message.shown)
    return {"internal": internal, "visible": visible, "metadata": {}}


def as_messages(history: History, originals: Sequence[Message]) -> list[Message]:
    """Each stays the original that it came from, and so keeps its attachments and what rows cannot hold."""
    cells = _cells(history)
    places = [place for place, each in enumerate(originals) if _has_a_cell(each)]
    ends = dict(zip(places, [*places[1:], len(originals)], strict=False))
    unused: dict[tuple[str, str], list[int]] = {}
    for place in places:
        unused.setdefault((originals[place].role, originals[place].text), []).append(place)
    sources = [unused[cell].pop(0) if unused.get(cell) else None for cell in cells]
    if [role for role, _ in cells] == [originals[place].role for place in places]:
        taken = set(sources)  # the others were reworded where they stand
        sources = [
            place if source is None and place not in taken else source
            for source, place in zip(sources, places, strict=True)
        ]
    messages = list(originals[: places[0]] if places else originals)
    for (role, text), source in zip(cells, sources, strict=True):
        if source is None:
            messages.append(Message(role, text))
        else:
            messages += [replace(originals[source], text=text), *originals[source + 1 : ends[source]]]
    return messages


def _has_a_cell(message: Message) -> bool:
    return message.role in _ROLES and message.text not in ("", _GREETING)


def _cells(history: History) -> list[tuple[str, str]]:
    rows = history.get("internal") if isinstance(history, dict) else None
    if not isinstance(rows, list | tuple) or not all(map(_is_row, rows)):
        raise Problem("Its history must have a list `internal` of [user, reply] pairs of texts.")
    return [
        (role, whole_characters(text))
        for row in rows
        for role, text in zip(_ROLES, row, strict=False)
        if text and text != _GREETING
    ]


def _is_row(row: object) -> bool:
    return isinstance(row, list | tuple) and len(row) > 1 and all(isinstance(x, str | None) for x in row[:2])
