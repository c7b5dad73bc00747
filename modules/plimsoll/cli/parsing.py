"""From the command line to a command and its arguments."""

import argparse
import importlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn, Protocol

from plimsoll import __version__
from plimsoll.catalog.paths import path_from
from plimsoll.cli.config_file import config_words, switch_words
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.declare import unknown_name

COMMANDS = ("doctor", "download", "convert", "plan", "bench", "batch", "summarize", "compare", "export-chats")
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
        lines = [f"  {name:<14}{_import(name).HELP}" for name in COMMANDS]
        return "\n".join([super().format_help(), "commands (each has its own --help):", *lines, ""])


def parse(argv: Sequence[str]) -> tuple[Command, argparse.Namespace]:
    words = list(argv)
    # Only flags that every command takes may stand before the command.
    at = 0
    while at < len(words) and _with_dashes(words[at]).partition("=")[0] in (
        "--user-data-dir",
        "--config",
        "--verbose",
    ):
        at += 1 if "=" in words[at] or words[at] == "--verbose" else 2
    name = words.pop(at) if at < len(words) and not words[at].startswith("-") else _DEFAULT_COMMAND
    if name not in (*COMMANDS, _DEFAULT_COMMAND):
        raise PlimsollError(unknown_name("command", name, list(COMMANDS)))
    parser = build_parser(name)
    flags = parser._option_string_actions
    words = list(_checked(words, flags))
    finder = _Parser(prog=parser.prog, add_help=False, allow_abbrev=False)
    finder.add_argument("--config", type=path_from)
    if config := finder.parse_known_args(words)[0].config:
        words = config_words(config, flags, words, _every_flag) + words
    return _import(name), parser.parse_args(words)


def _checked(words: list[str], flags: Mapping[str, argparse.Action]) -> Iterator[str]:
    """Also lets a value begin with a dash, and a switch take true or false."""
    while words and words[0] != "--":
        word = words.pop(0)
        flag, equals, value = _with_dashes(word).partition("=")
        if not flag.startswith("--") or " " in flag:
            yield word
            continue
        if flag not in flags:
            raise PlimsollError(unknown_name("flag", flag, list(flags)))
        following = words[0] if words and not equals else None
        if flags[flag].nargs == "+":
            yield flag + equals + value
        elif flags[flag].nargs != 0:
            takes_it = following is not None and _with_dashes(following).partition("=")[0] not in flags
            yield f"{flag}={words.pop(0)}" if takes_it else flag + equals + value
        elif (value if equals else following or "").lower() in ("true", "false"):
            yield from switch_words(flag, flags[flag], (value if equals else words.pop(0)).lower() == "true")
        else:
            yield flag + equals + value
    yield from words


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
        "--user-data-dir", type=path_from, metavar="FOLDER", help="Where chats and settings are kept."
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
    command: Command = importlib.import_module(f"plimsoll.cli.{name.replace('-', '_')}")
    return command


def _with_dashes(word: str) -> str:
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if flag.startswith("--") and " " not in flag else word
