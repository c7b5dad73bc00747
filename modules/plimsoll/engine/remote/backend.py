"""A server's model as a back end."""

import itertools
import logging
import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from plimsoll.core.errors import BadInput, Cancelled, ContextOverflow, PlimsollError
from plimsoll.core.events import Done, Event, Failed, Usage
from plimsoll.core.model import ModelFacts, ModelFormat
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Stage
from plimsoll.engine.activity import ActivityMeter
from plimsoll.engine.backend import Activity, BackendStatus, LoadedModel, Outage, Remoteness
from plimsoll.engine.job import Job, Request
from plimsoll.engine.local_worker import explain
from plimsoll.engine.remote.asking import checked_sampling, survey_result
from plimsoll.engine.remote.dialects.shapes import Asked, Traits
from plimsoll.engine.remote.faults import Refusal, Unavailable
from plimsoll.engine.remote.link import Outcome
from plimsoll.engine.remote.reply import Reply
from plimsoll.engine.remote.server import Server
from plimsoll.engine.remote.tokens import Counted, Estimator, pieces_of
from plimsoll.engine.remote.transcript import read_conversation, tokenizer_info
from plimsoll.engine.reply_log import log_ending
from plimsoll.options.load import LoadOptions
from plimsoll.options.remote import REMOTE

_log = logging.getLogger(__name__)
_ASSUMED_CONTEXT = 8192
_MOST_OVERESTIMATE = 2  # within this, a server that refuses what is too long may judge for itself
_NO_PROCESSORS = "Extensions' logits processors cannot reach a remote model, so they were left out."
_UNLOADED = "The remote model was put away. Choose a model on the Model tab and try again."


def remote_facts(server: Server, model: str) -> ModelFacts:
    """Its path names no file, but tells it from every other model."""
    path = Path(server.address.url, server.full_name(model).lstrip("/"))
    return ModelFacts(server.full_name(model), path, cast(ModelFormat, REMOTE), server.address.host)


class RemoteBackend:
    """Of `options`, only the context and the number of sequences count."""

    def __init__(
        self,
        server: Server,
        model: str,
        options: LoadOptions,
        with_template: Callable[[LoadedModel], LoadedModel],
        on_ready: Callable[["RemoteBackend"], None],
    ) -> None:
        self.server = server
        self.model_id = model
        self.options = options
        self._with_template = with_template
        self._on_ready = on_ready
        self._traits = Traits()
        self._estimator = Estimator()
        self._refused_fields: set[str] = set()
        self._meter = ActivityMeter()
        self._ids = itertools.count()
        self._stops: dict[int, Callable[[], object]] = {}
        self._closed = threading.Event()
        self._changed = threading.Condition()
        facts = remote_facts(server, model)
        stage = Stage(f"Asking {server.address.host} for the model")
        self._status = BackendStatus(
            facts.name, "loading", stage, facts=facts, remote_warning=server.address.warning
        )

    def start(self) -> None:
        threading.Thread(target=self._load, name=f"model {self._status.name}", daemon=True).start()

    def status(self) -> BackendStatus:
        status = self._status
        return replace(status, model=self._with_template(status.model)) if status.model else status

    def activity(self) -> Activity:
        return self._meter.read()

    def drop_caches(self) -> None:
        """They are the server's affair."""

    def rest(self, reason: str, if_idle_for: float = 0) -> bool:
        """It holds no memory here."""
        return False

    def close(self) -> None:
        with self._changed:
            self._update(state="closed", stage=None, error=_UNLOADED)
            self._closed.set()
            stops = list(self._stops.values())
        for stop in stops:
            stop()

    def wait_until_ready(self, cancel: threading.Event | None = None) -> LoadedModel:
        """One whose server has stopped answering counts as ready: only a request can tell if it is back."""
        with self._changed:
            while self._status.state == "loading":
                if cancel and cancel.is_set():
                    raise Cancelled("Stopped.")
                self._changed.wait(0.05)
        status = self.status()
        if status.state == "closed" or not status.model:
            raise PlimsollError(status.error)
        return status.model

    def encode(self, prompt: Prompt) -> list[int]:
        return self._estimator.encode(prompt)

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool = False) -> str:
        return b"".join(pieces_of(tokens)).decode(errors="replace")

    def token_pieces(self, tokens: Sequence[int]) -> list[bytes]:
        return pieces_of(tokens)

    def longest_context(self) -> int:
        return self.wait_until_ready().n_ctx

    def ensure_context(
        self,
        prompt_tokens: int,
        reply_tokens: int | None = None,
        cancel: threading.Event | None = None,
        asked: bool = False,
    ) -> LoadedModel:
        model = self.wait_until_ready(cancel)
        server_judges = self.server.dialect.guards_context and model.n_ctx == self._traits.n_ctx
        # Caution is for fitting prompts. One dense row must not have the rest of its batch refused.
        leeway = self._estimator.caution * (_MOST_OVERESTIMATE if server_judges else 1)
        if prompt_tokens >= model.n_ctx * leeway:
            raise RemoteOverflow(prompt_tokens, model.n_ctx)
        return model

    def submit(self, request: Request) -> Job:
        job, number = Job(), next(self._ids)
        self._meter.begin(number, 0 if isinstance(request.prompt, Prompt) else len(request.prompt))
        threading.Thread(target=self._hand_over, args=[request, job, number], daemon=True).start()
        return job

    def _update(self, **changes: Any) -> None:
        with self._changed:
            if self._status.state != "closed":
                self._status = replace(self._status, **changes)
            self._changed.notify_all()

    def _load(self) -> None:
        try:
            entry = self.server.entries[self.model_id]
            self._traits = self.server.dialect.describe(entry, self.options.n_ctx, self._closed)
            model = self._described()
        except Exception as error:
            return self._update(state="failed", stage=None, error=explain(error))
        _log.info("Using %s (%s, context %d).", model.facts.name, self.server.dialect.title, model.n_ctx)
        for notice in (self.server.address.warning, *model.notices):
            _log.warning("%s", notice)
        self._on_ready(self)
        return self._update(state="ready", stage=None, model=model)

    def _described(self) -> LoadedModel:
        host, traits, wished = self.server.address.host, self._traits, self.options.n_ctx
        n_ctx, notices = min(filter(None, [wished, traits.n_ctx]), default=_ASSUMED_CONTEXT), []
        if not (wished or traits.n_ctx):
            notices.append(
                f"{host} does not tell this model's context length, so {n_ctx:,} tokens are assumed. "
                "Set the true one under Remote server on the Model tab, or with --n-ctx."
            )
        elif wished and wished > n_ctx:
            notices.append(
                f"The context is {n_ctx:,} tokens and not {wished:,}, since {host} allows no more."
            )
        facts = remote_facts(self.server, self.model_id)
        return LoadedModel(
            replace(facts, size_bytes=traits.size_bytes, sees=bool(traits.sees)),
            REMOTE,
            "You chose a remote server.",
            LoadOptions(loader=REMOTE, n_ctx=n_ctx, n_seq=self.options.n_seq),
            f"{host} ({self.server.dialect.title})",
            tokenizer_info(traits.can_switch_thinking),
            tuple(notices),
            blindness=f"{host} says that this model cannot see pictures. Choose one that can."
            if traits.sees is False
            else None,
            remote=Remoteness(host, traits.shares_context),
        )

    def _hand_over(self, request: Request, job: Job, number: int) -> None:
        seed = request.sampling.seed if request.sampling.seed is not None else secrets.randbelow(2**31) + 1

        def emit(event: Event) -> None:
            self._meter.note(number, event)
            if isinstance(event, Done | Failed):
                log_ending(event)
            job.emit(event)

        try:
            prompt = self._as_prompt(request.prompt)
            asked = self._asked(request, prompt, seed, job.cancelled)
        except Cancelled:
            return emit(Done("cancelled", Usage(), seed, explanation="Stopped while the model was loading."))
        except Exception as error:
            return emit(Failed(explain(error), refused=isinstance(error, BadInput | ContextOverflow)))
        reply = Reply(self.server.dialect, asked, request.form, self._refused_fields, emit)

        def finish(outcome: Outcome) -> None:
            with self._changed:
                self._stops.pop(number, None)
            reply.flush()
            if outcome.cancelled():
                emit(reply.done(cancelled=True) if job.cancelled.is_set() else Failed(_UNLOADED))
            elif isinstance(error := outcome.exception(), Exception):
                emit(self._failure(error, prompt, asked, reply.has_begun))
            else:
                self._update(state="ready", error=None)
                done = reply.done(cancelled=False)
                if request.processors:
                    done = replace(done, notices=(*done.notices, _NO_PROCESSORS))
                emit(survey_result(done, self.server.address.host) if request.survey else done)

        with self._changed:
            self._stops[number] = stop = self.server.dialect.link.start(reply.write, finish)
        if self._closed.is_set():
            stop()
        return job.when_cancelled(cast(Callable[[], None], stop))

    def _as_prompt(self, given: Prompt | Sequence[int]) -> Prompt:
        if isinstance(given, Counted):
            return given.prompt
        return given if isinstance(given, Prompt) else Prompt(self.decode(given))

    def _asked(self, request: Request, prompt: Prompt, seed: int, cancel: threading.Event) -> Asked:
        tokens = self._estimator.count(prompt)
        model = self.ensure_context(tokens, cancel=cancel)
        talk, grammar = read_conversation(prompt), request.form.grammar or request.sampling.structure
        if prompt.pictures and (model.blindness or not talk):
            raise BadInput(
                model.blindness or "A remote model takes no pictures in the mode Chat. Try Instruct."
            )
        sampling = checked_sampling(request, grammar, self.server.dialect)
        return Asked(
            self.model_id, self._traits, model.n_ctx, talk or prompt.text, tokens, sampling, seed, grammar
        )

    def _failure(self, error: Exception, prompt: Prompt, asked: Asked, has_begun: bool) -> Failed:
        message = explain(error)
        if isinstance(error, Unavailable):
            self._update(state="crashed", error=message)
            return Outage(message)
        if not isinstance(error, Refusal):
            return Failed(message)
        self._update(state="ready", error=None)
        if error.is_overflow and self._estimator.note_overflow(prompt, asked.n_ctx):
            message += " Plimsoll had counted too few tokens, and now leaves more room. Try again."
        elif error.status in (404, 405, 501) and isinstance(asked.prompt, str):
            message += " It may take only chats, while the Notebook and raw prompts need /completions."
        return Failed(message, refused=error.blames_request and not has_begun, overflow=error.is_overflow)


class RemoteOverflow(ContextOverflow):
    def __str__(self) -> str:
        return (
            f"The prompt has about {self.prompt_tokens:,} tokens, which leaves no room for a reply in a "
            f"context of {self.n_ctx:,}. Shorten it, or raise the context on the server and here (--n-ctx)."
        )
