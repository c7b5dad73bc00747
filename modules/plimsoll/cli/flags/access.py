"""The flags that say where Plimsoll listens and whom it answers."""

import argparse
import re
import socket
import ssl
from pathlib import Path

from plimsoll.access.rules import Access, host_name
from plimsoll.catalog.paths import path_from
from plimsoll.core.errors import PlimsollError
from plimsoll.core.hosts import is_loopback

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/\s?#*]+|\*|null")


def add_access_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("access")
    add = group.add_argument
    add("--listen", action="store_true", help="Answer other computers too, not only this one.")
    add("--listen-host", metavar="ADDRESS", help="With --listen, the address to bind. Default: 0.0.0.0.")
    add("--api-key", metavar="KEY", help="The key that API requests must bring.")
    add("--admin-key", metavar="KEY", help="The key for loading and unloading. Default: the API key.")
    add("--gradio-auth", metavar="USER:PASSWORD,...", help="Ask for a login on the page.")
    add("--gradio-auth-path", type=path_from, metavar="FILE", help="The same pairs, in a file.")
    add("--ssl-certfile", type=path_from, metavar="FILE", help="A PEM certificate: serve over TLS.")
    add("--ssl-keyfile", type=path_from, metavar="FILE", help="Its private key, unless that file holds it.")
    add("--subpath", metavar="PATH", help="The prefix under which a proxy serves Plimsoll, such as /llm.")
    add("--allow-host", action="append", metavar="NAME", help="Also answer under this host name.")
    add("--allow-origin", action="append", metavar="URL", help="Let this web site's pages call Plimsoll.")


def listen_host(arguments: argparse.Namespace) -> str:
    return (arguments.listen_host or "0.0.0.0").strip("[]") if arguments.listen else "127.0.0.1"


def read_access(arguments: argparse.Namespace) -> Access:
    host = listen_host(arguments)
    beyond_loopback = not is_loopback(host)
    own_name = socket.gethostname().lower()
    own_names = {host.lower(), own_name, f"{own_name.partition('.')[0]}.local"} if beyond_loopback else set()
    return Access(
        beyond_loopback,
        frozenset(own_names | {_host(name) for name in _each(arguments.allow_host)}),
        frozenset(_origin(origin) for origin in _each(arguments.allow_origin)),
        _subpath(arguments.subpath or ""),
        arguments.api_key or "",
        arguments.admin_key or arguments.api_key or "",
        _logins(arguments.gradio_auth, arguments.gradio_auth_path),
    )


def access_warnings(arguments: argparse.Namespace, access: Access, *, page: bool, api: bool) -> list[str]:
    warnings = []
    if arguments.listen_host and not arguments.listen:
        warnings.append("--listen-host counts only with --listen, so Plimsoll answers only this computer.")
    if access.beyond_loopback and page and not access.logins:
        warnings.append(
            "Warning: the page has no login, so anyone who can reach this computer can read your chats "
            "and load models. Add --gradio-auth USER:PASSWORD."
        )
    if access.beyond_loopback and api and not access.api_key:
        warnings.append(
            "Warning: the API has no key, so anyone who can reach this computer can use it. "
            "Add --api-key KEY."
        )
    return warnings


def check_tls(certificate: Path | None, key: Path | None) -> None:
    if not certificate:
        if key:
            raise PlimsollError("--ssl-keyfile needs its certificate too. Add --ssl-certfile FILE.")
        return
    for flag, path in (("--ssl-certfile", certificate), ("--ssl-keyfile", key)):
        if path and not path.is_file():
            raise PlimsollError(f"{flag} names {path}, which is not a file.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise PlimsollError(
            f"Cannot serve over TLS ({error.strerror}). --ssl-certfile and --ssl-keyfile must be "
            "a PEM certificate and its private key, with no passphrase."
        ) from None


def _each(values: list[str] | None) -> list[str]:
    return [part.strip().lower() for value in values or () for part in value.split(",") if part.strip()]


def _host(text: str) -> str:
    if name := "*" if text == "*" else host_name(text):
        return name
    raise PlimsollError(f"--allow-host takes a name such as llm.example.org, not {text!r}.")


def _origin(text: str) -> str:
    origin = text.rstrip("/")
    if not _ORIGIN.fullmatch(origin):
        raise PlimsollError(f"--allow-origin takes a site such as http://localhost:3000, not {text!r}.")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")  # as a browser does


def _subpath(text: str) -> str:
    if not re.fullmatch(r"[\w~/-]*(\.[\w~-][\w~/-]*)*", text, re.ASCII):
        raise PlimsollError(f"--subpath takes a plain path such as /llm, not {text!r}.")
    return "".join(f"/{part}" for part in text.split("/") if part)


def _logins(text: str | None, path: Path | None) -> tuple[tuple[str, str], ...]:
    if text is None and path is None:
        return ()
    try:
        written = f"{text or ''}\n{path.read_text(encoding='utf-8-sig') if path else ''}"
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise PlimsollError(f"Cannot read the logins in {path}: {reason}.") from None
    pairs = [pair.strip().partition(":") for pair in re.split(r"[,\r\n]", written) if pair.strip()]
    # Serving with no login, when one was asked for, would be worse than stopping.
    if not pairs or not all(user and password for user, _, password in pairs):
        raise PlimsollError("Each login for --gradio-auth must be USER:PASSWORD, split by commas or lines.")
    return tuple((user, password) for user, _, password in pairs)
