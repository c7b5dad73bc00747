"""What planning a task and running it both work with."""

import bisect
from collections.abc import Sequence

from plimsoll.documents.asking import Asker
from plimsoll.documents.intent import intent_of, subject_of
from plimsoll.documents.room import share_out
from plimsoll.documents.splitting import headings
from plimsoll.documents.task import Passage, Task
from plimsoll.documents.terms import one_line
from plimsoll.documents.topic import Topic
from plimsoll.documents.wording import Messages, Wording


class Desk:
    def __init__(self, task: Task, asker: Asker, n_ctx: int) -> None:
        self.task = task
        self.asker = asker
        self.n_ctx = n_ctx
        self.intent = intent_of(task.request, task.in_doubt)
        self.topic = Topic(
            subject_of(task.request, self.intent), max((one.text for one in task.documents), key=len)
        )
        is_short = asker.count_text(task.request) <= min(self.n_ctx // 12, 256)
        self.wording = Wording(task.request, searches=self.intent != "overview", repeats=is_short)
        self.overhead = asker.count(self.wording.notes(""))
        self.room = share_out(asker.model, n_ctx, self.overhead, task.sampling.max_new_tokens)
        self.earlier = self._recent_turns()
        self._headings = [headings(document.text) for document in task.documents]

    def leaves_room_to_answer(self, messages: Messages) -> bool:
        return self.asker.count(messages, is_answer=True) + self.room.answer <= self.n_ctx

    def from_passages(self, passages: Sequence[Passage]) -> Messages:
        sources = [(passage.label, self.task.source(passage)) for passage in passages]
        return self.wording.from_sources(sources, self.earlier)

    def place(self, passage: Passage) -> str:
        """The file, and the heading or the column names that the passage stands under."""
        document, spans = self.task.documents[passage.document], self._headings[passage.document]
        above = bisect.bisect_right(spans, passage.start, key=lambda span: span.start)
        heading = [document.text[slice(*spans[above - 1])].lstrip("# ")] if above else []
        if document.header and passage.start:
            heading = [document.header]
        return one_line(", ".join([document.name, *heading]))

    def _recent_turns(self) -> Messages:
        """Whole turns, in at most an eighth of the context."""
        turns = [message for message in self.task.earlier if message["role"] != "system"]
        recent: Messages = []
        for first in reversed(range(len(turns))):
            if turns[first]["role"] == "user" and turns[-1]["role"] == "assistant":
                text = "\n".join(f"{message['role']}: {message['content']}" for message in turns[first:])
                room = min(self.n_ctx // 8, (self.n_ctx - self.overhead) // 6) - 8 * (len(turns) - first)
                if len(text) > 32 * room or self.asker.count_text(text) > room:
                    break
                recent = turns[first:]
        return recent
