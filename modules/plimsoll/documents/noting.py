"""Notes on one text, be it a part of a document or earlier notes."""

from collections.abc import Callable
from dataclasses import dataclass

from plimsoll.core.prompt import Span
from plimsoll.documents.asking import Reply
from plimsoll.documents.desk import Desk
from plimsoll.documents.draft import Listener
from plimsoll.documents.quotes import as_lines, check_copied, check_quoted
from plimsoll.documents.splitting import split
from plimsoll.documents.wording import Messages

_SHORTEST_HALVED = 400  # characters


@dataclass(frozen=True)
class Taken:
    text: str
    quoted: tuple[Span, ...]  # in the source, by the model
    by_words: tuple[Span, ...]  # what it passed over, although they hold the instruction's words
    unverified: tuple[str, ...]
    cut_off: bool
    kept: bool
    notices: tuple[str, ...]


def complete_notes(
    desk: Desk,
    source: str,
    reply: Reply,
    prompt: Callable[[str], Messages],
    listener: Listener,
    most_by_words: int,
) -> Taken:
    """From the model's first reply to notes that have been checked against their source."""
    replies = _uncut(desk, source, reply, prompt, listener)
    written = "\n".join(one.text for one in replies)
    searches = desk.wording.searches
    checked = check_copied(written, source, desk.task.request) if searches else check_quoted(written, source)
    matches = desk.topic.sentences_of(source)
    # Words that are all over the text single nothing out.
    by_words = tuple(span for span in matches if span not in checked.spans and len(matches) <= most_by_words)
    if searches:
        text = as_lines(source, tuple(sorted(checked.spans + by_words)))
    else:
        text = f"{checked.text}\n{as_lines(source, by_words)}".strip()
    cut_off, kept = any(one.cut_off for one in replies), all(one.kept for one in replies)
    return Taken(text, checked.spans, by_words, checked.unverified, cut_off, kept, reply.notices)


def _uncut(
    desk: Desk, source: str, reply: Reply, prompt: Callable[[str], Messages], listener: Listener
) -> list[Reply]:
    """Notes that outgrew their room are taken again on each half, unless the user set that limit."""
    asker, limit = desk.asker, desk.room.notes
    if not reply.cut_off or limit == desk.task.sampling.max_new_tokens or len(source) < _SHORTEST_HALVED:
        return [reply]
    halves = [prompt(source[half.start : half.end]) for half in split(source, len, len(source) * 2 // 3, 0)]
    if any(asker.count(half) > desk.room.part for half in halves):
        return [reply]
    return [asker.notes(half, limit, listener) for half in halves]
