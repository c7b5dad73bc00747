"""From the keys of every kind of character file to a Character. Cards in the wild get their types wrong."""

import re
from collections.abc import Mapping
from typing import Any

from plimsoll.characters.character import Character, Lorebook, LoreEntry, Persona
from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters

Fields = Mapping[str, Any]

# Ours and textgen's first, then a card's, then Pygmalion's. The first with any text wins.
_TEXT_KEYS = {
    "name": ("name", "bot", "<|bot|>", "char_name"),
    "nickname": ("nickname",),
    "your_name": ("your_name", "user", "<|user|>"),
    "context": ("context", "description", "char_persona"),
    "personality": ("personality",),
    "scenario": ("scenario", "world_scenario"),
    "example_dialogue": ("example_dialogue", "mes_example"),
    "greeting": ("greeting", "first_mes", "char_greeting"),
    "system_prompt": ("system_prompt",),
    "post_history_instructions": ("post_history_instructions",),
    "creator": ("creator",),
    "creator_notes": ("creator_notes",),
}
KNOWN_KEYS = frozenset(
    {key for keys in _TEXT_KEYS.values() for key in keys}
    | {*Character.model_fields, *Persona.model_fields, "data", "spec", "spec_version"}
)
_LONGEST_NAME = 120


def character_from(fields: Fields) -> Character:
    if isinstance(nested := fields.get("data"), Mapping):  # V2 and V3
        fields = {**fields, **{key: value for key, value in nested.items() if value is not None}}
    if "turn_template" in fields or "instruction_template" in fields:
        raise PlimsollError("It is a chat template, not a character. Put it in instruction-templates.")
    texts: dict[str, Any] = {
        field: next(filter(None, (_text(fields.get(key)) for key in keys)), "")
        for field, keys in _TEXT_KEYS.items()
    }
    return Character(
        **texts | {"name": _name(texts["name"])},
        alternate_greetings=_texts(fields.get("alternate_greetings")),
        tags=_words(fields.get("tags")),
        character_book=_lorebook(fields.get("character_book")),
    )


def persona_from(fields: Fields) -> Persona:
    return Persona(name=_name(_text(fields.get("name"))), user_bio=_text(fields.get("user_bio")))


def _name(text: str) -> str:
    name = " ".join(text.split())
    if not name:
        raise PlimsollError("It has no name. Give it one.")
    if len(name) > _LONGEST_NAME:
        raise PlimsollError(f"Its name has {len(name):,} characters. Keep it to {_LONGEST_NAME}.")
    return name


def _lorebook(book: object) -> Lorebook | None:
    if not isinstance(book, Mapping):
        return None
    listed = book.get("entries")
    if isinstance(listed, Mapping):  # SillyTavern numbers them
        listed = list(listed.values())
    if not isinstance(listed, list | tuple):
        return None
    entries = [_entry(each) for each in listed if isinstance(each, Mapping)]
    kept = tuple(entry for entry in entries if entry.content or entry.keys)
    if not kept:
        return None
    return Lorebook(
        entries=kept,
        scan_depth=max(_number(book.get("scan_depth")), 0) or None,
        token_budget=max(_number(book.get("token_budget")), 0) or None,
        recursive_scanning=_switch(book.get("recursive_scanning"), False),
    )


def _entry(fields: Fields) -> LoreEntry:
    secondary = _words(fields.get("secondary_keys") or fields.get("keysecondary"))
    return LoreEntry(
        keys=_words(fields.get("keys") or fields.get("key")),
        content=_text(fields.get("content")),
        secondary_keys=secondary if _switch(fields.get("selective"), True) else (),
        enabled=_switch(fields.get("enabled"), not _switch(fields.get("disable"), False)),
        constant=_switch(fields.get("constant"), False),
        case_sensitive=_switch(fields.get("case_sensitive"), False),
        insertion_order=_number(fields.get("insertion_order", fields.get("order"))),
        priority=_number(fields.get("priority")),
    )


def _line(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    return whole_characters(re.sub("\r\n?", "\n", str(value)).replace("\0", "").strip())


def _texts(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(_line, value if isinstance(value, list | tuple) else [value])))


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        value = [f"{_line(key)}: {', '.join(_texts(item))}" for key, item in value.items()]
    return "\n".join(_texts(value))


def _words(value: object) -> tuple[str, ...]:
    return _texts(re.split("[,，、]", value) if isinstance(value, str) else value)


def _switch(value: object, default: bool) -> bool:
    word = str(value).lower() if isinstance(value, str | int) else ""
    return word in ("true", "yes", "on", "1") or (default and word not in ("false", "no", "off", "0"))


def _number(value: object) -> int:
    found = re.fullmatch(r"(-?\d{1,9})(\.\d*)?", _line(value))
    return int(found[1]) if found else 0
