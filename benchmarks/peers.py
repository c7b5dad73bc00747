"""Plimsoll beside llama-server, Ollama and a bare llama_decode loop, on one GGUF file.

Each server is started on a loopback port with the same threads, context and sampling, and is timed at the
client. A ratio above 1 means that Plimsoll is ahead: it is the median of the rounds' ratios, and the
lowest and the highest follow it. The exit status is 1 if a target is missed or a peer fails.

python benchmarks/peers.py MODEL.gguf --llama-server PROGRAM --ollama PROGRAM --other-model SMALL.gguf
"""

import argparse
import contextlib
import json
import os
import signal
import sys
import tempfile
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "modules"))

from peers_harness.lineup import NAMES, PLIMSOLL, Lineup, Programs
from peers_harness.peer import Setup
from peers_harness.report import Result, result_of
from peers_harness.rows import ROWS
from peers_harness.turns import play
from peers_harness.work import API, PAGE, Sizes, Work

USUAL, QUICK = Sizes(reply=64, prompt=1000), Sizes(reply=12, prompt=300)  # the disk keeps no shorter chat


def existing(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text).absolute()


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"it must be at least {least}")
        return int(text)

    return number


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"there is no {unknown[0]!r}; choose from {', '.join(known)}")
        return list(dict.fromkeys(text.split(",")))

    return names


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("model", type=existing)
    add("--llama-server", type=existing, metavar="PROGRAM", help="built from the same source as the wheel")
    add("--ollama", type=existing, metavar="PROGRAM")
    add("--other-model", type=existing, metavar="GGUF", help="what the row `switch` switches to")
    add("--rows", type=some_of(ROWS), help=f"some of {','.join(ROWS)}")
    add("--peers", type=some_of(NAMES), help=f"some of {','.join(NAMES[1:])}")
    add("--rounds", type=at_least(1), help="in place of each row's own number")
    add("--threads", type=at_least(1), default=psutil.cpu_count(logical=False) or os.cpu_count())
    add("--prompt-tokens", type=at_least(100), help=f"of the fresh prompt and the long chat: {USUAL.prompt}")
    add("--quick", action="store_true", help="one tiny round, to see that everything runs")
    add("--json", type=Path, metavar="FILE", help="written after every row")
    arguments = parser.parse_args()
    arguments.programs = programs = Programs(arguments.llama_server, arguments.ollama)
    for name in arguments.peers or ():
        if flag := programs.missing_flag(name):
            parser.error(f"{name} needs {flag}")
    for program in filter(None, (programs.llama_server, programs.ollama)):
        if not os.access(program, os.X_OK):
            parser.error(f"{program} is not a program")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"there is no folder {arguments.json.parent} for --json")
    if arguments.other_model and arguments.other_model.name == arguments.model.name:
        parser.error("--other-model must be another model, with another file name")
    if "switch" in (arguments.rows or ()) and not arguments.other_model:
        parser.error("the row switch needs --other-model")
    return arguments


def main() -> int:
    arguments = read_arguments()
    sizes = QUICK if arguments.quick else USUAL
    sizes = Sizes(sizes.reply, arguments.prompt_tokens or sizes.prompt)
    peers = arguments.peers or [name for name in NAMES if not arguments.programs.missing_flag(name)]
    present = {*peers, PLIMSOLL, PAGE, API}
    conditions = {"model": arguments.model.name, "threads": arguments.threads, "context": sizes.context}
    print(", ".join(f"{name} {value}" for name, value in conditions.items()), flush=True)
    results: dict[str, Result] = {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as held:
        setup = Setup(arguments.model, arguments.other_model, arguments.threads, sizes.context, Path(folder))
        work = Work(Lineup(setup, arguments.programs, held), sizes, held)
        for name in arguments.rows or ROWS:
            row = ROWS[name]
            matches = [match for match in row.matches if {match.ours, match.theirs} <= present]
            if not matches or (name == "switch" and not setup.other_model):
                lacking = "--other-model" if matches else f"a peer such as {row.matches[0].theirs}"
                print(f"\n{name}: left out, for lack of {lacking}", flush=True)
                continue
            rounds = arguments.rounds or (1 if arguments.quick else row.rounds)
            results[name] = result_of(row, matches, play(row, matches, rounds, work))
            print(f"\n{name}: ", "\n".join(results[name].lines()), sep="", flush=True)
            if arguments.json:
                rows = {name: asdict(result) for name, result in results.items()}
                arguments.json.write_text(json.dumps(conditions | {"rows": rows}, indent=1))
    return 0 if all(result.met for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
