"""A job as an extension sees it."""

from collections.abc import Iterator

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Failed, Text
from plimsoll.engine.job import Job
from plimsoll.prompts.pieces import Answer, Piece, ReplyParser


class JobStream:
    """With a parser, it leaves the model's reasoning out."""

    def __init__(self, job: Job, parser: ReplyParser | None = None, notes: tuple[str, ...] = ()) -> None:
        self.text = ""
        self.notes = notes
        self.seed: int | None = None
        self._job = job
        self._events = iter(job)
        self._parser = parser

    def __iter__(self) -> Iterator[str]:
        try:
            for event in self._events:
                match event:
                    case Text(text):
                        yield from self._answer(self._parser.feed(text) if self._parser else [Answer(text)])
                    case Done(seed=seed, explanation=explanation, notices=notices):
                        self.seed, self.notes = seed, (*self.notes, *notices, *filter(None, [explanation]))
                        yield from self._answer(self._parser.finish() if self._parser else [])
                    case Failed(message):
                        raise PlimsollError(message)
        finally:
            self.stop()

    def stop(self) -> None:
        if self.seed is None:
            self._job.cancel()

    def _answer(self, pieces: list[Piece]) -> Iterator[str]:
        if text := "".join(piece.text for piece in pieces if isinstance(piece, Answer)):
            self.text += text
            yield text
