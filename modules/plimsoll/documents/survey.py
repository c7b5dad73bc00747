"""Reads every part, several at once where that is faster."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from plimsoll.core.events import Progress
from plimsoll.documents.asking import Reply
from plimsoll.documents.desk import Desk
from plimsoll.documents.draft import Listener
from plimsoll.documents.noting import Taken, complete_notes
from plimsoll.documents.results import AnalysisEvent, Noted, Notes, Quote, Thinking, Writing
from plimsoll.documents.splitting import sentences
from plimsoll.documents.task import Passage
from plimsoll.documents.terms import one_line
from plimsoll.documents.timing import Meter
from plimsoll.documents.wording import Messages

_READING_SHARE = 0.7  # of a part's time, before its notes begin
_MOST_BY_WORDS = 8  # sentences of a part


class Survey:
    def __init__(
        self, desk: Desk, parts: Sequence[Passage], meter: Meter, emit: Callable[[AnalysisEvent], None]
    ) -> None:
        self.notes: list[Notes] = []
        self.notices: list[str] = []
        self._desk = desk
        self._parts = parts
        self._meter = meter
        self._emit = emit
        self._cut_off: list[int] = []
        self._model_echoes = False

    def run(self) -> None:
        """No more parts are handed over than can run, so another chat never queues behind the rest."""
        lanes = self._desk.room.lanes
        running: deque[Future[Taken]] = deque()
        with ThreadPoolExecutor(lanes, "part") as readers:
            try:
                for index in range(len(self._parts)):
                    self._meter.begin(f"Reading part {index + 1:,} of {len(self._parts):,}")
                    for ahead in range(index + len(running), min(index + lanes, len(self._parts))):
                        running.append(readers.submit(self._read, ahead, self._latest_notes(ahead)))
                    self._finish(index, running.popleft().result())
            except BaseException:
                self._desk.asker.abandon()
                raise
        if doubtful := [notes.part for notes in self.notes if notes.unverified]:
            self.notices.append(
                f"The notes on {name_parts(doubtful)} quoted words that are not in the text. "
                "They were not passed on as quotes."
            )
        if self._cut_off:
            self.notices.append(
                f"The notes on {name_parts(self._cut_off)} reached their limit of {self._desk.room.notes:,} "
                "tokens, so they may lack something. All of the text was read."
            )

    def _latest_notes(self, index: int) -> str:
        """A model that would only copy these gets the overlap and the heading alone."""
        if self._desk.wording.searches or self._model_echoes or not self.notes:
            return ""
        latest = self.notes[-1]
        return latest.text if self._parts[latest.part].document == self._parts[index].document else ""

    def _read(self, index: int, before: str) -> Taken:
        def follow(event: Progress | Thinking | Writing) -> None:
            if isinstance(event, Progress):
                self._meter.advance(index, _READING_SHARE * event.done / max(event.total, 1))

        desk, part = self._desk, self._parts[index]
        source = desk.task.source(part)
        reply = self._first_reply(source, desk.place(part), before, follow)
        return complete_notes(desk, source, reply, desk.wording.notes, follow, _MOST_BY_WORDS)

    def _first_reply(self, source: str, place: str, before: str, listener: Listener) -> Reply:
        """It is kept under the bare prompt, since what came before may differ when a job is resumed."""
        asker, limit, bare = self._desk.asker, self._desk.room.notes, self._desk.wording.notes(source)
        if asker.has_notes(bare, limit):
            return asker.notes(bare, limit, listener)
        reply = asker.try_notes(self._with_lead(source, place, before), limit, listener)
        if _echoes(reply.text, before, source):
            self._model_echoes = True
            reply = asker.try_notes(self._with_lead(source, place, ""), limit, listener)
        return asker.keep_notes(bare, limit, reply)

    def _with_lead(self, source: str, place: str, before: str) -> Messages:
        """With as many of the last sentences of `before` as fit."""
        desk = self._desk
        for start in [*(span.start for span in sentences(before)[-4:]), len(before)]:
            messages = desk.wording.notes(source, place, one_line(before[start:]))
            if desk.asker.count(messages) <= desk.room.part:
                return messages
        return desk.wording.notes(source)

    def _finish(self, index: int, taken: Taken) -> None:
        part = self._parts[index]
        source = self._desk.task.source(part)
        quotes = [
            Quote(
                one_line(source[slice(*span)]),
                part.start + span.start,
                part.start + span.end,
                span in taken.by_words,
            )
            for span in sorted(taken.quoted + taken.by_words)
        ]
        self.notes.append(Notes(index, taken.text, tuple(quotes), taken.unverified))
        self.notices += [notice for notice in taken.notices if notice not in self.notices]
        self._cut_off += [index] if taken.cut_off else []
        self._emit(Noted(self.notes[-1], taken.kept))
        self._meter.advance(index, 1, skipped=taken.kept)


def _echoes(notes: str, before: str, source: str) -> bool:
    """Whether a third of the notes are runs of the notes before, and not of the source."""
    runs = [notes[at : at + 40] for at in range(0, len(notes) - 40, 10)]
    before, source = one_line(before), one_line(source)
    return 3 * sum(run in before and run not in source for run in runs) > len(runs)


def name_parts(indexes: Sequence[int]) -> str:
    numbers = [f"{index + 1}" for index in indexes]
    if len(numbers) > 8:
        return f"{len(numbers):,} parts"
    return f"part {numbers[0]}" if len(numbers) == 1 else f"parts {', '.join(numbers[:-1])} and {numbers[-1]}"
