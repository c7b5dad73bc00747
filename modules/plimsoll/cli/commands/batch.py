"""`batch`: run a file of prompts."""

import argparse
import logging
import os
from contextlib import closing

from plimsoll.catalog.paths import path_from
from plimsoll.cli.flags.extension import add_extensions_flag
from plimsoll.cli.flags.option import (
    add_option_flags,
    read_option_flags,
    read_sampling_flags,
)
from plimsoll.cli.flags.remote import MODEL_HELP, read_local_flags, require_model
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.batch import BatchOptions
from plimsoll.options.load import LoadOptions
from plimsoll.options.remote import RemoteOptions
from plimsoll.options.sampling import SamplingOptions

HELP = "Run each prompt of a text, JSONL or CSV file. An interrupted run resumes."
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=MODEL_HELP)
    parser.add_argument(
        "--input",
        required=True,
        type=path_from,
        metavar="FILE",
        help="A raw prompt on each line; or .jsonl with prompt or messages; or .csv with a prompt column.",
    )
    parser.add_argument(
        "--output",
        required=True,
        type=path_from,
        metavar="FILE",
        help="A line for each row; or .jsonl; or .csv.",
    )
    add_extensions_flag(parser)
    add_option_flags(parser, BatchOptions, LoadOptions, RemoteOptions, SamplingOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import Runtime
    from plimsoll.batches.rows import parse_rows, read_text
    from plimsoll.batches.run import Batch, BatchRun
    from plimsoll.cli.loading import load_as_flagged
    from plimsoll.cli.progress import terminal_work

    require_model(arguments)
    options = read_option_flags(arguments, BatchOptions)
    sampling_flags = read_sampling_flags(arguments)
    source, output = arguments.input, arguments.output
    rows = parse_rows(read_text(source), source.name, options.column)
    if output.exists() and (output.samefile(source) or not output.is_file()):
        raise PlimsollError(f"--output must name a file other than the input, which {output} is not.")
    if not os.access(next(path for path in (output, *output.parents) if path.exists()), os.W_OK):
        raise PlimsollError(f"{output} cannot be written. Choose another --output.")
    flags = read_local_flags(arguments, options.batch_rows)
    with closing(Runtime(folders, flags, sampling_flags)) as runtime, terminal_work() as work:
        runtime.start_extensions(arguments.extensions)
        backend = load_as_flagged(runtime, arguments, work)
        sampling = runtime.parameters.for_programs(backend.wait_until_ready().facts).options
        summary = BatchRun(
            Batch(rows, output, sampling, options), backend, runtime.renderer, work, _tell, runtime.extensions
        ).run()
    _log.info("%s", summary)
    print(output)
    return 1 if summary.failed else 0


def _tell(message: str) -> None:
    _log.warning("%s", message)
