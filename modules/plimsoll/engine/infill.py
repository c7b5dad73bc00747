"""Fill in the middle: asking a code model for the text between a prefix and a suffix."""

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt, Span, TokenizerInfo
from plimsoll.core.reply_form import ReplyForm
from plimsoll.engine.job import Request
from plimsoll.options.sampling import SamplingOptions


def infill_request(tokenizer: TokenizerInfo, prefix: str, suffix: str, sampling: SamplingOptions) -> Request:
    """Its prompt is a Prompt, in which markers inside `prefix` and `suffix` stay text."""
    markers = tokenizer.infill
    if not markers:
        raise PlimsollError(
            "This model has no fill-in-the-middle tokens, so it cannot write up to a suffix. "
            "Leave the suffix out, or load a code model such as Qwen2.5-Coder."
        )
    parts = [(markers.prefix, prefix), (markers.suffix, suffix)]
    text, spans = "", []
    for marker, part in parts if markers.middle else reversed(parts):
        text += marker + part
        spans.append(Span(len(text) - len(part), len(text)))
    return Request(
        Prompt(text + markers.middle, tuple(spans)),
        sampling.updated({"stop": (*sampling.stop, *markers.ends)}),
        ReplyForm(shown_markers=frozenset(markers.ends)),  # so that they stop it like any string
    )
