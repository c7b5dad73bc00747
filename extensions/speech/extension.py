"""Dictate your messages, and have replies read aloud. It adds OpenAI's audio routes to the API."""

import platform
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from plimsoll.extension import Handle, Problem, Setting, hook

from .downloads import Downloads
from .listening import DEFAULT_WHISPER, WHISPERS, Listener
from .speaking import DEFAULT_VOICE, Speaker

if TYPE_CHECKING:
    from fastapi import APIRouter

_PAGE_FILES = Path(__file__).with_name("page")
_SCRIPTS = ("parts.js", "sentences.js", "voice.js", "reading.js", "dictation.js")  # they share one scope
_shared_downloads = cache(Downloads)


@hook
def settings() -> list[Setting]:
    return [
        Setting(
            "whisper",
            DEFAULT_WHISPER,
            "Model for dictation",
            "A larger one errs less, and is slower.",
            tuple(WHISPERS),
        ),
        Setting(
            "language",
            "",
            "Language that you speak",
            "Such as en or German. Leave it empty to have it detected.",
        ),
        Setting(
            "voice",
            DEFAULT_VOICE,
            "Voice",
            "A Piper voice, such as de_DE-thorsten-medium, or the path of an .onnx file.",
        ),
        Setting("speed", 1.0, "Speed of the voice", "From 0.25 to 4."),
        Setting("idle_minutes", 10.0, "Unload after idle minutes", "With 0 the models stay loaded."),
    ]


@hook
def setup(app: Handle) -> None:
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        raise Problem("It needs PyTorch and ONNX Runtime, which are no longer made for Intel Macs.")
    for module in ("av", "piper"):
        if not find_spec(module):
            raise ModuleNotFoundError(f"No module named {module!r}")
    for model in _models(app):
        try:
            model.fetch_default()
        except Problem as problem:  # it stays on, or the setting at fault could not be mended
            app.notify(str(problem))


@hook
def teardown(app: Handle) -> None:
    _downloads(app).cancel()


@hook
def routes(app: Handle, router: "APIRouter") -> None:
    from .audio_api import add_routes  # here, so that commands without a server do not wait for FastAPI

    add_routes(router, *_models(app))


@hook
def page_routes(app: Handle, router: "APIRouter") -> None:
    from .page_api import add_routes

    add_routes(router, *_models(app), _downloads(app))


@hook
def css() -> str:
    return (_PAGE_FILES / "style.css").read_text(encoding="utf-8")


@hook
def js() -> str:
    return "\n".join((_PAGE_FILES / name).read_text(encoding="utf-8") for name in _SCRIPTS)


def _downloads(app: Handle) -> Downloads:
    return _shared_downloads(app.notify, app.withdraw)


def _models(app: Handle) -> tuple[Listener, Speaker]:
    return Listener(app, _downloads(app)), Speaker(app, _downloads(app))
