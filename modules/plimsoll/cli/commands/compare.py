"""`compare`: two loaders' greedy replies, side by side."""

import argparse
import json
import logging
import tempfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from plimsoll.cli.flags.extension import add_extensions_flag
from plimsoll.cli.flags.option import add_option_flags, read_option_flags, read_sampling_flags
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

if TYPE_CHECKING:
    from plimsoll.engine.comparison import Comparison, Side

HELP = "Show two loaders' greedy tokens side by side, and where they part."
_log = logging.getLogger(__name__)
_DEFAULT_TOKENS = 32
_VERDICTS = {
    "nothing": "The tokenizers agree, and so do the models.",
    "models": "The tokenizers agree; the models differ. Rounding and quantising can do that at a near tie: "
    "try --dtype float32 and unquantised weights.",
    "tokenizers": "The tokenizers differ. Given the same prompt ids, the models agree.",
    "both": "The tokenizers differ, and given the same prompt ids the models differ too.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        required=True,
        action="append",
        help="A name, a path or a hub id. Give the flag twice for a file of each loader's own.",
    )
    parser.add_argument("--loaders", required=True, metavar="A,B", help="Such as transformers,mlx.")
    parser.add_argument("--prompt", required=True, metavar="TEXT", help="Raw text to continue.")
    parser.add_argument("--json", action="store_true", help="Print it as JSON.")
    add_extensions_flag(parser)
    add_option_flags(parser, LoadOptions, SamplingOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import Runtime
    from plimsoll.cli.loading import load_in_terminal
    from plimsoll.cli.progress import terminal_work
    from plimsoll.engine.comparison import compare, run_side

    flags = read_option_flags(arguments, LoadOptions)
    loads = [flags.updated({"loader": name}) for name in arguments.loaders.split(",")]
    if len(loads) != 2 or len(arguments.model) > 2:
        raise PlimsollError("Name two loaders, as in --loaders transformers,mlx, and one model or two.")
    sides: list[Side] = []
    with (
        tempfile.TemporaryDirectory(prefix="plimsoll-") as scratch,
        closing(Runtime(folders, None, read_sampling_flags(arguments))) as runtime,
        terminal_work() as work,
    ):
        runtime.start_extensions(arguments.extensions)
        for options in loads:
            runtime.loaders.require_known(options.loader)
        # Not the models' own: a penalty that only one side's files recommend would part them.
        sampling = runtime.parameters.for_programs(None).options
        sampling = sampling.updated({"max_new_tokens": sampling.max_new_tokens or _DEFAULT_TOKENS})
        for name, options in zip([arguments.model[0], arguments.model[-1]], loads, strict=True):
            loader = runtime.loaders.named(options.loader) if options.loader else None
            if loader and loader.needs_gguf and runtime.catalog.resolve(name, work).format != "gguf":
                _log.info(
                    "%s reads only GGUF, so it gets a temporary, unquantised copy of %s.", loader.name, name
                )
                quant = "F32" if options.dtype == "float32" else None
                name = str(runtime.catalog.convert(name, Path(scratch), quant, work).path)
                options = options.updated({"dtype": None})
            backend = load_in_terminal(runtime, name, options, work)
            sides.append(run_side(backend, arguments.prompt, sampling, *sides))
    comparison = compare(*sides)
    print(json.dumps(asdict(comparison), indent=2) if arguments.json else _as_text(comparison))
    return 0


def _as_text(comparison: "Comparison") -> str:
    sides = comparison.sides
    titles = [f"{side.loader} ({side.precision})" for side in sides]
    length = max(len(side.token_ids) for side in sides)
    columns = [
        [title, *(_cell(side, at) for at in range(length))] for title, side in zip(titles, sides, strict=True)
    ]
    width = max(map(len, columns[0])) + 3
    lines = []
    for row, (left, right) in enumerate(zip(*columns, strict=True)):
        mark = "   <- they part here" if row - 1 == comparison.replies_part_at else ""
        lines.append(f"{row or '':>4}  {left:<{width}}{right}{mark}")
    lines += ["", *(f"{title}: {side.text!r}" for title, side in zip(titles, sides, strict=True)), ""]
    if comparison.prompts_part_at is None:
        lines.append(f"Both read the prompt as {sides[0].prompt_ids}.")
    else:
        lines += [f"{side.loader} read the prompt as {side.prompt_ids}." for side in sides]
        lines.append(f"The prompts part at token {comparison.prompts_part_at + 1}.")
    if comparison.replies_part_at is None:
        lines.append(f"The replies are identical ({length} tokens).")
    else:
        lines.append(f"The replies part at token {comparison.replies_part_at + 1}.")
    return "\n".join([*lines, _VERDICTS[comparison.differ]])


def _cell(side: "Side", at: int) -> str:
    return f"{side.token_ids[at]:>6} {side.pieces[at]!r}" if at < len(side.token_ids) else "       (ended)"
