"""The default command: serve the page."""

import argparse
import contextlib
import errno
import logging
import math
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Mapping
from typing import TYPE_CHECKING

from plimsoll.cli.option_flags import add_option_flags, read_load_flags, read_sampling_flags
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions

if TYPE_CHECKING:
    from plimsoll.engine.backend import Backend

HELP = "With no command, Plimsoll serves its page."
_log = logging.getLogger(__name__)
_DEFAULT_PORT = 7860


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="A model to load at the start: a name, a path or a hub id.")
    parser.add_argument(
        "--listen-port", type=int, metavar="PORT", help=f"Default: {_DEFAULT_PORT}, or the next free one."
    )
    parser.add_argument(
        "--auto-launch",
        action=argparse.BooleanOptionalAction,
        help="Open the page in a browser. Default: when started from a terminal on a desktop.",
    )
    parser.add_argument(
        "--idle-timeout",
        type=_minutes,
        default=0,
        metavar="MINUTES",
        help="Unload the model after this long idle; the next message loads it again. Default: 0, never.",
    )
    add_option_flags(parser, LoadOptions, SamplingOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import App

    load_flags = read_load_flags(arguments)
    sampling_flags = read_sampling_flags(arguments)
    launch = arguments.auto_launch
    if launch is None:
        launch = sys.stderr.isatty() and on_a_desktop(sys.platform, os.environ)
    with (
        contextlib.suppress(KeyboardInterrupt),
        _bind(arguments.listen_port) as listener,
        contextlib.closing(App(folders, load_flags, sampling_flags, arguments.idle_timeout)) as app,
    ):
        # The model loads in its own process while this one imports Gradio.
        first = app.models.load(arguments.model) if arguments.model else None
        import uvicorn

        from plimsoll.web.site import build_site

        ready = threading.Event()
        site = build_site(app, ready.is_set if first else lambda: True)
        server = uvicorn.Server(uvicorn.Config(site, log_level="warning", timeout_graceful_shutdown=2))

        def accompany() -> None:
            while not server.started:
                time.sleep(0.01)
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            _log.info("Plimsoll is at %s (Ctrl-C stops it).", address)
            if launch:
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            if first and _fails_to_load(first):
                server.should_exit = True
            else:
                ready.set()

        if not (first and first.status().state == "failed"):
            threading.Thread(target=accompany, daemon=True).start()
            server.run([listener])
        if first and first.status().state == "failed":
            raise PlimsollError(first.status().error)
    return 0


def on_a_desktop(platform: str, environment: Mapping[str, str]) -> bool:
    if "SSH_CONNECTION" in environment:
        return False
    return platform == "darwin" or bool(environment.get("DISPLAY") or environment.get("WAYLAND_DISPLAY"))


def _minutes(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"it must be a number of minutes, 0 or more, not {text!r}")


def _fails_to_load(backend: "Backend") -> bool:
    """A load that the user cancels or replaces on the page has not failed."""
    if backend.status().state == "loading":  # waiting would load again one that already rests
        with contextlib.suppress(PlimsollError):
            backend.wait_until_ready()
    return backend.status().state == "failed"


def _bind(named_port: int | None) -> socket.socket:
    if named_port is not None and not 0 <= named_port <= 65535:
        raise PlimsollError(f"--listen-port must be between 0 and 65535, not {named_port}.")
    for port in range(_DEFAULT_PORT, _DEFAULT_PORT + 100) if named_port is None else [named_port]:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                reason = os.strerror(error.errno or 0)
                raise PlimsollError(
                    f"Cannot listen on port {port}: {reason}. Try another --listen-port."
                ) from None
        else:
            if named_port is None and port != _DEFAULT_PORT:
                _log.info("Port %d is taken, so the page uses %d.", _DEFAULT_PORT, port)
            return listener
    raise PlimsollError(
        f"Port {port} is taken. Stop the program that uses it, or choose another --listen-port."
    )
