"""How far a context can grow, and how far it should. Pure."""

import bisect

from plimsoll.memory.plan import Plan, Subject, make_plan
from plimsoll.options.load import LoadOptions

_STEP = 256
_USUAL_REPLY = 1024
_LONGEST_REPLY = 4096  # clients allow replies far longer than they get
_WITHOUT_POSITIONS = 131072


def tokens_wanted(prompt_tokens: int, reply_tokens: int | None) -> int:
    return prompt_tokens + max(1, min(_USUAL_REPLY if reply_tokens is None else reply_tokens, _LONGEST_REPLY))


def roomy_context(tokens: int) -> int:
    """A power of two with a quarter to spare, so that a growing conversation seldom needs another."""
    return 1 << (tokens + tokens // 4 - 1).bit_length()


def longest_context(subject: Subject, asked: LoadOptions, present: Plan, at_most: int | None = None) -> int:
    """That fits, that the model was trained for, and that pushes no layer off a GPU which held them all."""
    now, facts = present.options.n_ctx or 0, subject.facts
    if facts.encoder_decoder or subject.shape.rough:
        return now
    top = facts.trained_context or (now if subject.shape.cache_values else _WITHOUT_POSITIONS)
    top = min(top, at_most or top)

    def is_too_long(n_ctx: int) -> bool:
        plan = make_plan(subject, asked.model_copy(update={"n_ctx": n_ctx}))
        is_slower = plan.spills or plan.gpu_layers < present.gpu_layers
        return plan.verdict != "fits" or (is_slower and not present.spills)

    if top <= now or not is_too_long(top):
        return max(top, now)
    lengths = range(now - now % _STEP + _STEP, top, _STEP)
    count = bisect.bisect_left(lengths, True, key=is_too_long)
    return lengths[count - 1] if count else now
