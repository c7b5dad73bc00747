"""The default command: serve the page, the API or both."""

import argparse
import asyncio
import atexit
import contextlib
import gc
import logging
import math
import os
import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from plimsoll.access.rules import Access
from plimsoll.cli.flags.access import access_warnings, add_access_flags, check_tls, listen_host, read_access
from plimsoll.cli.flags.extension import add_extensions_flag
from plimsoll.cli.flags.option import add_option_flags, read_sampling_flags
from plimsoll.cli.flags.remote import MODEL_HELP, connect_as_flagged, is_remote, read_local_flags
from plimsoll.cli.flags.textgen import add_textgen_flags, apply_textgen_flags, read_settings_flag
from plimsoll.cli.ports import API, PAGE, ByPort, Surface, address_of, bind
from plimsoll.cli.sole_copy import sole_copy
from plimsoll.core.errors import PlimsollError, UnknownModel
from plimsoll.core.folders import Folders
from plimsoll.core.importing import collecting_seldom
from plimsoll.engine.queue_limit import QUEUE_LIMIT
from plimsoll.options.load import LoadOptions
from plimsoll.options.remote import RemoteOptions
from plimsoll.options.sampling import SamplingOptions

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from plimsoll.app import App
    from plimsoll.engine.backend import Backend

HELP = "With no command, Plimsoll serves its page."
_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help=f"A model to load at the start. {MODEL_HELP}")
    parser.add_argument("--api", action="store_true", help="Also serve the OpenAI and Anthropic API.")
    parser.add_argument("--nowebui", action="store_true", help="Serve the API alone, with no page.")
    for surface in (PAGE, API):
        text = f"The port of {surface.name}. Default: {surface.default_port}, or the next free one."
        parser.add_argument(surface.flag, type=int, metavar="PORT", help=text)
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
    parser.add_argument(
        "--queue-limit",
        type=_count,
        default=QUEUE_LIMIT,
        metavar="N",
        help=f"The most replies that may run or wait at once, page and API together. Default: {QUEUE_LIMIT}.",
    )
    add_extensions_flag(parser)
    parser.add_argument(
        "--no-extensions", action="store_true", help="Leave off those that were switched on on the page."
    )
    add_access_flags(parser)
    add_textgen_flags(parser)
    add_option_flags(parser, LoadOptions, RemoteOptions, SamplingOptions)


def run(arguments: argparse.Namespace, folders: Folders) -> int:
    from plimsoll.app import App

    load_flags = read_local_flags(arguments)
    textgen_settings, sampling_flags = read_settings_flag(arguments.settings, read_sampling_flags(arguments))
    access, wanted = read_access(arguments), _wanted_ports(arguments)
    check_tls(arguments.ssl_certfile, arguments.ssl_keyfile)
    for warning in access_warnings(arguments, access, page=PAGE in wanted, api=API in wanted):
        _log.warning("%s", warning)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        stack.enter_context(sole_copy(folders.data))
        listeners = {
            surface: stack.enter_context(bind(surface, listen_host(arguments), port))
            for surface, port in wanted.items()
        }
        app = stack.enter_context(
            contextlib.closing(
                App(folders, load_flags, sampling_flags, arguments.idle_timeout, arguments.queue_limit)
            )
        )
        apply_textgen_flags(app, arguments, textgen_settings)
        saved = () if arguments.no_extensions else app.settings.current.extensions
        app.start_extensions([*arguments.extensions, *saved])
        _serve(app, arguments, access, listeners)
    atexit.register(gc.freeze)  # all is saved by now, and collecting Gradio would take most of a second
    return 0


def _serve(
    app: "App", arguments: argparse.Namespace, access: Access, listeners: Mapping[Surface, socket.socket]
) -> None:
    # The model loads in its own process while this one imports Gradio.
    first = _load_first(app, arguments)
    import uvicorn

    ready = threading.Event()
    is_ready = ready.is_set if first else lambda: True
    with collecting_seldom():
        sites = [
            (listener, _build(surface, app, is_ready, access)) for surface, listener in listeners.items()
        ]
    server = uvicorn.Server(
        uvicorn.Config(
            ByPort(sites),
            interface="asgi3",
            log_level="warning",
            timeout_graceful_shutdown=2,
            ssl_certfile=arguments.ssl_certfile,
            ssl_keyfile=arguments.ssl_keyfile,
        )
    )
    logging.getLogger("uvicorn.error").addFilter(
        lambda record: not (server.should_exit and _is_cut_off(record))
    )
    addresses = {
        surface: address_of(listener, tls=bool(arguments.ssl_certfile), subpath=access.subpath)
        for surface, listener in listeners.items()
    }
    app.traffic.address, app.traffic.needs_key = addresses.get(API), bool(access.api_key)

    def accompany() -> None:
        while not server.started:
            time.sleep(0.01)
        _announce(addresses, access, arguments.auto_launch)
        if first:
            app.renderer.start()
        if first and _fails_to_load(first):
            server.should_exit = True
        else:
            ready.set()

    if not (first and first.status().state == "failed"):
        threading.Thread(target=accompany, daemon=True).start()
        server.run(list(listeners.values()))
    if first and first.status().state == "failed":
        raise PlimsollError(first.status().error)


def _is_cut_off(record: logging.LogRecord) -> bool:
    """uvicorn logs a request that it ends on its way out as a fault of the application."""
    error = record.exc_info and record.exc_info[1]
    return isinstance(error, asyncio.CancelledError) or "graceful shutdown" in str(record.msg)


def _load_first(app: "App", arguments: argparse.Namespace) -> "Backend | None":
    connect_as_flagged(app, arguments)
    if not is_remote(arguments):
        return app.models.load_flagged(arguments.model) if arguments.model else None
    try:
        return app.models.remote.choose(arguments.model)
    except UnknownModel as several:
        if arguments.model:
            raise
        _log.warning("%s", several)  # the page or a request can still name one
        return None


def _wanted_ports(arguments: argparse.Namespace) -> dict[Surface, int | None]:
    wanted = {} if arguments.nowebui else {PAGE: arguments.listen_port}
    if arguments.api or arguments.nowebui:
        port = os.environ.get("OPENEDAI_PORT")
        if port and not port.isdecimal():
            raise PlimsollError(f"OPENEDAI_PORT must be a port number, not {port!r}. Correct or unset it.")
        wanted[API] = int(port) if port else arguments.api_port
    return wanted


def _build(surface: Surface, app: "App", is_ready: Callable[[], bool], access: Access) -> "ASGIApp":
    if surface == API:
        from plimsoll.api.site import build_api

        return build_api(app, is_ready, access)
    from plimsoll.web.site import build_site

    return build_site(app, is_ready, access)


def _announce(addresses: Mapping[Surface, str], access: Access, launch: bool | None) -> None:
    lines = [f"Plimsoll is at {addresses[PAGE]} (Ctrl-C stops it)."] if PAGE in addresses else []
    if api := addresses.get(API):
        lines.append(f"The API is at {api}/v1 and described at {api}/docs")
    if access.beyond_loopback:
        lines.append("Other computers reach it by this one's name or address, on the same port.")
    _log.info("%s", "\n".join(lines))
    if launch is None:
        launch = sys.stderr.isatty() and on_a_desktop(sys.platform, os.environ)
    if launch and PAGE in addresses:
        threading.Thread(target=webbrowser.open, args=[addresses[PAGE]], daemon=True).start()


def on_a_desktop(platform: str, environment: Mapping[str, str]) -> bool:
    if "SSH_CONNECTION" in environment:
        return False
    return platform == "darwin" or bool(environment.get("DISPLAY") or environment.get("WAYLAND_DISPLAY"))


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"it must be a whole number from 1 up, not {text!r}")
    return int(text)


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
