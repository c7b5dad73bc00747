"""A request's hold on a model."""

import threading
from typing import Self

from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.pool import Engine


class Lease:
    """Until it is released, the model is not unloaded for another or for being idle."""

    def __init__(self, engine: Engine, backend: Backend, places: int, cancel: threading.Event | None) -> None:
        self.backend = backend
        self._engine = engine
        self._places = places
        self._cancel = cancel
        self._released = threading.Lock()  # taken once, and never given back
        engine.claim(backend, places)

    @property
    def model(self) -> LoadedModel:
        return self.backend.status().model or self.backend.wait_until_ready(self._cancel)

    def ensure_context(self, prompt_tokens: int, reply_tokens: int | None = None) -> LoadedModel:
        return self.backend.ensure_context(prompt_tokens, reply_tokens, self._cancel)

    def release(self) -> None:
        """From any thread, any number of times."""
        if self._released.acquire(blocking=False):
            self._engine.release(self.backend, self._places)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
