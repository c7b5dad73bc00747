"""Which part of a text the model is given."""

import re
from typing import NamedTuple

from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.options.sampling import SamplingOptions

_DEFAULT_NEW_TOKENS = 256  # a base model seldom ends by itself
_PARTS_OF_THE_CONTEXT = 4  # the reply is kept at most one, and the opening leaves by one at a time
_LONGEST_WORD = 40


class Window(NamedTuple):
    start: int  # the first character that the model sees; it sees all from there on
    prompt: Prompt
    tokens: int
    all_tokens: int  # of the whole text


def with_a_length(sampling: SamplingOptions) -> SamplingOptions:
    return sampling.updated({"max_new_tokens": sampling.max_new_tokens or _DEFAULT_NEW_TOKENS})


def fit_window(text: str, backend: Backend, model: LoadedModel, sampling: SamplingOptions) -> Window:
    """The start moves in large steps, so that the next continuations find their prompt cached."""
    part = max(1, model.n_ctx // _PARTS_OF_THE_CONTEXT)
    reply = 1 if model.facts.encoder_decoder else with_a_length(sampling).max_new_tokens or 0
    room = model.n_ctx - min(reply, part)
    tokens = everything = backend.encode(Prompt(text))
    start = 0
    while len(tokens) > room and start < len(text) - 1:
        dropped = -((room - len(tokens)) // part) * part
        start = _start_of_tail(text, start, tokens[dropped:], backend)
        # The text is cut and not the ids, so the model gets its BOS, and sees just what the page says.
        tokens = backend.encode(Prompt(text[start:]))
    return Window(start, Prompt(text[start:]), len(tokens), len(everything))


def _start_of_tail(text: str, earlier: int, tail: list[int], backend: Backend) -> int:
    size = sum(map(len, backend.token_pieces(tail)))
    start = len(text) - len(text.encode()[-size:].decode(errors="ignore")) if size else len(text)
    # Always onward, since a tokenizer that normalises spells its tokens at another length.
    start = min(max(start, earlier + 1 + (len(text) - earlier) // 100), len(text) - 1)
    gap = re.search(r"\s", text[start : min(start + _LONGEST_WORD, len(text) - 1)])
    return start + gap.start() if gap else start
