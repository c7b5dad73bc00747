"""`--config FILE.yaml`: any flag, written as a key."""

import argparse
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.options.declare import unknown_name
from plimsoll.options.settings import read_yaml_mapping


def config_words(
    path: Path,
    flags: Mapping[str, argparse.Action],
    typed: Sequence[str],
    other_commands_flags: Callable[[], set[str]],
) -> list[str]:
    """The file as a command line, less what the real one sets and what is meant for another command."""
    overridden = {flags[flag].dest for word in typed if (flag := word.partition("=")[0]) in flags}
    words = []
    for key, value in read_yaml_mapping(path).items():
        flag = "--" + key.lstrip("-").replace("_", "-")
        if flag == "--config":
            raise PlimsollError(f"In {path}: one configuration file cannot name another.")
        if flag not in flags:
            if flag not in other_commands_flags():
                keys = [known[2:].replace("-", "_") for known in flags if known.startswith("--")]
                raise PlimsollError(f"In {path}: {unknown_name('key', key, keys)}")
        elif flags[flag].dest not in overridden and value is not None:
            if flags[flag].nargs == 0 and str(value).lower() not in ("true", "false", "1", "0"):
                raise PlimsollError(f"In {path}: {key} must be true or false, not {value!r}.")
            words += _words(flag, flags[flag], value)
    return words


def switch_words(flag: str, action: argparse.Action, on: bool) -> list[str]:
    opposite = f"--{flag[5:]}" if flag.startswith("--no-") else f"--no-{flag[2:]}"
    return [flag] if on else [opposite] if opposite in action.option_strings else []


def _words(flag: str, action: argparse.Action, value: Any) -> list[str]:
    if action.nargs == 0:
        return switch_words(flag, action, str(value).lower() in ("true", "1"))
    if not isinstance(value, list):
        return [f"{flag}={json.dumps(value, default=str) if isinstance(value, dict) else value}"]
    if isinstance(action, argparse._AppendAction):
        return [f"{flag}={item}" for item in value]
    return [f"{flag}={','.join(map(str, value))}"]
