"""textgen's settings.yaml, in our terms."""

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.options.preset_file import REPLY_OPTIONS
from plimsoll.options.sampling import SamplingOptions

NO_SUCH_SETTING = "Plimsoll has no such setting."
SPEAKER_KEYS = ("character", "user", "name1", "user_bio", "name2", "context", "greeting")
_NOT_AN_EXTENSIONS = ("chat-instruct_command", "prompt-default", "prompt-notebook")
_CHAT_KEYS = {"mode": "mode", "custom_system_message": "system_prompt", "enable_thinking": "thinking"}
_WHY_NOT = {
    "truncation_length": "Here the context's length is a load option of each model.",
    "default_extensions": "Extensions are switched on only by you, on the Extensions tab.",
    "dark_theme": "The page follows the system, or its own switch.",
}


@dataclass
class TextgenSettings:
    preset: str = ""
    sampling: dict[str, Any] = field(default_factory=dict)
    new_chat: dict[str, Any] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)  # those of SPEAKER_KEYS that are set
    template: str = ""  # in Jinja
    extension_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)  # why, by key


def translate_settings(values: Mapping[str, Any], extensions: Collection[str] = ()) -> TextgenSettings:
    """A bad value costs only its own key."""
    found = TextgenSettings()
    for key, value in values.items():
        if "-" in key and key not in _NOT_AN_EXTENSIONS:
            extension, parameter = _extension_key(key, extensions)
            found.extension_settings.setdefault(extension, {})[parameter] = value
        elif value not in (None, "", []):
            try:
                _translate(key, value, found)
            except PlimsollError as error:
                found.left[key] = str(error)
    if str(values.get("auto_max_new_tokens")).lower() == "true":
        found.sampling.pop("max_new_tokens", None)
    return found


def _translate(key: str, value: Any, found: TextgenSettings) -> None:
    if key == "preset":
        found.preset = str(value)
    elif key == "instruction_template_str":
        found.template = str(value)
    elif key in SPEAKER_KEYS:
        found.speakers[key] = str(value)
    elif key in _CHAT_KEYS:
        found.new_chat |= _chat_setting(_CHAT_KEYS[key], value)
    elif key == "custom_stopping_strings":
        found.sampling |= SamplingOptions().updated({"stop": _stop_strings(value)}).given()
    elif SamplingOptions.knows(key):
        options = SamplingOptions().updated({key: value})
        # A sampler at our default may still differ from the preset's.
        changed = options.model_dump(exclude_defaults=True)
        defaults_matter = options.given().keys() - REPLY_OPTIONS - {"skip_special_tokens"}
        found.sampling |= {
            name: each for name, each in options.given().items() if name in changed or name in defaults_matter
        }
    elif key != "auto_max_new_tokens":
        raise PlimsollError(_WHY_NOT.get(key, NO_SUCH_SETTING))


def _chat_setting(name: str, value: Any) -> dict[str, Any]:
    if name == "thinking":
        return {name: False} if str(value).lower() == "false" else {}
    if name == "mode" and (value := str(value).strip().lower()) not in ("instruct", "chat", "chat-instruct"):
        raise PlimsollError(f"It must be instruct, chat or chat-instruct, not {value!r}.")
    return {name: str(value)}


def _stop_strings(value: Any) -> list[str]:
    try:
        listed = value if isinstance(value, list) else ast.literal_eval(f"[{_on_one_line(str(value))}]")
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        listed = None
    if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
        raise PlimsollError(r'It must be quoted strings split by commas, such as "\nUser:", "###".')
    return [each for each in listed if each]


def _on_one_line(literals: str) -> str:
    """YAML's double quotes turn the \\n inside a literal into a line break."""
    return re.sub(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", lambda it: it[0].replace("\n", r"\n"), literals)


def _extension_key(key: str, extensions: Collection[str]) -> tuple[str, str]:
    """Either half may have dashes of its own, though a parameter's seldom has."""
    known = [name for name in extensions if key.startswith(f"{name}-")]
    extension = max(known, key=len) if known else key.rpartition("-")[0]
    return extension, key[len(extension) + 1 :]
