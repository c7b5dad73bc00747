"""Whether an option works here, for those that only a trial can tell.

A loader names them in `checked_options`, and its heavy half answers in `probe.why_unavailable`.
"""

import importlib
from contextlib import closing

from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation
from plimsoll.engine.loaders import Loaders
from plimsoll.processes.service import Service

_TIME_LIMIT_SECONDS = 120


def why_unavailable(loaders: Loaders, loader: str, option: str) -> str | None:
    """None if it works or needs no check. A check takes some seconds, and its answer is not kept."""
    light = loaders.named(loader)
    if option not in light.checked_options:
        return None
    trial = Service(f"{__name__}:_Trial", role="Its trial process", environment=light.environment)
    try:
        with closing(trial):
            reason: str | None = trial.call("run", light.package, option, timeout=_TIME_LIMIT_SECONDS)
    except TimeoutError:
        return "A trial of it gave no answer in two minutes. Try again when the computer is less busy."
    except PlimsollError as error:
        doctor = Installation.locate().command("doctor")
        return f"A trial of it failed ({' '.join(str(error).split()).rstrip('.')}). Run `{doctor}`."
    return reason


class _Trial:
    def run(self, package: str, option: str) -> str | None:
        reason: str | None = importlib.import_module(f"{package}.probe").why_unavailable(option)
        return reason
