"""Carries out a plan, from the first part to the cited answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from plimsoll.core.events import Progress
from plimsoll.documents.asking import Reply
from plimsoll.documents.conclusion import conclude
from plimsoll.documents.desk import Desk
from plimsoll.documents.merging import Merging
from plimsoll.documents.planning import foreseen_steps
from plimsoll.documents.results import AnalysisEvent, Answer, Notes, Thinking, Writing
from plimsoll.documents.survey import Survey
from plimsoll.documents.task import Plan
from plimsoll.documents.timing import Meter, Speed
from plimsoll.documents.wording import Messages


class Analysis:
    def __init__(self, desk: Desk, plan: Plan, speed: Speed, emit: Callable[[AnalysisEvent], None]) -> None:
        self._desk = desk
        self._plan = plan
        self._emit = emit
        self._notices = list(plan.notices)
        in_parts = plan.method == "parts"
        steps: dict[object, float] = {"answer": 1.0}
        if in_parts:
            steps = foreseen_steps(desk, plan.passages, plan.tokens, speed)
        self._meter = Meter(
            steps, emit if in_parts else lambda event: emit(replace(event, seconds_left=None))
        )

    def run(self) -> Answer:
        if self._plan.method == "parts":
            return self._read_in_parts()
        return self._conclude(self._answer([self._desk.from_passages(self._plan.passages)]), ())

    def _read_in_parts(self) -> Answer:
        survey = Survey(self._desk, self._plan.passages, self._meter, self._emit)
        survey.run()
        self._notices += survey.notices
        merging = Merging(self._desk, self._meter, self._emit)
        prompts = merging.last_prompts(self._joined(survey.notes))
        self._notices += merging.notices
        self._meter.advance("merge", 1, skipped=True)
        if prompts:
            reply = self._answer(prompts)
        else:
            reply = Reply("All of the text was read, and the model found nothing in it that bears on this.")
            self._emit(Writing(reply.text))
        return self._conclude(reply, survey.notes)

    def _joined(self, notes: Sequence[Notes]) -> str:
        documents, parts = self._plan.task.documents, self._plan.passages
        blocks: list[str] = []
        for index, document in enumerate(documents):
            texts = [one.text for one in notes if one.text.strip() and parts[one.part].document == index]
            if self._desk.wording.searches:  # the overlap is quoted twice
                texts = list(dict.fromkeys(line for text in texts for line in text.splitlines()))
            title = [f"From {document.name}:"] if texts and len(documents) > 1 else []
            blocks += title + texts
        return ("\n" if self._desk.wording.searches else "\n\n").join(blocks)

    def _answer(self, prompts: Sequence[Messages]) -> Reply:
        replies: list[Reply] = []

        def follow(event: Progress | Thinking | Writing) -> None:
            if isinstance(event, Progress):
                self._meter.advance(
                    "answer", (len(replies) + 0.6 * event.done / max(event.total, 1)) / len(prompts)
                )
            else:
                self._emit(event)

        self._meter.begin("Writing the answer" if self._plan.method == "parts" else "Reading the text")
        for prompt in prompts:
            if replies:
                self._emit(Writing("\n\n"))
            replies.append(self._desk.asker.answer(prompt, follow))
            self._notices += replies[-1].notices
            if replies[-1].ending == "loop":
                self._notices.append("The model began to repeat itself, so its answer was ended there.")
            if replies[-1].ending == "cancelled":
                break
        self._meter.advance("answer", 1)
        return replace(
            replies[-1],
            text="\n\n".join(reply.text for reply in replies if reply.text),
            reasoning="\n\n".join(reply.reasoning for reply in replies if reply.reasoning),
        )

    def _conclude(self, reply: Reply, notes: Sequence[Notes]) -> Answer:
        plan = self._plan
        conclusion = conclude(self._desk, plan, notes, reply.text, reply.ending != "cancelled")
        return Answer(
            conclusion.text,
            plan.method,
            plan.passages,
            conclusion.citations,
            tuple(notes),
            tuple(dict.fromkeys([*self._notices, *conclusion.notices])),
            reply.reasoning,
            reply.usage,
            reply.seed,
            "end" if reply.ending == "loop" else reply.ending,
        )
