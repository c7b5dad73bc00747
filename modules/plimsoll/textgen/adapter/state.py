"""textgen's `state`: our options under its names and in its forms, and back."""

import ast
import json
from collections.abc import Mapping
from typing import Any

from plimsoll.extension import Model, Problem

State = dict[str, Any]
SYSTEM_PROMPT = "system_prompt"
SYSTEM_KEYS = ("custom_system_message", "context", "user_bio")
_RESPELT = ("auto_max_new_tokens", "custom_stopping_strings", "stopping_strings", "grammar_string")


def options_state(options: Mapping[str, Any], model: Model | None) -> State:
    state = {name: value for name, value in options.items() if name not in (SYSTEM_PROMPT, "stop", "grammar")}
    room = model.context if model else 8192
    return state | {
        "max_new_tokens": options["max_new_tokens"] or min(512, room // 4),
        "auto_max_new_tokens": options["max_new_tokens"] is None,
        "seed": -1 if options["seed"] is None else options["seed"],
        "custom_stopping_strings": _literals(options["stop"]),
        "stopping_strings": [],
        "grammar_string": options["grammar"],
        "dry_sequence_breakers": _literals(options["dry_sequence_breakers"]),
        "sampler_priority": "\n".join(options["sampler_priority"]),
        "truncation_length": room,
        "loader": model.loader if model else None,
        "stream": True,
        "add_bos_token": True,
        "enable_thinking": True,
        "reasoning_effort": "medium",
        "negative_prompt": "",
        "max_tokens_second": 0,
    }


def empty_chat_state() -> State:
    texts = ("greeting", "start_with", "textbox", "chat-instruct_command")
    return dict.fromkeys((*SYSTEM_KEYS, *texts, "chat_template_str", "instruction_template_str"), "") | {
        "mode": "instruct",
        "name1": "User",
        "name2": "Assistant",
        "character_menu": "Assistant",
        "unique_id": None,
        "chat_style": "cai-chat",
        "history": {"internal": [], "visible": [], "metadata": {}},
    }


def changed_keys(before: State, after: State) -> list[str]:
    """Keys that an extension has added are its own business."""
    return [key for key, value in before.items() if key in after and after[key] != value]


def is_sampling_key(key: str, options: Mapping[str, Any]) -> bool:
    return key in options or key in _RESPELT


def option_changes(before: State, after: State, options: Mapping[str, Any]) -> dict[str, Any]:
    changed = changed_keys(before, after)
    changes = {key: _plain(after[key]) for key in changed if key in options}
    if "auto_max_new_tokens" in changed:
        changes["max_new_tokens"] = None if after["auto_max_new_tokens"] else after.get("max_new_tokens")
    if "custom_stopping_strings" in changed or "stopping_strings" in changed:
        changes["stop"] = stop_strings(after)
    if "grammar_string" in changed:
        changes["grammar"] = after["grammar_string"]
    return changes


def stop_strings(state: State) -> list[str]:
    written = (state.get("custom_stopping_strings"), state.get("stopping_strings"))
    return list(dict.fromkeys(text for each in written for text in _strings(each) if text))


def system_prompt(state: State) -> str:
    texts = (str(state.get(key) or "").strip() for key in SYSTEM_KEYS)
    return with_names("\n\n".join(filter(None, texts)), state.get("name1", ""), state.get("name2", ""))


def with_names(text: str, name1: str, name2: str) -> str:
    for placeholder, name in (("{{user}}", name1), ("<USER>", name1), ("{{char}}", name2), ("<BOT>", name2)):
        text = text.replace(placeholder, name)
    return text


def _literals(texts: list[str]) -> str:
    return ", ".join(json.dumps(text, ensure_ascii=False) for text in texts)


def _strings(written: object) -> list[str]:
    try:
        # Scripts append `, "more"` without looking whether there is anything before it.
        found = ast.literal_eval(f"[{written.strip(', ')}]") if isinstance(written, str) else written or []
    except (SyntaxError, ValueError, TypeError):
        found = None
    if isinstance(found, list | tuple) and all(isinstance(each, str) for each in found):
        return list(found)
    raise Problem(f'Its stopping strings, {written!r}, must be quoted and split by commas: "One", "Two".')


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "shape", None) == () else value  # a NumPy number
