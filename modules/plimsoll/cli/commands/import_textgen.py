"""`import-textgen`: moving in from text-generation-webui."""

import argparse
import sys
from contextlib import closing

from plimsoll.cli.progress import terminal_work
from plimsoll.core.folders import Folders

HELP = "Bring chats, characters, presets, settings and models over from text-generation-webui."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="textgen's folder, or its user_data. It is only read.")


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.catalog import Catalog
    from plimsoll.options.settings import SettingsStore
    from plimsoll.prompts.renderer import Renderer
    from plimsoll.prompts.template_choices import TemplateChoices
    from plimsoll.textgen.importing.move import Home
    from plimsoll.textgen.importing.run import import_textgen

    settings = SettingsStore(folders.settings)
    with closing(Renderer()) as renderer, terminal_work() as work:
        templates = TemplateChoices(folders.data / "instruction-templates", settings, renderer)
        home = Home(folders, settings, Catalog(folders, settings), templates)
        report = import_textgen(arguments.folder, home, work)
    print(report.as_text(), end="", flush=True)
    if report.came:
        print("\nIf Plimsoll is running, restart it to see all of this.", file=sys.stderr)
    return 0
