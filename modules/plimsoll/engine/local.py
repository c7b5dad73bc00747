"""A model on this computer as a back end: its tokenizer, its jobs, and a context that grows between them."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from plimsoll.core.errors import Cancelled, ContextOverflow, PlimsollError, UnsuitableModel
from plimsoll.core.events import Done, Failed, Queued, Usage
from plimsoll.core.picture import Picture
from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import LoadedModel
from plimsoll.engine.job import Job, Request
from plimsoll.engine.local_worker import LocalWorker, explain
from plimsoll.loaders.sight import Layout, Size, size_seen, tokens_of
from plimsoll.memory.longer_context import tokens_wanted
from plimsoll.processes.child import ChildDied


class LocalBackend(LocalWorker):
    _growing = False

    def encode(self, prompt: Prompt) -> list[int]:
        pictures = {picture.mark: tokens_of(picture, self._lay_out(picture)) for picture in prompt.pictures}
        return list(self._ask_tokenizer("encode", replace(prompt, pictures=()), pictures))

    def _lay_out(self, picture: Picture) -> Layout:
        """Only the model knows, so the first picture of each size waits for it."""
        if (size := size_seen(picture)) not in self._layouts:
            try:
                self._layouts[size] = self._measure(size)
            except ChildDied:  # as when it is reloaded with a longer context for another request
                self._layouts[size] = self._measure(size)
        return self._layouts[size]

    def _measure(self, size: Size) -> Layout:
        if blindness := self.wait_until_ready().blindness:
            raise UnsuitableModel(blindness)
        assert self._link
        return self._link.lay_out(size)

    @cached_property
    def _layouts(self) -> dict[Size, Layout]:
        return {}

    def decode(self, tokens: Sequence[int], skip_special_tokens: bool = False) -> str:
        return str(self._ask_tokenizer("decode", tokens, skip_special_tokens))

    def token_pieces(self, tokens: Sequence[int]) -> list[bytes]:
        return list(self._ask_tokenizer("pieces", tokens))

    def _ask_tokenizer(self, method: str, *arguments: Any) -> Any:
        if not self._status.model:
            self.wait_until_ready()
        assert self._tokenizer
        try:
            return self._tokenizer.call(method, *arguments)
        except PlimsollError as error:
            self._blame_extension(str(error))
            if self._status.state == "closed":
                raise PlimsollError(self.farewell) from None
            raise

    def submit(self, request: Request) -> Job:
        job = Job()
        self._arriving.add(job)
        threading.Thread(target=self._hand_over, args=[request, job], daemon=True).start()
        return job

    def longest_context(self) -> int:
        model, advice = self._status.model or self.wait_until_ready(), self._status.advice
        assert advice
        return max(model.n_ctx, self._around.growth.longest(advice))

    def ensure_context(
        self,
        prompt_tokens: int,
        reply_tokens: int | None = None,
        cancel: threading.Event | None = None,
        asked: bool = False,
    ) -> LoadedModel:
        model, wanted = self.wait_until_ready(cancel), tokens_wanted(prompt_tokens, reply_tokens)
        if model.n_ctx < wanted and (asked or model.context_is_automatic):
            self._grow(prompt_tokens, wanted, cancel)
            model = self.wait_until_ready(cancel)
        if prompt_tokens >= model.n_ctx:
            grows = asked or model.context_is_automatic
            longest = self.longest_context() if grows else model.n_ctx
            raise ContextOverflow(prompt_tokens, longest if longest <= prompt_tokens else model.n_ctx)
        return model

    def _grow(self, prompt_tokens: int, wanted: int, cancel: threading.Event | None) -> None:
        """New jobs are held back meanwhile, or the running ones might never all have ended."""
        with self._changed:
            self._wait_until(lambda: not self._growing, cancel)
            self._growing = True
        try:
            if self.wait_until_ready(cancel).n_ctx >= wanted:
                return  # another request has seen to it
            growth, advice = self._around.growth, self._status.advice
            assert advice
            others = self._around.room.plans_beside(self)
            if not (n_ctx := growth.choose(advice, prompt_tokens, wanted, others)):
                return
            self._wait_until(lambda: not (self._entering or self.activity().running), cancel)
            growth.n_ctx = n_ctx
            if self._link:
                self._link.flush()
            self.rest(f"{self._status.name} is being reloaded with a context of {n_ctx:,} tokens.")
            self.wait_until_ready(cancel)
        finally:
            self._growing = False
            self._update()

    @contextmanager
    def _arrival(self, job: Job) -> Iterator[None]:
        """A job counted twice, even for a moment, would have another turned away from a queue with room."""
        with self._counting:
            yield
            self._arriving.discard(job)

    def _hand_over(self, request: Request, job: Job) -> None:
        seed = request.sampling.seed if request.sampling.seed is not None else secrets.randbelow(2**31) + 1
        try:
            if self._status.state != "ready" or self._growing:
                job.emit(Queued())
            with self._changed:
                self._wait_until(lambda: not self._growing, job.cancelled)
                self._entering.add(job)
            self.wait_until_ready(job.cancelled)
            prompt = self.encode(request.prompt) if isinstance(request.prompt, Prompt) else request.prompt
            assert self._link
            self._link.start(job, tuple(prompt), request, seed, self._arrival(job))
        except Cancelled:
            job.emit(Done("cancelled", Usage(), seed, explanation="Stopped while the model was loading."))
        except Exception as error:
            job.emit(Failed(explain(error)))
        finally:
            self._entering.discard(job)
            self._arriving.discard(job)
