"""From the command line to a command and its arguments."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, Protocol

from plimsoll import __version__
from plimsoll.cli.config_file import config_words
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.declare import unknown_name

COMMANDS = ("doctor", "download", "convert", "plan", "batch", "compare")
_DEFAULT_COMMAND = "serve"


class Command(Protocol):
    """A module in this package."""

    HELP: str

    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, arguments: argparse.Namespace, folders: Folders) -> int: ...


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PlimsollError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def format_help(self) -> str:
        if " " in self.prog:
            return super().format_help()
        lines = [f"  {name:<10}{_import(name).HELP}" for name in COMMANDS]
        return "\n".join([super().format_help(), "commands (each has its own --help):", *lines, ""])


def parse(argv: Sequence[str]) -> tuple[Command, argparse.Namespace]:
    words = [_with_dashes(word) for word in argv]
    # Only flags that every command takes may stand before the command.
    at = 0
    while at < len(words) and words[at].partition("=")[0] in ("--user-data-dir", "--config", "--verbose"):
        at += 1 if "=" in words[at] or words[at] == "--verbose" else 2
    name = words.pop(at) if at < len(words) and not words[at].startswith("-") else _DEFAULT_COMMAND
    if name not in (*COMMANDS, _DEFAULT_COMMAND):
        raise PlimsollError(unknown_name("command", name, list(COMMANDS)))
    parser = build_parser(name)
    flags = parser._option_string_actions
    for word in words[: words.index("--") if "--" in words else None]:
        flag = word.partition("=")[0]
        if flag.startswith("--") and " " not in flag and flag not in flags:
            raise PlimsollError(unknown_name("flag", flag, list(flags)))
    finder = _Parser(prog=parser.prog, add_help=False, allow_abbrev=False)
    finder.add_argument("--config", type=Path)
    if config := finder.parse_known_args(words)[0].config:
        words = config_words(config, flags, words, _every_flag) + words
    return _import(name), parser.parse_args(words)


def build_parser(name: str) -> argparse.ArgumentParser:
    command = _import(name)
    default = name == _DEFAULT_COMMAND
    parser = _Parser(
        prog="plimsoll" if default else f"plimsoll {name}",
        usage="plimsoll [COMMAND] [FLAGS]" if default else None,
        description=command.HELP,
        allow_abbrev=False,  # a flag added later would break a script that relies on a prefix
    )
    parser.add_argument("--version", action="version", version=f"Plimsoll {__version__}")
    parser.add_argument(
        "--user-data-dir", type=Path, metavar="FOLDER", help="Where chats and settings are kept."
    )
    parser.add_argument(
        "--config", metavar="FILE", help="A YAML file of flags. The command line wins over it."
    )
    parser.add_argument("--verbose", action="store_true", help="Also log what the model libraries print.")
    command.add_arguments(parser)
    return parser


def _every_flag() -> set[str]:
    return {
        flag for name in (*COMMANDS, _DEFAULT_COMMAND) for flag in build_parser(name)._option_string_actions
    }


def _import(name: str) -> Command:
    command: Command = importlib.import_module(f"plimsoll.cli.{name}")
    return command


def _with_dashes(word: str) -> str:
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if flag.startswith("--") and " " not in flag else word
