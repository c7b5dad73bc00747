"""Chooses how a task is read: whole, by the passages that match, or in parts."""

from collections.abc import Callable, Sequence

from plimsoll.core.errors import PlimsollError
from plimsoll.documents.desk import Desk
from plimsoll.documents.places import passage_at, whole
from plimsoll.documents.retrieval import Stretch
from plimsoll.documents.splitting import NoRoom, split
from plimsoll.documents.task import Passage, Plan
from plimsoll.documents.timing import Speed, in_words

_COUNTED_EXACTLY = 400_000  # characters; a longer text that cannot fit is judged by samples
_MOST_CHARACTERS_PER_TOKEN = 32
_MOST_PASSAGES = 8
_FEWEST_SOURCE_TOKENS = 16
_USUAL_NOTES = 0.4  # of their limit


def make_plan(desk: Desk, search: Callable[[], Sequence[Stretch]], speed: Callable[[], Speed]) -> Plan:
    """`search` and `speed` take time, and are called only if needed."""
    task, n_ctx = desk.task, desk.n_ctx
    wholes = tuple(whole(task.documents, index) for index in range(len(task.documents)))
    tokens = sum(_count(desk, document.text) for document in task.documents)
    if tokens < n_ctx and desk.leaves_room_to_answer(desk.from_passages(wholes)):
        return Plan(task, "whole", wholes, tokens, n_ctx, f"The text ({tokens:,} tokens) is read whole.")
    trouble = "leaves no room for the answer in" if tokens < n_ctx else "is too long for"
    too_long = f"The text ({tokens:,} tokens) {trouble} the context of {n_ctx:,}"
    one_pass = _one_pass_context(desk, tokens)
    notices = []
    if desk.intent == "question" and not task.read_everything:
        ranked = search()
        if passages := _best_that_fit(desk, ranked):
            which = (
                "passage that best matches"
                if len(passages) == 1
                else f"{len(passages)} passages that best match"
            )
            description = f"{too_long}, so the model reads only the {which} the question."
            return Plan(task, "passages", passages, tokens, n_ctx, description, None, one_pass)
        cause = (
            "The passage that best matches does not fit the context"
            if ranked
            else "No passage matches the words of the question"
        )
        notices.append(f"{cause}, so all of the text is read.")
    parts = _parts(desk)
    prompts = [desk.wording.notes(task.source(part)) for part in parts]
    unread = [
        index for index, prompt in enumerate(prompts) if not desk.asker.has_notes(prompt, desk.room.notes)
    ]
    description = f"{too_long}, so it is read in {len(parts):,} part{'s' * (len(parts) != 1)}."
    if not unread:
        description += " Their notes are kept from before."
        return Plan(task, "parts", parts, tokens, n_ctx, description, None, one_pass, notices=tuple(notices))
    steps = foreseen_steps(desk, parts, tokens, speed())
    seconds = sum(steps[step] for step in (*unread, "merge", "answer"))
    if len(unread) < len(parts):
        description += f" It resumes with {len(parts) - len(unread):,} done."
    description += f" That will take {in_words(seconds)}."
    return Plan(task, "parts", parts, tokens, n_ctx, description, seconds, one_pass, notices=tuple(notices))


def foreseen_steps(desk: Desk, parts: Sequence[Passage], tokens: int, speed: Speed) -> dict[object, float]:
    """Seconds for each part, by its index, and for "merge" and "answer"."""
    per_character = tokens / sum(len(document.text) for document in desk.task.documents)
    notes = desk.room.notes * _USUAL_NOTES
    steps: dict[object, float] = {
        index: speed.seconds((part.end - part.start) * per_character + desk.overhead, notes)
        for index, part in enumerate(parts)
    }
    held = desk.n_ctx - desk.room.answer - desk.overhead
    written = notes * len(parts)
    # Each level reads about a fifth of the one before.
    merged = written * 1.25 if written > held else 0
    steps["merge"] = speed.seconds(merged, merged / 5)
    steps["answer"] = speed.seconds(min(written, held) + desk.overhead, min(desk.room.answer / 2, 300))
    return steps


def _count(desk: Desk, text: str) -> int:
    if len(text) <= max(_COUNTED_EXACTLY, desk.n_ctx * _MOST_CHARACTERS_PER_TOKEN):
        return desk.asker.count_text(text)
    sample = "".join(text[at : at + 2000] for at in range(0, len(text), len(text) // 50))
    return desk.asker.count_text(sample) * len(text) // len(sample)


def _one_pass_context(desk: Desk, tokens: int) -> int:
    """Rounded up to 1,024. The room for the answer grows with the context, up to a point."""
    names = sum(len(document.name.encode()) + 16 for document in desk.task.documents)
    prompt = tokens + names + desk.asker.count(desk.from_passages([]), is_answer=True)
    answer = desk.task.sampling.max_new_tokens or min(prompt // 3 + 1, 2048)
    return max(-(-(prompt + answer) // 1024), desk.n_ctx // 1024 + 1) * 1024


def _parts(desk: Desk) -> tuple[Passage, ...]:
    documents, wording = desk.task.documents, desk.wording
    # A search is told only the file and the heading.
    lead = min(desk.room.before, 32) if wording.searches else desk.room.before
    room = desk.room.part - lead - desk.overhead
    too_small = PlimsollError(
        f"The instruction and its framing take {desk.overhead:,} of the context's {desk.n_ctx:,} tokens, "
        "which leaves no room for the text. Shorten it, or load the model with a larger context (--n-ctx)."
    )
    if room < _FEWEST_SOURCE_TOKENS:
        raise too_small
    parts: list[Passage] = []
    try:
        for index, document in enumerate(documents):
            for piece in split(
                document.text, lambda text: desk.asker.count(wording.notes(text)) - desk.overhead, room
            ):
                parts.append(passage_at(documents, index, piece.start, piece.end, len(parts)))
                if len(parts) % 100 == 0:
                    desk.asker.work.report(f"Splitting {document.name}", piece.end / len(document.text))
    except NoRoom:
        raise too_small from None
    return tuple(parts)


def _best_that_fit(desk: Desk, ranked: Sequence[Stretch]) -> tuple[Passage, ...]:
    documents = desk.task.documents
    chosen: tuple[Passage, ...] = ()
    for count in range(1, min(len(ranked), _MOST_PASSAGES) + 1):
        headers = {Stretch(index, 0, len(documents[index].header)) for index, _, _ in ranked[:count]}
        wanted = [*ranked[:count], *(header for header in headers if header.end)]
        passages = tuple(passage_at(documents, *stretch) for stretch in _joined(wanted))
        if not desk.leaves_room_to_answer(desk.from_passages(passages)):
            break
        chosen = passages
    return chosen


def _joined(stretches: Sequence[Stretch]) -> list[Stretch]:
    """In the documents' order, with neighbours as one."""
    joined: list[Stretch] = []
    for stretch in sorted(stretches):
        if joined and joined[-1].document == stretch.document and stretch.start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, stretch.end))
        else:
            joined.append(stretch)
    return joined
