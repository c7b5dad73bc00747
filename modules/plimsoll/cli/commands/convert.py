"""`convert SOURCE --to gguf|mlx [--quant Q8_0] [--output PATH]`"""

import argparse
from pathlib import Path

from plimsoll.core.folders import Folders

HELP = "Convert a model to GGUF or for MLX, or quantise it, and print the new path."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="SOURCE", help="A Hugging Face folder or hub id, an old GGML file, or a GGUF file."
    )
    parser.add_argument(
        "--to", type=str.lower, choices=["gguf", "mlx"], default="gguf", help="The format to write."
    )
    parser.add_argument(
        "--quant",
        help="Such as Q8_0 or Q4_K_M; for MLX, 4 or 8. Without it the weights keep their precision.",
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="PATH",
        help="The new file (or an existing folder for it); for MLX, the new folder. "
        "By default it goes in the models folder.",
    )


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.catalog import Catalog
    from plimsoll.cli.progress import terminal_work
    from plimsoll.options.settings import SettingsStore

    catalog = Catalog(folders, SettingsStore(folders.settings))
    convert = catalog.convert_to_mlx if arguments.to == "mlx" else catalog.convert
    with terminal_work() as work:
        facts = convert(arguments.source, arguments.output, arguments.quant, work)
    print(facts.path)
    return 0
