"""How the context is shared out among a part, its notes, the answer and other chats."""

from dataclasses import dataclass

from plimsoll.engine.backend import LoadedModel

_SMALL_CONTEXT = 1024  # below this, nothing can be spared for other chats
_LARGEST_PART = 4096  # beyond this a model overlooks more, and notes come seldom
_LONGEST_NOTES = 512
_LONGEST_ANSWER = 2048
_MOST_LANES = 8
_USUAL_LANES = 4


@dataclass(frozen=True)
class Room:
    """In tokens."""

    part: int  # a prompt for notes
    notes: int  # the reply to it
    before: int  # of `part`, for what came before
    answer: int  # what the last prompt must leave free
    lanes: int  # parts that are read at once


def batching_pays(model: LoadedModel) -> bool:
    """A CPU reads a prompt far more slowly beside replies than alone, and parts are mostly prompt."""
    return bool(model.remote) or not model.device.startswith("CPU")


def share_out(model: LoadedModel, n_ctx: int, overhead: int, max_new_tokens: int | None) -> Room:
    """`overhead` is a prompt for notes with no text in it."""
    ours = n_ctx if n_ctx < _SMALL_CONTEXT else n_ctx * 3 // 4
    batched = min(ours // _USUAL_LANES if model.shares_context else ours, _LARGEST_PART)
    each = batched if batched >= 1536 else ours
    if overhead > each // 3:
        each = min(n_ctx, 3 * overhead)
    notes = max(1, min((each - overhead) // 5, _LONGEST_NOTES, max_new_tokens or n_ctx))
    lanes = min(ours // each, model.options.n_seq - 1, _MOST_LANES)
    if not model.shares_context:
        lanes = model.options.n_seq
    elif lanes < 2 or not batching_pays(model):
        lanes = 1
    answer = min(max_new_tokens, n_ctx // 2) if max_new_tokens else min(n_ctx // 4, _LONGEST_ANSWER)
    return Room(each - notes, notes, notes // 2, max(1, min(answer, (n_ctx - overhead) // 2)), lanes)
