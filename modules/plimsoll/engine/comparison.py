"""Where two back ends part on one prompt, and whether their tokenizers or their models are the cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Failed, Text
from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Request
from plimsoll.options.sampling import SamplingOptions


@dataclass(frozen=True)
class Side:
    loader: str
    model: str
    precision: str
    prompt_ids: list[int]
    token_ids: list[int]
    pieces: list[str]
    text: str
    # Only where the tokenizers differ: its reply to the other side's prompt ids, if it can take them.
    token_ids_for_other_prompt: list[int] | None = None


@dataclass(frozen=True)
class Comparison:
    sides: tuple[Side, Side]
    prompts_part_at: int | None
    replies_part_at: int | None
    differ: Literal["nothing", "tokenizers", "models", "both"]


def run_side(backend: Backend, text: str, sampling: SamplingOptions, other: Side | None = None) -> Side:
    """One at a time, so that only one model need be in memory."""
    model = backend.wait_until_ready()
    greedy = sampling.updated({"do_sample": False, "logprobs": 0})
    prompt_ids = backend.encode(Prompt(text))
    *events, last = backend.submit(Request(prompt_ids, greedy))
    if not isinstance(last, Done):
        raise PlimsollError(last.message if isinstance(last, Failed) else None)
    crossed = None
    if other and other.prompt_ids != prompt_ids:
        *_, ending = backend.submit(Request(other.prompt_ids, greedy))
        crossed = list(ending.token_ids) if isinstance(ending, Done) else None
    return Side(
        loader=model.loader,
        model=model.facts.name,
        precision=model.options.dtype or model.facts.quant or "",
        prompt_ids=prompt_ids,
        token_ids=list(last.token_ids),
        pieces=[token.piece.decode(errors="backslashreplace") for token in last.logprobs],
        text="".join(event.text for event in events if isinstance(event, Text)),
        token_ids_for_other_prompt=crossed,
    )


def compare(first: Side, second: Side) -> Comparison:
    prompts, replies = (
        _parting(first.prompt_ids, second.prompt_ids),
        _parting(first.token_ids, second.token_ids),
    )
    differ: Literal["nothing", "tokenizers", "models", "both"]
    if prompts is None:
        differ = "nothing" if replies is None else "models"
    else:
        differ = "tokenizers" if second.token_ids_for_other_prompt == first.token_ids else "both"
    return Comparison((first, second), prompts, replies, differ)


def _parting(left: Sequence[int], right: Sequence[int]) -> int | None:
    return next(
        (at for at in range(max(len(left), len(right))) if left[at : at + 1] != right[at : at + 1]), None
    )
