"""Which entries of a lorebook the newest messages call for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.characters.character import Lorebook, LoreEntry

DEFAULT_SCAN_DEPTH = 4
_CHARACTERS_PER_TOKEN = 4  # only for lore's share; the whole prompt is counted exactly
_SCANNED_CHARACTERS = 50_000
_RECURSIONS = 3
# Latin, Greek and Cyrillic. Other scripts join words, or hang particles on them, without a space.
_SPACED_LETTER = "[0-9A-Za-zÀ-ÖØ-öø-ɏͰ-ԯ]"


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
        folded = searched.casefold()
        found = [entry for entry in entries if _applies(entry, searched if entry.case_sensitive else folded)]
    return found


def _applies(entry: LoreEntry, text: str) -> bool:
    def any_of(keys: tuple[str, ...]) -> bool:
        return any(_mentions(text, key if entry.case_sensitive else key.casefold()) for key in keys)

    return entry.constant or (
        any_of(entry.keys) and (not entry.secondary_keys or any_of(entry.secondary_keys))
    )


def _mentions(text: str, key: str) -> bool:
    if key not in text:
        return False
    before = f"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, key[0]) else ""
    after = f"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, key[-1]) else ""
    return bool(re.search(before + re.escape(key) + after, text))
