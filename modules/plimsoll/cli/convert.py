"""`convert SOURCE --to gguf [--quant Q8_0] [--output PATH]`"""

import argparse
from pathlib import Path

from plimsoll.core.folders import Folders

HELP = "Convert a model to GGUF, or quantise it, and print the new file's path."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="A Hugging Face folder or hub id, an old GGML file, or a GGUF file."
    )
    parser.add_argument("--to", type=str.lower, choices=["gguf"], default="gguf", help="The format to write.")
    parser.add_argument(
        "--quant", help="Such as Q8_0 or Q4_K_M. Without it the weights keep their precision."
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="PATH",
        help="The new file, or an existing folder for it. By default it goes in the models folder.",
    )


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.catalog import Catalog
    from plimsoll.cli.progress import terminal_work
    from plimsoll.options.settings import SettingsStore

    catalog = Catalog(folders, SettingsStore(folders.settings))
    with terminal_work() as work:
        facts = catalog.convert(arguments.source, arguments.output, arguments.quant, work)
    print(facts.path)
    return 0
