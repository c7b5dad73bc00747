"""Writes docs/options.md from the declarations."""

import argparse
from collections.abc import Iterable

from plimsoll.cli.flags.option import flag_names
from plimsoll.cli.parsing import COMMANDS, build_parser
from plimsoll.loaders.registry import all_loaders
from plimsoll.options.batch import BatchOptions
from plimsoll.options.declare import Option, Options
from plimsoll.options.load import LoadOptions
from plimsoll.options.remote import RemoteOptions
from plimsoll.options.sampling import SamplingOptions

_INTRODUCTION = """\
# Commands and options

<!-- Written by `python -m plimsoll.cli.reference`; change the declarations, not this file. -->

```sh
./start.sh [FLAGS]            # serves the page
./start.sh COMMAND [FLAGS]    # does one job and ends; each command has a --help
```

`./start.sh`, `python server.py` and `plimsoll` are one program, but only `./start.sh` has
[`setup`, `update` and `test`](install.md#commands). Results go to standard output, and progress and logs to
standard error. `-` and `_` are the same in a flag, and `--no-NAME` turns off a switch among the load and
sampling options. [textgen's flags](from-textgen.md#flags) are accepted too.

## For every command

| Flag | Meaning |
|---|---|
| `--user-data-dir FOLDER` | Use this [data folder](data.md). |
| `--config FILE` | Read flags from a YAML file. |
| `--verbose` | Also log what the model libraries print. |
| `--help`, `--version` | Print that, and end. |

The keys of a `--config` file are flags, in any of their spellings. The command line wins over the file.
Keys that belong to other commands are ignored, so one file can serve them all.

```yaml
model: HuggingFaceTB/SmolLM2-360M-Instruct
n_ctx: 8192
do_sample: false
stop: ["###", "\\n\\n"]
```
"""
_EVERY_COMMAND = ("help", "version", "user_data_dir", "config", "verbose")
_SECTIONS: tuple[tuple[str, type[Options], str], ...] = (
    (
        "Loading",
        LoadOptions,
        "A change to one of these needs a new load. `--lora-dir FOLDER` names a further folder of\n"
        "[adapters](adapters.md).",
    ),
    ("Remote server", RemoteOptions, "See [models on another computer](remote.md)."),
    (
        "Sampling",
        SamplingOptions,
        "These and `--preset NAME` hold for one run, and win over what the model recommends: see\n"
        "[which sampling applies](sampling.md#which-sampling-applies).",
    ),
    ("Batches", BatchOptions, "See [running a file of prompts](batch.md#running-a-file-of-prompts)."),
)


def options_page() -> str:
    parts = [_INTRODUCTION, f"## Serving\n\n{_own_flags(build_parser('serve'))}", "## Commands\n"]
    for name in COMMANDS:
        parser = build_parser(name)
        parts.append(f"### {name}\n\n{parser.description}\n\n{_own_flags(parser)}")
    parts += [f"## {title}\n\n{about}\n\n{_table(kind)}" for title, kind, about in _SECTIONS]
    return "\n".join(parts)


def _own_flags(parser: argparse.ArgumentParser) -> str:
    """Those that no other section lists, and then links to the sections that apply."""
    destinations = [action.dest for action in parser._actions]
    listed = {*_EVERY_COMMAND, "preset", "lora_dir"}
    links = []
    for title, kind, _ in _SECTIONS:
        if set(kind.declared()) <= set(destinations):
            listed.update(kind.declared())
            links.append(f"[{title}](#{title.lower().replace(' ', '-')})")
    rows = [_row([_written(each), each.help or ""]) for each in parser._actions if each.dest not in listed]
    more = f"\nIt also takes the options under {', '.join(links)}.\n" if links else ""
    return "| Argument | Meaning |\n|---|---|\n" + "".join(rows) + more


def _written(action: argparse.Action) -> str:
    value = "|".join(action.choices) if action.choices else action.metavar or action.dest.upper()
    if not action.option_strings:
        return f"`{value}`"
    form = {0: "", "?": f" [{value}]", "+": f" {value}..."}.get(action.nargs, f" {value}")
    return ", ".join(f"`{flag}{form}`" for flag in action.option_strings)


def _row(cells: Iterable[str]) -> str:
    escaped = [cell.replace("|", "\\|") for cell in cells]
    return f"| {' | '.join(escaped)} |\n"


def _table(kind: type[Options]) -> str:
    rows = [_row(_cells(option, kind)) for option in kind.declared().values()]
    return "| Flag | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def _cells(option: Option, kind: type[Options]) -> list[str]:
    switches = [f"--{name.replace('_', '-')}" for name in option.about.switches]
    meaning = [option.about.help]
    if option.choices:
        meaning.append(f"One of {', '.join(f'`{choice}`' for choice in option.choices)}.")
    takers = [name for name, loader in all_loaders().items() if option.name in loader.option_names]
    if kind is LoadOptions and 0 < len(takers) < len(all_loaders()):
        meaning.append(f"For {' and '.join(takers)}.")
    flags = ", ".join(f"`{flag}`" for flag in flag_names(option) + switches)
    return [flags, _default(option), " ".join(meaning)]


def _default(option: Option) -> str:
    if option.default is None:
        return "automatic"
    if option.default == "":
        return "none"
    if option.kind is bool:
        return "on" if option.default else "off"
    if option.kind in (tuple, dict):
        return ", ".join(f"`{repr(item)[1:-1]}`" for item in option.default) or "none"
    return f"{option.default:g}" if option.kind is float else str(option.default)


if __name__ == "__main__":
    print(options_page(), end="")
