"""`download REPO[:QUANT]`"""

import argparse
import sys

from plimsoll.core.folders import Folders

HELP = "Fetch a model from Hugging Face and print its path."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "repository",
        metavar="REPO[:QUANT]",
        help="owner/repo, or the address of its page. Of a GGUF repository one quant is fetched: "
        "the one named, or else Q4_K_M or the nearest to it.",
    )


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.catalog import Catalog
    from plimsoll.cli.progress import terminal_work
    from plimsoll.options.settings import SettingsStore

    with terminal_work() as work:
        facts = Catalog(folders, SettingsStore(folders.settings)).download(arguments.repository, work)
    if facts.problem:
        print(f"Downloaded, but it cannot be loaded. {facts.problem}", file=sys.stderr)
    print(facts.path)
    return 0
