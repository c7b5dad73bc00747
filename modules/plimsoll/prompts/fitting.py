"""Leaving out old turns when a chat outgrows the context."""

import bisect
import functools
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from plimsoll.core.errors import ContextOverflow
from plimsoll.prompts.chat import ChatMessage

Rendered = TypeVar("Rendered")

_MOST_REPLY_ROOM = 8192
_CHARACTERS_PER_TOKEN = 4  # a guess, which only decides what is counted first
_CHARACTERS_PER_PICTURE = 4000  # likewise
# A cut that looks this many times too large, by what was counted of the same chat, is not counted.
_PLAINLY_TOO_LARGE = 1.15
# A paste this far over was counted when it was refused. Doing so again would cost seconds at every turn.
_HOPELESS_CHARACTERS_PER_TOKEN = 64


@dataclass(frozen=True)
class Fitted(Generic[Rendered]):
    rendered: Rendered
    tokens: int
    unseen: tuple[int, ...]  # the places of the messages that were left out
    notes: tuple[str, ...]


class PinsOverflow(ContextOverflow):
    def __str__(self) -> str:
        return (
            f"With the pinned messages the prompt has {self.prompt_tokens:,} tokens, which leaves no room "
            f"for a reply in a context of {self.n_ctx:,}. Unpin some, or use a larger context (--n-ctx)."
        )


def fit_chat(
    messages: Sequence[ChatMessage],
    render: Callable[[Sequence[ChatMessage]], Rendered],
    count: Callable[[Rendered], int],
    n_ctx: int,
    max_new_tokens: int | None = None,
    pinned: Collection[int] = (),
) -> Fitted[Rendered]:
    """Keeps the system prompt, the pinned places and the newest turn whole, or raises ContextOverflow."""
    system = range(sum(1 for _ in itertools.takewhile(lambda each: each["role"] == "system", messages)))
    sizes = [_size(message) for message in messages]
    budget = n_ctx - reply_room(n_ctx, max_new_tokens)

    def measure(*kept: Collection[int]) -> tuple[Rendered, int]:
        rendered = render([messages[place] for place in sorted(set(system).union(*kept))])
        return rendered, count(rendered)

    def is_too_long(turn: range) -> bool:
        size = sizes[turn.start]
        if len(turn) > 1 or size < budget // 4 or turn.start in pinned:
            return False
        return size > n_ctx * _HOPELESS_CHARACTERS_PER_TOKEN or measure(turn)[1] > budget

    turns, refused = _without_refused(_split_turns(messages, len(system)), sizes, n_ctx, is_too_long)
    measure_from = functools.cache(lambda first: measure(pinned, *turns[first:]))
    first = _first_turn(
        [sum(sizes[turn.start : turn.stop]) for turn in turns],
        sum(sizes[place] for place in {*system, *pinned}),
        lambda first: measure_from(first)[1],
        budget,
    )
    rendered, tokens = measure_from(first)
    if tokens >= n_ctx:
        pins_are_the_cause = pinned and measure(*turns[-1:])[1] < n_ctx
        raise (PinsOverflow if pins_are_the_cause else ContextOverflow)(tokens, n_ctx)
    oldest = [place for turn in turns[:first] for place in turn if place not in pinned]
    return Fitted(rendered, tokens, tuple(sorted(oldest + refused)), _notes(len(oldest), len(refused), n_ctx))


def reply_room(n_ctx: int, max_new_tokens: int | None) -> int:
    """Tokens that old turns must leave free."""
    if max_new_tokens is None:
        return min(n_ctx // 4, _MOST_REPLY_ROOM)
    return min(max_new_tokens, n_ctx // 2)


def _size(message: ChatMessage) -> int:
    return (
        len(message.get("content") or "") + 1 + _CHARACTERS_PER_PICTURE * len(message.get("pictures") or ())
    )


def _split_turns(messages: Sequence[ChatMessage], first: int) -> list[range]:
    """A turn is a user's message and everything that answers it."""
    starts = [at for at in range(first, len(messages)) if at == first or messages[at]["role"] == "user"]
    return list(itertools.starmap(range, itertools.pairwise([*starts, len(messages)])))


def _without_refused(
    turns: list[range], sizes: list[int], n_ctx: int, is_too_long: Callable[[range], bool]
) -> tuple[list[range], list[int]]:
    """A message that was too long to be answered must not take all that came before it along."""
    refused, reach = [], n_ctx * _CHARACTERS_PER_TOKEN * 2
    for turn in reversed(turns[:-1]):
        if is_too_long(turn):
            refused.append(turn.start)
        elif (reach := reach - sum(sizes[turn.start : turn.stop])) < 0:
            break
    return [turn for turn in turns if turn.start not in refused], refused


def _first_turn(sizes: list[int], fixed_size: int, tokens_from: Callable[[int], int], budget: int) -> int:
    """The oldest of the steady cuts that fits; the newest turn at the latest, even if that does not."""
    if len(sizes) <= 1:
        return 0
    starts = [0, *itertools.accumulate(sizes)]
    cuts = _steady_cuts(starts[:-1])
    kept = [fixed_size + starts[-1] - starts[cut] for cut in cuts]
    at = max(bisect.bisect_right(kept, budget * _CHARACTERS_PER_TOKEN) - 1, 0)
    while at and tokens_from(cuts[at]) > budget:
        at -= 1
    while at + 1 < len(cuts):
        expected = tokens_from(cuts[at]) * kept[at + 1] / kept[at]
        # A template's own words make a short prompt look dense, so that is no guide.
        trusted = tokens_from(cuts[at]) > budget // 3 and cuts[at + 1] > 0
        if (trusted and expected > budget * _PLAINLY_TOO_LARGE) or tokens_from(cuts[at + 1]) > budget:
            break
        at += 1
    return cuts[at]


def _steady_cuts(starts: list[int]) -> list[int]:
    """The turns at which a prompt may begin, newest first: about one each time the distance doubles.

    Lay the chat along a ruler whose marks are the longer the higher the power of two that divides them. A
    turn that follows a mark may be the first for as long as the chat's end is within two such lengths. The
    marks stay put as the chat grows, so one cut serves many turns and the model's cache keeps working, with
    nothing to remember between turns.
    """
    steady = (
        turn
        for turn in reversed(range(1, len(starts)))
        if starts[-1] - starts[turn] <= 1 << (starts[turn - 1] ^ starts[turn]).bit_length()
    )
    return [*steady, 0]


def _notes(oldest: int, too_long: int, n_ctx: int) -> tuple[str, ...]:
    notes = []
    if oldest:
        which = "the oldest message" if oldest == 1 else f"the {oldest:,} oldest messages"
        notes.append(
            f"The chat has outgrown the context of {n_ctx:,} tokens, so the model did not see {which}."
        )
    if too_long:
        which = "an earlier message that is" if too_long == 1 else f"{too_long:,} earlier messages that are"
        notes.append(f"The model did not see {which} too long for the context of {n_ctx:,} tokens.")
    return tuple(notes)
