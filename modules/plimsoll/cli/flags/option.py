"""A flag for each declared option."""

import argparse
from pathlib import Path
from typing import Any, TypeVar

from plimsoll.catalog.paths import is_folder, path_from
from plimsoll.core.wording import value_in_words
from plimsoll.options.declare import Option, Options
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

_MOST_SEQUENCES = 256
_Kind = TypeVar("_Kind", bound=Options)


def add_option_flags(parser: argparse.ArgumentParser, *kinds: type[Options]) -> None:
    for kind in kinds:
        group = parser.add_argument_group(f"{kind.__name__.removesuffix('Options').lower()} options")
        if kind is SamplingOptions:
            group.add_argument(
                "--preset", metavar="NAME", help="A preset's samplers, in place of the model's own."
            )
        if kind is LoadOptions:
            group.add_argument(
                "--lora-dir", type=_folder, metavar="FOLDER", help="Also look for adapters here."
            )
        for option in kind.declared().values():
            group.add_argument(
                *flag_names(option), dest=option.name, default=argparse.SUPPRESS, **_form(option)
            )
            for switch, value in option.about.switches.items():
                group.add_argument(
                    _flag(switch),
                    dest=option.name,
                    default=argparse.SUPPRESS,
                    action="store_const",
                    const=value,
                    help=f"The same as {_flag(option.name)} {value}.",
                )


def read_option_flags(arguments: argparse.Namespace, kind: type[_Kind]) -> _Kind:
    """Only those that were given count as set."""
    return kind().updated(
        {name: value for name, value in vars(arguments).items() if name in kind.model_fields}
    )


def read_sampling_flags(arguments: argparse.Namespace) -> dict[str, Any]:
    """For a Runtime or an App: the options that were given, and `preset`."""
    return read_option_flags(arguments, SamplingOptions).given() | {"preset": arguments.preset}


def read_load_flags(arguments: argparse.Namespace, rows: int = 1) -> LoadOptions:
    """With a sequence for each beam of each row, unless --n-seq says otherwise."""
    flags = read_option_flags(arguments, LoadOptions)
    needed = min(_MOST_SEQUENCES, rows * read_option_flags(arguments, SamplingOptions).num_beams)
    return flags.updated({"n_seq": needed} | flags.given()) if needed > flags.n_seq else flags


def flag_names(option: Option) -> list[str]:
    return [_flag(name) for name in (option.name, *option.about.aliases)]


def _folder(text: str) -> Path:
    if not is_folder(path := path_from(text)):
        raise argparse.ArgumentTypeError(f"{path} is not a folder")
    return path


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _form(option: Option) -> dict[str, Any]:
    text = option.about.help.replace("%", "%%")
    if option.kind is bool:
        default = value_in_words(option.default)
        return {"action": argparse.BooleanOptionalAction, "help": f"{text} {default} by default."}
    if option.about.names:
        return {"action": "extend", "nargs": "+", "metavar": "NAME", "help": text}
    if option.kind is tuple:
        return {"action": "append", "metavar": "TEXT", "help": f"{text} Give the flag once for each."}
    metavar = "|".join(option.choices) or {int: "N", float: "X"}.get(option.kind, "TEXT")
    return {"metavar": metavar, "help": f"{text} Default: {option.default}." if option.default else text}
