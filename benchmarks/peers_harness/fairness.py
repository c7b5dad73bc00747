"""Checks that the peers did the same work."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from operator import eq

from peers_harness.peer import Reply
from peers_harness.rows import Row
from peers_harness.work import Turn

_TEMPLATE_OPENING = 8  # tokens that any prompt shares with any other
_PROMPT_SLACK = 2  # a follow-up holds the peer's own reply, which may split into other tokens


def doubts(row: Row, turns: Mapping[str, list[Turn]]) -> Iterator[str]:
    replies = {name: [reply for turn in its for reply in turn.replies] for name, its in turns.items()}
    for name, its_replies in replies.items():
        asked = turns[name][0].asked_tokens
        if uneven := [reply.tokens for reply in its_replies if asked and reply.tokens != asked]:
            yield f"{name} wrote {', '.join(map(str, uneven))} tokens where {asked} were asked for."
        yield from _cache_doubts(row, name, its_replies)
        first = next(iter(replies))
        yield from _differences(row, name, first, list(zip(its_replies, replies[first], strict=True)))


def _cache_doubts(row: Row, name: str, replies: list[Reply]) -> Iterator[str]:
    """Ollama does not say what it reused."""
    for reply in replies:
        cached, prompt = reply.cached_tokens, reply.prompt_tokens
        if cached is None or prompt is None:
            continue
        if (row.prompt == "fresh" and cached > _TEMPLATE_OPENING) or (
            row.prompt == "cached" and cached < prompt / 2
        ):
            yield f"{name} reused {cached} of the {prompt} tokens of a prompt that should be {row.prompt}."


def _differences(row: Row, name: str, first: str, pairs: list[tuple[Reply, Reply]]) -> Iterator[str]:
    for its, other in pairs:
        counts = (its.prompt_tokens, other.prompt_tokens)
        if counts[0] and counts[1] and abs(counts[0] - counts[1]) > _PROMPT_SLACK:
            yield f"{name} counted {counts[0]} tokens in a prompt where {first} counted {counts[1]}."
            break
    for its, other in pairs:
        if row.same_text and its.text.strip() != other.text.strip():
            shared = sum(takewhile(bool, map(eq, its.text, other.text)))
            yield f"{name}'s text parts from {first}'s after {shared} of {len(its.text)} characters."
            break
