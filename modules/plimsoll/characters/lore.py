"""Which entries of a lorebook the newest messages call for."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.characters.character import Lorebook, LoreEntry

DEFAULT_SCAN_DEPTH = 4
_CHARACTERS_PER_TOKEN = 4  # only for lore's share; the whole prompt is counted exactly
_SCANNED_CHARACTERS = 50_000
_RECURSIONS = 3
# Latin, Greek and Cyrillic. Other scripts join words, or hang particles on them, without a space.
_WORD_OR_CHARACTER = re.compile("[0-9A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ]+|.", re.DOTALL)


@dataclass(frozen=True)
class Lore:
    constant: tuple[str, ...] = ()  # the same at every turn, so it can go early
    mentioned: tuple[str, ...] = ()
    left_out: int = 0  # entries that were called for and had no room


def choose_lore(book: Lorebook, messages: Sequence[str], most_tokens: int) -> Lore:
    """`messages` are those to search, oldest first."""
    entries = [entry for entry in book.entries if entry.enabled and entry.content]
    wanted = _called_for(entries, "\n".join(messages)[-_SCANNED_CHARACTERS:], book.recursive_scanning)
    room = min(most_tokens, book.token_budget or most_tokens) * _CHARACTERS_PER_TOKEN
    kept = []
    for entry in sorted(wanted, key=lambda entry: (not entry.constant, -entry.priority)):
        if (size := len(entry.content.encode())) <= room:
            room -= size
            kept.append(entry)
    kept.sort(key=lambda entry: entry.insertion_order)
    return Lore(
        tuple(entry.content for entry in kept if entry.constant),
        tuple(entry.content for entry in kept if not entry.constant),
        len(wanted) - len(kept),
    )


def _called_for(entries: list[LoreEntry], text: str, recursive: bool) -> list[LoreEntry]:
    found: list[LoreEntry] = []
    for _ in range(1 + _RECURSIONS * recursive):
        searched = "\n".join([text, *(entry.content for entry in found)])
        exact, folded = _Index(searched), _Index(searched.casefold())
        earlier = found
        found = [entry for entry in entries if _applies(entry, exact if entry.case_sensitive else folded)]
        if len(found) == len(earlier):
            break
    return found


class _Index:
    """Where each word of a text is. With recursion the text grows with the book, as the keys do."""

    def __init__(self, text: str) -> None:
        self._text = text

    def mentions(self, key: str) -> bool:
        wanted = _WORD_OR_CHARACTER.findall(key)
        # A key can be only where its rarest part is.
        offset, places = min(
            enumerate(self._places.get(part, ()) for part in wanted),
            key=lambda pair: len(pair[1]),
            default=(0, ()),
        )
        return any(self._parts[at - offset : at - offset + len(wanted)] == wanted for at in places)

    @functools.cached_property
    def _parts(self) -> list[str]:
        return _WORD_OR_CHARACTER.findall(self._text)

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for at, part in enumerate(self._parts):
            places[part].append(at)
        return places


def _applies(entry: LoreEntry, text: _Index) -> bool:
    def any_of(keys: tuple[str, ...]) -> bool:
        return any(text.mentions(key if entry.case_sensitive else key.casefold()) for key in keys)

    return entry.constant or (
        any_of(entry.keys) and (not entry.secondary_keys or any_of(entry.secondary_keys))
    )
