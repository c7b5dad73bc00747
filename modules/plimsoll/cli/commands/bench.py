"""`bench`: which load options are fastest for a model on this computer, or its perplexity on a text."""

import argparse
import json
import logging
import sys
import textwrap
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from plimsoll.catalog.paths import path_from
from plimsoll.cli.flags.extension import add_extensions_flag
from plimsoll.cli.flags.option import add_option_flags, read_option_flags
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions

if TYPE_CHECKING:
    from plimsoll.app import Runtime
    from plimsoll.tuning.search import Findings, Trial
    from plimsoll.tuning.speed import Speed

HELP = "Time threads, batch size, flash attention and GPU layers for a model, or measure its perplexity."
_BAR_WIDTH = 16
_LINE_WIDTH = 88


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="A name, a path or a hub id.")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--save", action="store_true", help="Keep the best options for this model.")
    task.add_argument(
        "--perplexity",
        type=path_from,
        metavar="FILE",
        help="Measure how well the model predicts this text, in place of its speed.",
    )
    parser.add_argument("--json", action="store_true", help="Print it as JSON.")
    add_extensions_flag(parser)
    add_option_flags(parser, LoadOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import Runtime

    with closing(Runtime(folders, read_option_flags(arguments, LoadOptions))) as runtime:
        runtime.start_extensions(arguments.extensions)
        print(_perplexity(arguments, runtime) if arguments.perplexity else _speeds(arguments, runtime))
    return 0


def _perplexity(arguments: argparse.Namespace, runtime: "Runtime") -> str:
    from plimsoll.cli.loading import load_in_terminal
    from plimsoll.cli.progress import terminal_work
    from plimsoll.documents.reading import read_file
    from plimsoll.tuning.perplexity import measure_perplexity
    from plimsoll.tuning.wording import describe_extent, format_perplexity

    with terminal_work() as work:
        text = read_file(arguments.perplexity, work=work, others=runtime.readers).text
        backend = load_in_terminal(runtime, arguments.model, None, work)
        found, name = measure_perplexity(backend, text, work), backend.status().name
    if arguments.json:
        return json.dumps({"model": name, "perplexity": asdict(found)}, indent=2)
    return f"{name}: perplexity {format_perplexity(found)} over {describe_extent(found)}."


def _speeds(arguments: argparse.Namespace, runtime: "Runtime") -> str:
    from plimsoll.cli.progress import terminal_work
    from plimsoll.engine.remembered import RememberedOptions
    from plimsoll.tuning.run import tune

    flags = runtime.models.default_options
    if arguments.save and runtime.settings.problem:
        raise PlimsollError(
            "--save cannot write the settings as they are. Mend that file, or leave --save out."
        )
    if not arguments.verbose:  # each trial would tell of its load and its replies
        for name in ("reply_log", "local_worker"):
            logging.getLogger(f"plimsoll.engine.{name}").disabled = True
    with terminal_work() as work:
        facts = runtime.catalog.resolve(arguments.model, work)
        found = tune(runtime.stand, facts, runtime.models.options_for(facts), work, held=flags.given())
    saves = bool(arguments.save and found.changes)
    if saves:
        RememberedOptions(runtime.catalog, runtime.settings, flags, remembers=False).keep(
            facts, found.changes
        )
    if arguments.json:
        return json.dumps({"model": facts.name, **_as_json(found), "saved": saves}, indent=2)
    return _as_text(facts.name, found, saves)


def _as_json(found: "Findings") -> dict[str, Any]:
    def speed(measured: "Speed | None") -> dict[str, Any] | None:
        return asdict(measured.usual) | asdict(measured) if measured else None

    return {
        "device": found.device,
        "notices": found.notices,
        **asdict(found.workload),
        "before": speed(found.before),
        "after": speed(found.after),
        "changes": found.changes,
        "trials": [
            {
                "option": sweep.option,
                "value": trial.candidate.value,
                "label": trial.candidate.label,
                "speed": speed(trial.speed),
                "problem": trial.problem or None,
                "present": trial.candidate.is_present,
                "best": trial.is_best,
            }
            for sweep in found.sweeps
            for trial in sweep.trials
        ],
    }


def _as_text(name: str, found: "Findings", saved: bool) -> str:
    from plimsoll.tuning.wording import describe_outcome, describe_workload

    lines = [name, *found.notices, textwrap.fill(describe_workload(found), _LINE_WIDTH), ""]
    for sweep in found.sweeps:
        lines.append(f"{sweep.title:<22}{'Reading':<{_BAR_WIDTH + 10}}Writing")
        lines += [*(_row(trial, found) for trial in sweep.trials), ""]
    lines.append(describe_outcome(found))
    if saved:
        lines.append(
            "Saved for this model. The Model tab's form shows these options, and can change them back."
        )
    elif found.changes:
        lines.append(f"Use {_as_flags(found)}, or run this again with --save.")
    return "\n".join(lines)


def _row(trial: "Trial", found: "Findings") -> str:
    from plimsoll.tuning.wording import format_rate, top_speeds

    label = f"  {trial.candidate.label:<20}"
    if not trial.speed:
        return label + " ".join(trial.problem.split())
    block = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    usual, top = trial.speed.usual, top_speeds(found)
    cells = [
        f"{format_rate(rate):>7} {block * max(1, round(_BAR_WIDTH * rate / most)):<{_BAR_WIDTH}}  "
        for rate, most in ((usual.reading, top.reading), (usual.writing, top.writing))
    ]
    marks = ["best"] * trial.is_best + ["present"] * trial.candidate.is_present
    return f"{label}{''.join(cells)}{', '.join(marks)}".rstrip()


def _as_flags(found: "Findings") -> str:
    def flag(name: str, value: object) -> str:
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no-{name}"
        return f"--{name} {'auto' if value is None else value}"

    return " ".join(flag(name.replace("_", "-"), value) for name, value in found.changes.items())
