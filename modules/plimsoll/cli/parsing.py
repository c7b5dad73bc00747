"""From the command line to a command and its arguments."""

import argparse
import contextlib
import importlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn, Protocol

from plimsoll import __version__
from plimsoll.catalog.paths import path_from
from plimsoll.cli.flags.config_file import config_words, switch_words
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.installation import Installation
from plimsoll.options.declare import unknown_name
from plimsoll.options.settings import read_yaml_mapping
from plimsoll.textgen.flags import Translation
from plimsoll.textgen.flags_file import FLAGS_FILE, read_flags_file

COMMANDS = (
    "doctor",
    "download",
    "convert",
    "plan",
    "bench",
    "batch",
    "summarize",
    "compare",
    "export-chats",
    "import-textgen",
)
_DEFAULT_COMMAND = "serve"


class Command(Protocol):
    """A module in `commands/`."""

    HELP: str

    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, arguments: argparse.Namespace, folders: Folders) -> int: ...


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        command = Installation.locate().command(*self.prog.split()[1:], "--help")
        raise PlimsollError(f"{message[0].upper()}{message[1:]}. See `{command}`.")

    def format_help(self) -> str:
        if " " in self.prog:
            return super().format_help()
        lines = [f"  {name:<16}{_import(name).HELP}" for name in COMMANDS]
        return "\n".join([super().format_help(), "commands (each has its own --help):", *lines, ""])


def parse(argv: Sequence[str]) -> tuple[Command, argparse.Namespace]:
    """The arguments' `notices` are for the log."""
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
    translation, notices = Translation(), list[str]()
    named = list(words)  # with the switches that are turned off, which leave no word
    words = list(_checked(words, flags, translation))
    if config := _path_after("--config", words, parser):
        words = config_words(config, flags, words, _every_flag) + words
        named += [f"--{key.lstrip('-')}" for key in read_yaml_mapping(config)]
    if name == _DEFAULT_COMMAND and not {"-h", "--help", "--version"} & set(words):
        decided = {_destination(word, flags) for word in (*named, *words)}
        words = _standing_words(parser, words, decided, translation, notices) + words
    elif not _path_after("--user-data-dir", words, parser) and (moved := _standing_data_folder(parser)):
        words.insert(0, f"--user-data-dir={moved}")
    arguments = parser.parse_args(words)
    translation.finish(arguments)
    arguments.notices = notices + translation.notices()
    return _import(name), arguments


def _standing_words(
    parser: argparse.ArgumentParser,
    typed: list[str],
    decided: Collection[str | None],
    translation: Translation,
    notices: list[str],
) -> list[str]:
    """From the checkout's CMD_FLAGS.txt, and over that the data folder's, less what is `decided`."""
    flags = parser._option_string_actions

    def read(folder: Path) -> list[str]:
        path = folder / FLAGS_FILE
        if not (written := read_flags_file(path)):
            return []
        try:
            words = list(_checked(written, flags, translation))
            if parser.parse_args(words).config:
                raise PlimsollError("--config belongs on the command line.")
        except PlimsollError as error:
            raise PlimsollError(f"In {path}: {error}") from None
        words = _without(words, decided, flags)
        names = [word.partition("=")[0] for word in words if word.startswith("--")]  # a value may be a key
        notices.append(f"Using {path}: {' '.join(names) or 'nothing in it applies'}")
        return words

    checkout = Folders.locate().checkout
    under = read(checkout) if checkout else []
    data = Folders.locate(_path_after("--user-data-dir", under + typed, parser)).data
    over = read(data) if data != checkout else []
    return _without(under, {_destination(word, flags) for word in over}, flags) + over


def _standing_data_folder(parser: argparse.ArgumentParser) -> Path | None:
    """All that the other commands take from CMD_FLAGS.txt, so that they work on what the page shows."""
    usual, moved = Folders.locate(), None
    with contextlib.suppress(PlimsollError):  # serving will say what is wrong with the file
        for folder in filter(None, (usual.checkout, usual.data)):
            words = read_flags_file((moved or folder) / FLAGS_FILE)
            moved = _path_after("--user-data-dir", list(map(_with_dashes, words)), parser) or moved
    return moved


def _without(
    words: list[str], destinations: Collection[str | None], flags: Mapping[str, argparse.Action]
) -> list[str]:
    kept, keeping = [], True
    for word in words:
        if destination := _destination(word, flags):
            keeping = destination not in destinations
        if keeping:
            kept.append(word)
    return kept


def _destination(word: str, flags: Mapping[str, argparse.Action]) -> str | None:
    action = flags.get(_with_dashes(word).partition("=")[0])
    return action.dest if action else None


def _path_after(flag: str, words: list[str], parser: argparse.ArgumentParser) -> Path | None:
    finder = _Parser(prog=parser.prog, add_help=False, allow_abbrev=False)
    finder.add_argument(flag, dest="path", type=path_from)
    path: Path | None = finder.parse_known_args(words)[0].path
    return path


def _checked(
    words: list[str], flags: Mapping[str, argparse.Action], translation: Translation
) -> Iterator[str]:
    """Also lets a value begin with a dash, and a switch take true or false."""
    while words and words[0] != "--":
        word = words.pop(0)
        flag, equals, value = _with_dashes(word).partition("=")
        if not flag.startswith("--") or " " in flag:
            yield word
            continue
        if flag not in flags:
            loads = "--loader" in flags  # textgen's flags mean nothing to the other commands
            ours = translation.words_for(flag, value if equals else None, words) if loads else None
            if ours is None:
                raise PlimsollError(unknown_name("flag", flag, list(flags)))
            words[:0] = ours
            continue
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
    command: Command = importlib.import_module(f"plimsoll.cli.commands.{name.replace('-', '_')}")
    return command


def _with_dashes(word: str) -> str:
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if flag.startswith("--") and " " not in flag else word
