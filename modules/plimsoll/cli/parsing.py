"""From the command line to a command and its arguments."""

import argparse
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn, Protocol

from plimsoll import __version__
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.declare import unknown_name

COMMANDS = ("doctor", "download", "convert")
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
    # Only the flag that every command takes may stand before the command.
    at = (
        2
        if words[:1] == ["--user-data-dir"]
        else 1
        if words and words[0].startswith("--user-data-dir=")
        else 0
    )
    name = words.pop(at) if at < len(words) and not words[at].startswith("-") else _DEFAULT_COMMAND
    if name not in (*COMMANDS, _DEFAULT_COMMAND):
        raise PlimsollError(unknown_name("command", name, list(COMMANDS)))
    parser = build_parser(name)
    flags = parser._option_string_actions
    for word in words[: words.index("--") if "--" in words else None]:
        flag = word.partition("=")[0]
        if flag.startswith("--") and " " not in flag and flag not in flags:
            raise PlimsollError(unknown_name("flag", flag, list(flags)))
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
    parser.add_argument("--verbose", action="store_true", help="Also log what the model libraries print.")
    command.add_arguments(parser)
    return parser


def _import(name: str) -> Command:
    command: Command = importlib.import_module(f"plimsoll.cli.{name}")
    return command


def _with_dashes(word: str) -> str:
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if flag.startswith("--") and " " not in flag else word
