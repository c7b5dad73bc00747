"""Leaving out old turns when a chat outgrows the context."""

import bisect
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from plimsoll.core.errors import ContextOverflow
from plimsoll.core.prompt import Prompt
from plimsoll.prompts.chat import ChatMessage, RenderedChat

_MOST_REPLY_ROOM = 8192
# Text with more characters than this for each token of the context is unlikely to fit. A guess like this
# only decides what is counted first, never what is kept.
_CHARACTERS_PER_TOKEN = 6
# A paste this far over was counted when it was refused. Doing so again would cost seconds at every turn.
_HOPELESS_CHARACTERS_PER_TOKEN = 64

_Turn = list[ChatMessage]


def fit_chat(
    messages: Sequence[ChatMessage],
    render: Callable[[Sequence[ChatMessage]], RenderedChat],
    count: Callable[[Prompt], int],
    n_ctx: int,
    max_new_tokens: int | None = None,
) -> RenderedChat:
    """Keeps the system prompt and the newest turn whole, or raises ContextOverflow."""
    system = list(itertools.takewhile(lambda message: message["role"] == "system", messages))
    turns = _split_turns(messages[len(system) :])
    budget = n_ctx - _reply_room(n_ctx, max_new_tokens)

    def measure(kept: Sequence[_Turn]) -> tuple[RenderedChat, int]:
        chat = render([*system, *itertools.chain.from_iterable(kept)])
        return chat, count(chat.prompt)

    def is_refused_paste(turn: _Turn) -> bool:
        if len(turn) > 1 or _size(turn) < budget // 4:
            return False
        return _size(turn) > n_ctx * _HOPELESS_CHARACTERS_PER_TOKEN or measure([turn])[1] > budget

    # A message that was too long to be answered must not take all that came before it along.
    usable = [turn for turn in turns[:-1] if not is_refused_paste(turn)] + turns[-1:]
    measure_from = functools.cache(lambda first: measure(usable[first:]))
    first = _first_turn(
        [_size(turn) for turn in usable], lambda first: measure_from(first)[1] <= budget, n_ctx
    )
    chat, tokens = measure_from(first)
    if tokens >= n_ctx:
        raise ContextOverflow(tokens, n_ctx)
    notes = _notes(sum(map(len, usable[:first])), len(turns) - len(usable), n_ctx)
    return replace(chat, notes=chat.notes + notes)


def _reply_room(n_ctx: int, max_new_tokens: int | None) -> int:
    """Tokens that old turns must leave free."""
    if max_new_tokens is None:
        return min(n_ctx // 4, _MOST_REPLY_ROOM)
    return min(max_new_tokens, n_ctx // 2)


def _split_turns(messages: Sequence[ChatMessage]) -> list[_Turn]:
    """A turn is a user's message and everything that answers it."""
    turns: list[_Turn] = []
    for message in messages:
        if message["role"] == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return turns


def _size(turn: _Turn) -> int:
    return sum(len(str(message.get("content", ""))) + 1 for message in turn)


def _first_turn(sizes: list[int], fits_from: Callable[[int], bool], n_ctx: int) -> int:
    """The oldest turn to keep: the newest at the latest, even if that does not fit."""
    if len(sizes) <= 1 or (sum(sizes) <= n_ctx * _CHARACTERS_PER_TOKEN and fits_from(0)):
        return 0
    earliest = _earliest_fitting(len(sizes) - 1, fits_from)
    return _steadiest_cut(sizes, earliest) if earliest else 0


def _earliest_fitting(newest: int, fits_from: Callable[[int], bool]) -> int:
    """Works back from the end in doubling steps, so that the cost follows the context and not the chat."""
    fitting, step = newest, 1
    while fitting > 0:
        candidate = max(fitting - step, 0)
        if not fits_from(candidate):
            return bisect.bisect_left(range(fitting), True, lo=candidate + 1, key=fits_from)
        fitting, step = candidate, step * 2
    return 0


def _steadiest_cut(sizes: list[int], earliest: int) -> int:
    """Of the cuts that keep at least a third of what would fit, the one that later turns will choose too.

    Lay the chat along a ruler whose marks are the longer the higher the power of two that divides them,
    and cut after the longest mark in reach. The marks stay put as the chat grows, so the same cut wins for
    many turns and the model's cache keeps working, with nothing to remember between turns.
    """
    starts = [0, *itertools.accumulate(sizes[:-1])]
    reach = starts[-1] - (starts[-1] - starts[earliest]) / 3
    in_reach = range(earliest, bisect.bisect_right(starts, reach))
    return max(in_reach, key=lambda turn: (starts[turn - 1] ^ starts[turn]).bit_length())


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
