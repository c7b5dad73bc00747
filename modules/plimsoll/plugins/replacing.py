"""A job whose reply an extension may write in place of the model."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Failed, Text, Usage
from plimsoll.core.prompt import Prompt
from plimsoll.core.text import whole_characters
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Job, Request
from plimsoll.engine.local_worker import explain
from plimsoll.extension.values import Context
from plimsoll.plugins.extension import Extension, one_of


class Relay:
    """Hooks run on a thread of its own, so that Stop never waits for one."""

    def __init__(
        self,
        backend: Backend,
        writers: Sequence[Extension],
        context: Context,
        to_model: Callable[[Request], Job],
    ) -> None:
        self._backend = backend
        self._writers = writers
        self._context = context
        self._to_model = to_model
        self._job = Job()
        self._written = ""

    def start(self, request: Callable[[], Request]) -> Job:
        self._job.when_cancelled(self._stop)
        threading.Thread(target=self._run, args=[request], name="extensions", daemon=True).start()
        return self._job

    def _stop(self) -> None:
        self._context.stop.set()
        explanation = "" if self._written else "Stopped before anything was written."
        self._job.emit(Done("cancelled", Usage(), 0, explanation=explanation))

    def _run(self, make_request: Callable[[], Request]) -> None:
        try:
            request = make_request()
            if not (self._writers and self._is_replaced(request)) and not self._job.cancelled.is_set():
                self._pass_on(self._to_model(self._going_on(request)))
        except Exception as error:
            self._job.emit(Failed(explain(error)))

    def _is_replaced(self, request: Request) -> bool:
        prompt = self._as_text(request).text
        for extension in self._writers:
            pieces = extension.call("write_reply", _pieces, prompt=prompt, context=self._context)
            if pieces is not None and self._take(extension, pieces):
                self._finish(extension, request)
                return True
            if self._written:
                break  # it failed halfway, and the model goes on from there
        return False

    def _take(self, extension: Extension, pieces: Iterator[Any]) -> bool:
        with extension.guard("its hook write_reply"):
            for piece in pieces:
                if self._job.cancelled.is_set():
                    break
                if text := whole_characters(one_of(str)(piece)):
                    self._written += text
                    self._job.emit(Text(text))
            return True
        return False

    def _finish(self, extension: Extension, request: Request) -> None:
        tokens = self._backend.encode(Prompt(self._written, add_special_tokens=False))
        said = "wrote this reply" if self._written else "took the model's place, and wrote nothing"
        notices = (f"The extension {extension.name} {said}.",)
        usage = Usage(reply_tokens=len(tokens))
        self._job.emit(Done("end", usage, request.sampling.seed or 0, tuple(tokens), notices=notices))

    def _going_on(self, request: Request) -> Request:
        if not self._written:
            return request
        prompt, form = self._as_text(request), request.form
        return replace(
            request,
            prompt=replace(prompt, text=prompt.text + self._written),
            form=replace(form, written=form.written + self._written),
        )

    def _as_text(self, request: Request) -> Prompt:
        if isinstance(request.prompt, Prompt):
            return request.prompt
        return Prompt(self._backend.decode(request.prompt), add_special_tokens=False)

    def _pass_on(self, inner: Job) -> None:
        self._job.when_cancelled(inner.cancel)
        for event in inner:
            self._job.emit(event)


def _pieces(result: Any) -> Iterator[Any]:
    if not hasattr(result, "__iter__"):
        raise PlimsollError(f"It gave {type(result).__name__} where pieces of text were wanted.")
    return iter([result] if isinstance(result, str) else result)
