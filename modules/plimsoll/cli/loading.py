"""Loading a model for a command that runs to its end."""

import logging
import time

from plimsoll.app import Runtime
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend
from plimsoll.options.load import LoadOptions


def load_in_terminal(runtime: Runtime, name: str, options: LoadOptions | None, work: Work) -> Backend:
    if not logging.getLogger("plimsoll").isEnabledFor(logging.DEBUG):
        # The command reports results and failures itself.
        logging.getLogger("plimsoll.engine.reply_log").disabled = True
    backend = runtime.models.load(name, options)
    while stage := backend.status().stage:
        work.report(stage.label, stage.fraction)
        time.sleep(0.02)
    backend.wait_until_ready()
    return backend
