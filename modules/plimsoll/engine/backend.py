"""What the engine asks of anything that can write text."""

import threading
from dataclasses import dataclass
from typing import Literal, Protocol

from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import Prompt, TokenizerInfo
from plimsoll.core.work import Stage
from plimsoll.engine.job import Job, Request
from plimsoll.options.load import LoadOptions


@dataclass(frozen=True)
class LoadedModel:
    """What really runs, as opposed to what was asked for."""

    facts: ModelFacts
    loader: str
    why_this_loader: str
    options: LoadOptions  # with each automatic value that the loader takes filled in
    device: str  # such as "CPU" or "Metal, 33 of 33 layers"
    tokenizer: TokenizerInfo
    notices: tuple[str, ...]  # each correction or fallback, for the user

    @property
    def n_ctx(self) -> int:
        assert self.options.n_ctx is not None
        return self.options.n_ctx


@dataclass(frozen=True)
class BackendStatus:
    name: str
    # "crashed": it had loaded and its process died; the next request loads it again.
    # "failed": it could not be loaded. "closed": it was unloaded.
    state: Literal["loading", "ready", "crashed", "failed", "closed"]
    stage: Stage | None = None  # while loading
    model: LoadedModel | None = None  # once it has loaded
    error: str | None = None  # when crashed or failed
    pid: int | None = None


class Backend(Protocol):
    def status(self) -> BackendStatus:
        """Never waits."""

    def wait_until_ready(self, cancel: threading.Event | None = None) -> LoadedModel:
        """Loads again after a crash. Raises the load's PlimsollError, or Cancelled (the load goes on)."""

    def encode(self, prompt: Prompt) -> list[int]:
        """Once it has loaded, this never waits for the model, whether that is busy or has crashed."""

    def submit(self, request: Request) -> Job:
        """Returns at once. Whatever goes wrong, an overlong prompt included, is the job's Failed event."""

    def close(self) -> None:
        """Stops loading, ends every job and gives back all memory."""
