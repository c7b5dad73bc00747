"""What the engine asks of anything that can write text."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from plimsoll.core.events import Failed
from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import Prompt, TokenizerInfo
from plimsoll.core.work import Stage
from plimsoll.engine.job import Job, Request
from plimsoll.memory.advice import Advice
from plimsoll.options.load import LoadOptions

BLIND = "This model cannot see pictures. Load one that can, such as SmolVLM, Gemma 3 or Qwen2.5-VL."


class Outage(Failed):
    """No request would have done better. The status cannot tell, as another's success may have reset it."""


@dataclass(frozen=True)
class Remoteness:
    """Of a model on a server. Its token counts are estimates, and its ids are not the model's."""

    host: str
    shares_context: bool  # among its requests, as a local model does; otherwise each has all of it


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
    forced: bool = False  # it was loaded although it does not fit
    context_is_automatic: bool = False  # so it may grow
    own_template: str | None = None  # the tokenizer's is the user's choice, if there is one
    # Why it cannot look at pictures, and the way out. None if it can.
    blindness: str | None = BLIND
    remote: Remoteness | None = None

    @property
    def shares_context(self) -> bool:
        return not self.remote or self.remote.shares_context

    @property
    def n_ctx(self) -> int:
        assert self.options.n_ctx is not None
        return self.options.n_ctx


@dataclass(frozen=True)
class BackendStatus:
    name: str
    # "crashed": it had loaded and its process died; the next request loads it again.
    # "resting": it was unloaded for the reason in `error`, and the next request loads it again.
    # "failed": it could not be loaded. "closed": it was unloaded.
    state: Literal["loading", "ready", "crashed", "resting", "failed", "closed"]
    stage: Stage | None = None  # while loading
    model: LoadedModel | None = None  # once it has loaded
    error: str | None = None  # when crashed, resting or failed
    pid: int | None = None
    advice: Advice | None = None  # the memory plan by which it was loaded, or refused
    facts: ModelFacts | None = None  # once it has been found
    remote_warning: str | None = None  # that text leaves this computer, and for where


@dataclass(frozen=True)
class Activity:
    """What a back end is doing, for the indicators."""

    running: int = 0  # requests that are with the worker
    reading: bool = False  # one of them is still at its prompt
    tokens_per_second: float | None = None  # of the replies now being written, or else of the last
    context_tokens: int = 0  # held by the largest running request, or else by the last
    idle_seconds: float = 0.0
    requests: int = 0  # `running`, and those on their way to the worker
    waiting: int = 0  # of `requests`, those whose turn has not come


class Worker(Protocol):
    """Anything that holds a model in memory."""

    def status(self) -> BackendStatus:
        """Never waits."""

    def activity(self) -> Activity:
        """Never waits."""

    def drop_caches(self) -> None:
        """Forgets the cached prompts that no running request needs."""

    def rest(self, reason: str, if_idle_for: float = 0) -> bool:
        """Ends every job with `reason` and gives back the model's memory, until the next request.

        With `if_idle_for`, only if it has had no request for that many seconds. Says whether it did.
        Without, it is taken for an emergency, and no cached prompt is saved to the disk first.
        """

    def close(self) -> None:
        """Stops loading, ends every job, saves cached prompts to the disk, and gives back all memory."""


class Backend(Worker, Protocol):
    def wait_until_ready(self, cancel: threading.Event | None = None) -> LoadedModel:
        """Loads again after a crash. Raises the load's PlimsollError, or Cancelled (the load goes on)."""

    def encode(self, prompt: Prompt) -> list[int]:
        """Once it has loaded, this never waits for the model, whether that is busy or has crashed."""

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool = False) -> str:
        """Like `encode`, it never waits for the model. An id that the model lacks raises PlimsollError."""

    def token_pieces(self, tokens: Sequence[int]) -> list[bytes]:
        """Each token's bytes, which may be part of a character. Control tokens are spelled out."""

    def submit(self, request: Request) -> Job:
        """Returns at once. Whatever goes wrong, an overlong prompt included, is the job's Failed event."""

    def longest_context(self) -> int:
        """That the memory plan and the model's training allow, and at least the present one. It is quick."""

    def ensure_context(
        self,
        prompt_tokens: int,
        reply_tokens: int | None = None,
        cancel: threading.Event | None = None,
        asked: bool = False,
    ) -> LoadedModel:
        """Reloads with a longer context where that is needed and fits, once the running replies have ended.

        A context that the user set changes only if they `asked`. Raises ContextOverflow.
        """
