"""Keeps a number of rows running, and writes their results in the input's order."""

import hashlib
import json
import math
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from plimsoll.batches.instruction import instructed
from plimsoll.batches.journal import Journal
from plimsoll.batches.results import OutputFormat, Result
from plimsoll.batches.rows import Row
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Failed, Text
from plimsoll.core.prompt import Prompt
from plimsoll.core.reply_form import ReplyForm
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend, LoadedModel, Outage
from plimsoll.engine.job import Job, Request
from plimsoll.options.batch import BatchOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.passage import REPLY_HOOKS, Passage
from plimsoll.plugins.programs import pass_messages, pass_text
from plimsoll.prompts.chat import ChatMessage, RenderedChat
from plimsoll.prompts.exchange import prepare_exchange
from plimsoll.prompts.pieces import Answer, ReplyParser
from plimsoll.prompts.renderer import Renderer


@dataclass(frozen=True)
class Batch:
    rows: Sequence[Row]
    output: Path
    sampling: SamplingOptions
    options: BatchOptions


@dataclass(frozen=True)
class Summary:
    rows: int
    failed: int
    cut_off: int

    def __str__(self) -> str:
        sentences = [f"{self.rows - self.failed:,} of {self.rows:,} rows are done."]
        if self.failed:
            sentences.append(f"{self.failed:,} failed.")
        if self.cut_off:
            sentences.append(f"{self.cut_off:,} reached the length limit.")
        return " ".join(sentences)


@dataclass(frozen=True)
class _Prepared:
    tokens: list[int]
    sampling: SamplingOptions
    form: ReplyForm
    parser: ReplyParser | None  # where only the answer is wanted, without the reasoning
    passage: Passage | None


class BatchRun:
    """`tell` gets each notice once, and each bad row's problem."""

    def __init__(
        self,
        batch: Batch,
        backend: Backend,
        renderer: Renderer,
        work: Work,
        tell: Callable[[str], None],
        extensions: Extensions,
    ) -> None:
        self._extensions = extensions
        self._batch = batch
        self._backend = backend
        self._renderer = renderer
        self._work = work
        self._tell = tell
        self._told: set[str] = set()
        self._telling = threading.Lock()

    def run(self) -> Summary:
        """When it raises, whatever the cause, the same batch again goes on where this one ended."""
        model = self._backend.wait_until_ready(self._work.cancel)
        try:
            return self._write(model)
        except OSError as error:
            raise PlimsollError(f"Could not write {self._batch.output}: {error.strerror}.") from None

    def _write(self, model: LoadedModel) -> Summary:
        rows, output = self._batch.rows, self._batch.output
        journal = Journal(output, self._identity(model))
        if journal.was_another_job:
            self._tell(
                "The input, model or options have changed since the interrupted run, so it starts over."
            )
        elif journal.results:
            self._tell(f"Resuming: {len(journal.results):,} of {len(rows):,} rows were already done.")
        results, form, written = dict(journal.results), OutputFormat(output, rows), 0
        with (
            output.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
            closing(
                self._results(model, [index for index in range(len(rows)) if index not in results])
            ) as coming,
        ):
            file.write(form.header())
            while True:
                while written in results:
                    file.write(form.line(rows[written], results[written]))
                    written += 1
                file.flush()
                if written == len(rows):
                    break
                self._work.report(f"{len(results):,} of {len(rows):,} rows", len(results) / len(rows))
                index, results[index] = next(coming)
                if error := results[index].error:
                    self._tell(f"Line {rows[index].line}: {error}")
                else:
                    journal.add(index, results[index])
        journal.path.unlink()
        reasons = [result.finish_reason for result in results.values()]
        return Summary(len(rows), reasons.count("error"), reasons.count("length"))

    def _identity(self, model: LoadedModel) -> str:
        # Options that only change the speed may differ, as when a run that ran out of memory is resumed.
        rows = [(row.prompt, row.messages, row.fields) for row in self._batch.rows]
        facts = [
            str(model.facts.path),
            model.facts.size_bytes,
            self._batch.sampling.model_dump(mode="json"),
            rows,
            *filter(None, [self._batch.options.row_instruction]),  # without one, older journals resume
            *((each.name, dict(each.handle.settings)) for each in self._extensions.having(*REPLY_HOOKS)),
        ]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def _results(self, model: LoadedModel, indexes: list[int]) -> Generator[tuple[int, Result], None, None]:
        options = self._batch.options
        most_tokens = options.batch_tokens or (model.n_ctx if model.shares_context else math.inf)
        running: dict[Future[Result], tuple[int, int, Job]] = {}  # the row, its prompt's length, its job

        def collect() -> Iterator[tuple[int, Result]]:
            self._work.check()
            for future in wait(running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                yield running.pop(future)[0], future.result()

        with ThreadPoolExecutor(options.batch_rows) as readers:
            try:
                for index in indexes:
                    prepared = self._prepare(self._batch.rows[index], model)
                    if isinstance(prepared, Result):
                        yield index, prepared
                        continue
                    tokens = prepared.tokens
                    while running and (
                        len(running) == options.batch_rows
                        or len(tokens) + sum(length for _, length, _ in running.values()) > most_tokens
                    ):
                        yield from collect()
                    request, passage = Request(tokens, prepared.sampling, prepared.form), prepared.passage
                    job = passage.submit(self._backend, request) if passage else self._backend.submit(request)
                    running[readers.submit(self._read, job, prepared)] = (index, len(tokens), job)
                while running:
                    yield from collect()
            finally:
                for _, _, job in running.values():
                    job.cancel()

    def _prepare(self, row: Row, model: LoadedModel) -> _Prepared | Result:
        if row.problem:
            return Result(finish_reason="error", error=row.problem)
        if not (row.messages or row.prompt.strip()):
            return Result()  # a blank line stays one, so that the two files line up
        row = instructed(row, self._batch.options.row_instruction, bool(model.tokenizer.chat_template))
        try:
            sampling = self._batch.sampling.updated(row.sampling())
            return (
                self._conversation(row.messages, sampling, model)
                if row.messages
                else self._text(row.prompt, sampling)
            )
        except PlimsollError as error:
            return self._failure(str(error))

    def _text(self, text: str, sampling: SamplingOptions) -> _Prepared:
        prompt = Prompt(text)
        if passage := pass_text(self._extensions, "batch", text, sampling):
            prompt, sampling = passage.prompt(Prompt(passage.context.input)), passage.sampling
        return _Prepared(self._backend.encode(prompt), sampling, ReplyForm(), None, passage)

    def _conversation(
        self, messages: Sequence[ChatMessage], sampling: SamplingOptions, model: LoadedModel
    ) -> _Prepared:
        def render(said: Sequence[ChatMessage]) -> RenderedChat:
            return self._renderer.render(model.tokenizer, said)

        passage, messages = pass_messages(
            self._extensions, "batch", messages, sampling, lambda said: render(said).prompt.text
        )
        sampling = passage.sampling if passage else sampling
        if (grammar := sampling.structure) or self._batch.options.row_instruction:
            exchange = prepare_exchange(self._renderer, model.tokenizer, messages, grammar=grammar)
            chat, form, parser = exchange.chat, exchange.form, exchange.new_parser()
        else:
            chat, form, parser = render(messages), ReplyForm(), None
        self._tell_once(chat.notes)
        prompt = passage.prompt(chat.prompt) if passage else chat.prompt
        sampling = sampling.updated({"stop": (*sampling.stop, *chat.stop)})
        return _Prepared(self._backend.encode(prompt), sampling, form, parser, passage)

    def _read(self, job: Job, prepared: _Prepared) -> Result:
        *events, last = job
        if isinstance(last, Failed):
            return self._failure(last.message, isinstance(last, Outage))
        assert isinstance(last, Done)
        self._tell_once(last.notices)
        text = "".join(event.text for event in events if isinstance(event, Text))
        if parser := prepared.parser:
            pieces = [*parser.feed(text), *parser.finish()]
            text = "".join(piece.text for piece in pieces if isinstance(piece, Answer))
        if passage := prepared.passage:
            text = passage.output(text).text if text else text
            self._tell_once(passage.problems)
        return Result(
            text=text,
            token_ids=list(last.token_ids),
            finish_reason="length" if last.reason in ("length", "context_full") else "stop",
            logprobs=[token.logprob for token in last.logprobs] or None,
        )

    def _failure(self, message: str, is_outage: bool = False) -> Result:
        if is_outage or self._backend.status().state != "ready":  # so it is no fault of this row's
            raise PlimsollError(f"{message}\nFinished rows are kept: run the same batch again to resume.")
        return Result(finish_reason="error", error=message)

    def _tell_once(self, notices: Sequence[str]) -> None:
        with self._telling:
            for notice in notices:
                if notice not in self._told:
                    self._told.add(notice)
                    self._tell(notice)
