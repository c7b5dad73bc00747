"""`--loader remote`, `--remote-url` and `--remote-key`."""

import argparse
import logging
import os
from typing import TYPE_CHECKING

from plimsoll.cli.flags.option import read_load_flags, read_option_flags
from plimsoll.core.errors import PlimsollError
from plimsoll.options.load import LoadOptions
from plimsoll.options.remote import KEY_VARIABLE, REMOTE, RemoteOptions

if TYPE_CHECKING:
    from plimsoll.app import Runtime

MODEL_HELP = "A name, a path or a hub id. With --loader remote, one of the server's, if it has several."
_log = logging.getLogger(__name__)
_FOR_REMOTE = ("loader", "n_ctx", "n_seq")


def is_remote(arguments: argparse.Namespace) -> bool:
    return (read_option_flags(arguments, LoadOptions).loader or "").lower() == REMOTE


def require_model(arguments: argparse.Namespace) -> None:
    if not (arguments.model or is_remote(arguments)):
        raise PlimsollError("Name a model with --model, or a server with --loader remote --remote-url URL.")


def read_local_flags(arguments: argparse.Namespace, rows: int = 1) -> LoadOptions:
    """For the models on this computer, which may load beside a remote one."""
    flags = read_load_flags(arguments, rows)
    if not is_remote(arguments):
        return flags
    if not read_option_flags(arguments, RemoteOptions).remote_url:
        raise PlimsollError("--loader remote needs --remote-url, such as http://192.168.1.20:8000/v1.")
    return LoadOptions().updated({k: v for k, v in flags.given().items() if k not in ("loader", "n_ctx")})


def connect_as_flagged(runtime: "Runtime", arguments: argparse.Namespace) -> None:
    """Does nothing without --remote-url."""
    remote, flags = read_option_flags(arguments, RemoteOptions), read_option_flags(arguments, LoadOptions)
    if not remote.remote_url:
        if remote.remote_key:
            raise PlimsollError("--remote-key needs --remote-url, the server that the key is for.")
        return
    connection = runtime.models.remote
    key = (remote.remote_key or os.environ.get(KEY_VARIABLE, "")).strip()
    connection.flagged_keys[connection.connect(remote.remote_url, key).address.url] = key
    if not is_remote(arguments):
        return
    connection.options = connection.options.updated({"n_ctx": flags.n_ctx})
    if unused := [f"--{name.replace('_', '-')}" for name in flags.given() if name not in _FOR_REMOTE]:
        _log.warning("A remote server loads its models in its own way, without %s.", ", ".join(unused))
