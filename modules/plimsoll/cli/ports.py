"""The sockets of the page and the API, and one server for both."""

import errno
import logging
import os
import socket
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from plimsoll.core.errors import PlimsollError

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Surface:
    name: str
    flag: str
    default_port: int


PAGE = Surface("the page", "--listen-port", 7860)
API = Surface("the API", "--api-port", 5000)


def bind(surface: Surface, host: str, named_port: int | None) -> socket.socket:
    if named_port is not None and not 0 <= named_port <= 65535:
        raise PlimsollError(f"{surface.flag} must be between 0 and 65535, not {named_port}.")
    first = surface.default_port
    for port in range(first, first + 100) if named_port is None else [named_port]:
        if named_port is None and _is_held_on_another_address(port):
            continue
        try:
            listener = _listen(host, port)
        except OSError as error:
            if isinstance(error.__context__, socket.gaierror) or error.errno == errno.EADDRNOTAVAIL:
                raise PlimsollError(
                    f"{host} is not an address of this computer. Check --listen-host."
                ) from None
            if error.errno != errno.EADDRINUSE:
                reason = os.strerror(error.errno or 0)
                raise PlimsollError(
                    f"Cannot listen on port {port}: {reason}. Try another {surface.flag}."
                ) from None
        else:
            if named_port is None and port != first:
                _log.info("Port %d is taken, so %s uses %d.", first, surface.name, port)
            return listener
    raise PlimsollError(
        f"Port {port} is taken. Stop the program that uses it, or choose another {surface.flag}."
    )


def _is_held_on_another_address(port: int) -> bool:
    """127.0.0.1 may still be free, but `localhost` could then lead to the other program, such as AirPlay."""
    for family, host in ((socket.AF_INET, "0.0.0.0"), (socket.AF_INET6, "::"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as trial:  # it never listens
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    # Connections inherit it. Otherwise a small frame may wait 40 ms for the last one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket, *, tls: bool, subpath: str) -> str:
    """As a program on this computer reaches it."""
    host, port = listener.getsockname()[:2]
    host = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http{'s' if tls else ''}://{host}:{port}{subpath}"


class ByPort:
    """Hands each request to the application of the port that it came in on. The first gets the lifespan."""

    def __init__(self, applications: Collection[tuple[socket.socket, "ASGIApp"]]) -> None:
        self._by_port: Mapping[int, ASGIApp] = {
            listener.getsockname()[1]: application for listener, application in applications
        }

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        port = next(iter(self._by_port)) if scope["type"] == "lifespan" else scope["server"][1]
        await self._by_port[port](scope, receive, send)
