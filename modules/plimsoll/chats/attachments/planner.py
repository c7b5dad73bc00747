"""Chooses how a turn reads the chat's documents: whole, by an analysis, or not again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from plimsoll.chats.attachments.holdings import Holding, as_spoken, find_holdings
from plimsoll.chats.attachments.record import Outline, Recorder
from plimsoll.chats.attachments.stored import Attachment, pack
from plimsoll.chats.attachments.wording import is_about_the_reply
from plimsoll.chats.attachments.writer import AnalysisWriter
from plimsoll.chats.generation import Extras, Plan, Rewrite, Step
from plimsoll.chats.planning import Planner, Turn
from plimsoll.chats.store import TEMPORARY_PREFIX
from plimsoll.core.errors import ContextOverflow
from plimsoll.core.prompt import Prompt
from plimsoll.documents.citing import cite_whole
from plimsoll.documents.document import Document
from plimsoll.documents.places import whole
from plimsoll.documents.results import Answer
from plimsoll.documents.service import Analyses
from plimsoll.documents.task import Task
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.fitting import reply_room

_MOST_CHARACTERS_PER_TOKEN = 32
_MOST_REPLY_ROOM = 2048  # old turns make way for more, but a document should not be split for it


def everything_key(question_id: int) -> str:
    """A file by this name says that the user has asked for all of the text to be read for that message."""
    return f"everything/{question_id}"


def fits(texts: Sequence[str], backend: Backend, n_ctx: int, max_new_tokens: int | None) -> bool:
    """With room for a reply."""
    room = n_ctx - min(reply_room(n_ctx, max_new_tokens), _MOST_REPLY_ROOM)
    if sum(map(len, texts)) > room * _MOST_CHARACTERS_PER_TOKEN:
        return False
    text = "\n".join(texts)
    return len(text.encode()) < room or len(backend.encode(Prompt(text))) <= room


def is_too_long(message: str, backend: Backend, model: LoadedModel, sampling: SamplingOptions) -> bool:
    """Not if an automatic context can grow to hold it, as it does for any message."""
    if fits([message], backend, model.n_ctx, sampling.max_new_tokens):
        return False
    longest = backend.longest_context() if model.context_is_automatic else model.n_ctx
    return longest == model.n_ctx or not fits([message], backend, longest, sampling.max_new_tokens)


class DocumentPlanner:
    """Stands before the ordinary planner, which a chat without documents goes straight to."""

    def __init__(self, ordinary: Planner, analyses: Analyses) -> None:
        self._ordinary = ordinary
        self._analyses = analyses

    def __call__(self, turn: Turn) -> Plan:
        last = turn.branch[-1] if turn.branch and turn.branch[-1].role == "user" else None
        is_long = last is not None and is_too_long(last.content, turn.backend, turn.model, turn.sampling)
        holdings = find_holdings(turn.branch, is_long)
        if not holdings:
            return self._ordinary(turn)
        newest = {last.id: holdings[last.id]} if last and last.id in holdings else {}
        for chosen in [holdings, newest] if 0 < len(newest) < len(holdings) else [holdings]:
            if plan := self._whole(turn, holdings, chosen):
                return plan
        if last and _begins_a_reply(turn):
            everything = turn.read_file(everything_key(last.id)) is not None
            if newest or everything or not is_about_the_reply(last.content):
                return self._analysis(turn, holdings, newest or holdings, everything)
        plan = self._ordinary(replace(turn, branch=as_spoken(turn.branch, holdings, (), turn.read_file)))
        return replace(plan, notes=(*plan.notes, *_left_out(holdings, {})))

    def _whole(
        self, turn: Turn, holdings: Mapping[int, Holding], chosen: Mapping[int, Holding]
    ) -> Plan | None:
        """An ordinary turn, with its character and its history, if the chosen documents fit in that."""
        if sum(each.characters for each in chosen.values()) > turn.model.n_ctx * _MOST_CHARACTERS_PER_TOKEN:
            return None
        branch = as_spoken(turn.branch, holdings, chosen, turn.read_file)
        if not _fits(turn, [message.content for message in branch if message.id in chosen]):
            return None
        try:
            plan = self._ordinary(replace(turn, branch=branch))
        except ContextOverflow:
            return None
        if not chosen.keys().isdisjoint(plan.unseen):
            return None
        plan = replace(plan, notes=(*plan.notes, *_left_out(holdings, chosen)))
        return _with_citations(plan, turn, chosen) if _begins_a_reply(turn) else plan

    def _analysis(
        self, turn: Turn, holdings: Mapping[int, Holding], chosen: Mapping[int, Holding], everything: bool
    ) -> Plan:
        *earlier, last = as_spoken(turn.branch, holdings, (), turn.read_file)
        own = holdings.get(last.id)
        documents, attachments = _documents(turn, chosen)
        answered = f"answered/{last.id}"
        task = Task(
            documents,
            _instruction(turn, holdings),
            turn.sampling,
            read_everything=everything,
            keep=not turn.chat_id.startswith(TEMPORARY_PREFIX),
            fresh_answer=turn.read_file(answered) is not None,
            earlier=[
                {"role": each.role, "content": each.content} for each in earlier if each.content.strip()
            ],
            asked_before=_asked_before(turn, holdings),
            thinking=turn.setup.thinking,
            in_doubt="overview" if own else "question",
        )
        is_unspoken = own is not None and task.request != own.message.content.strip()
        recorder = Recorder(
            turn.keep_file,
            question=last.id,
            longMessage=own is not None and own.is_long,
            instruction=task.request if is_unspoken else None,
        )
        writer = AnalysisWriter(self._analyses, turn.backend, task, attachments, recorder)

        def note_answered(text: str) -> Sequence[Step]:
            turn.keep_file(answered, "")  # so that Regenerate writes another, from the same notes
            return ()

        return Plan(writer, _left_out(holdings, chosen), extras=recorder.extras, afterword=note_answered)


def _begins_a_reply(turn: Turn) -> bool:
    """Continuing one that was stopped before its first word is how a reading resumes."""
    return not turn.is_preview and (turn.kind == "reply" or (turn.kind == "continue" and not turn.begun))


def _fits(turn: Turn, texts: Sequence[str]) -> bool:
    return fits(texts, turn.backend, turn.model.n_ctx, turn.sampling.max_new_tokens)


def _instruction(turn: Turn, holdings: Mapping[int, Holding]) -> str:
    own = holdings.get(turn.branch[-1].id)
    return own.instruction(turn.read_file) if own else turn.branch[-1].content


def _asked_before(turn: Turn, holdings: Mapping[int, Holding]) -> str:
    """Without the line that stands for its documents, whose words would match passages by chance."""
    asked = [message for message in turn.branch[:-1] if message.role == "user"]
    if not asked:
        return ""
    own = holdings.get(asked[-1].id)
    return own.instruction(turn.read_file) if own else asked[-1].content


def _documents(turn: Turn, chosen: Mapping[int, Holding]) -> tuple[list[Document], list[Attachment]]:
    """Each once. A long message becomes a file of the chat too, so that its citations outlast an edit."""
    found: dict[Attachment, Document] = {}
    for holding in chosen.values():
        documents, attachments = holding.documents(turn.read_file), list(holding.attachments)
        if holding.is_long:
            attachment, file = pack(documents[-1])
            attachments.append(attachment)
            if turn.read_file(attachment.key) is None:
                turn.keep_file(attachment.key, file)
        found.update(zip(attachments, documents, strict=True))
    return list(found.values()), list(found)


def _with_citations(plan: Plan, turn: Turn, chosen: Mapping[int, Holding]) -> Plan:
    documents, attachments = _documents(turn, chosen)
    instruction = _instruction(turn, chosen)
    passages = tuple(whole(documents, index) for index in range(len(documents)))
    recorder = Recorder(turn.keep_file)
    extras = recorder.begin(Outline(instruction, tuple(attachments), passages), method="whole")

    def cite(written: str) -> Iterator[Step]:
        # A mark would break the form that a reply was held to.
        is_formal = turn.sampling.structure is not None
        text, citations = (written, ()) if is_formal else cite_whole(documents, instruction, written)
        yield Rewrite(text)
        yield Extras(recorder.finish(Answer(turn.begun + text, "whole", passages, citations)))

    return replace(plan, extras={**plan.extras, **extras}, afterword=cite)


def _left_out(holdings: Mapping[int, Holding], chosen: Mapping[int, Holding]) -> tuple[str, ...]:
    seen = {each for holding in chosen.values() for each in holding.attachments}
    names = [
        name
        for key, holding in holdings.items()
        if key not in chosen and (holding.is_long or not seen.issuperset(holding.attachments))
        for name in holding.names
    ]
    if not names:
        return ()
    return (f"For this reply the model did not read: {', '.join(dict.fromkeys(names))}.",)
