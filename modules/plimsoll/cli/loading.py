"""Loading a model for a command that runs to its end."""

import argparse
import logging
import time

from plimsoll.app import Runtime
from plimsoll.cli.flags.remote import connect_as_flagged, is_remote
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend
from plimsoll.options.load import LoadOptions


def load_in_terminal(runtime: Runtime, name: str, options: LoadOptions | None, work: Work) -> Backend:
    return _awaited(runtime.models.load(name, options), work)


def load_as_flagged(runtime: Runtime, arguments: argparse.Namespace, work: Work) -> Backend:
    """--model, on this computer or on the server at --remote-url."""
    connect_as_flagged(runtime, arguments)
    if is_remote(arguments):
        return _awaited(runtime.models.remote.choose(arguments.model), work)
    return load_in_terminal(runtime, arguments.model, None, work)


def _awaited(backend: Backend, work: Work) -> Backend:
    if not logging.getLogger("plimsoll").isEnabledFor(logging.DEBUG):
        # The command reports results and failures itself.
        logging.getLogger("plimsoll.engine.reply_log").disabled = True
    while stage := backend.status().stage:
        work.report(stage.label, stage.fraction)
        time.sleep(0.02)
    backend.wait_until_ready()
    return backend
