"""The public surface, a line for each thing: `python -m tests.stability.surface > docs/surface.txt`."""

import dataclasses
import inspect
import tempfile
from contextlib import closing
from pathlib import Path

from plimsoll import extension
from plimsoll.access.rules import Access
from plimsoll.api.routes_extensions import _AUDIO_PATHS
from plimsoll.api.site import build_api
from plimsoll.app import App
from plimsoll.cli.parsing import COMMANDS, build_parser
from plimsoll.core.folders import Folders
from plimsoll.extension import hooks
from plimsoll.options.settings import Settings

LISTING = Path(__file__).parents[2] / "docs" / "surface.txt"


def flags():
    """By flag, since most are shared: a command may be added to a line, never taken from it."""
    commands = {}
    for command in ("serve", *COMMANDS):
        for flag in build_parser(command)._option_string_actions:
            commands.setdefault(flag, []).append(command)
    return [f"flag {flag}: {' '.join(names)}" for flag, names in commands.items()]


def routes():
    with tempfile.TemporaryDirectory() as data, closing(App(Folders.locate(Path(data)))) as app:
        paths = build_api(app, lambda: True, Access()).openapi()["paths"]
    paths |= {path: ["post"] for path in _AUDIO_PATHS}  # described only while an extension serves them
    return [f"route {method.upper()} {path}" for path, methods in paths.items() for method in methods]


def _arguments(function):
    parameters = inspect.signature(function).parameters.values()
    named = (each.name + "=" * (each.default is not each.empty) for each in parameters if each.name != "self")
    return " ".join(named)


def plugin_api():
    (specs,) = (each for each in vars(hooks).values() if inspect.isclass(each) and hasattr(each, "teardown"))
    lines = [f"hook {name}: {_arguments(spec)}" for name, spec in vars(specs).items() if name[0] != "_"]
    for name in extension.__all__:
        value = getattr(extension, name)
        lines.append(f"extension {name}: {_arguments(value) if dataclasses.is_dataclass(value) else ''}")
        for member, found in vars(value).items() if inspect.isclass(value) else ():
            if member[0] != "_" and (inspect.isfunction(found) or isinstance(found, property)):
                lines.append(f"extension {name}.{member}: {_arguments(found) if callable(found) else ''}")
    return lines


def surface():
    settings = [f"setting {name}" for name in Settings.model_fields]
    return sorted(line.rstrip(": ") for line in (*flags(), *routes(), *plugin_api(), *settings))


if __name__ == "__main__":
    print("\n".join(surface()))
