"""How well a model predicts a text. Lower is better."""

import math
import statistics
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from plimsoll.core.errors import BadInput, PlimsollError, UnsuitableModel
from plimsoll.core.events import TokenLogprob
from plimsoll.core.prompt import Prompt, Span
from plimsoll.core.work import Work
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Request
from plimsoll.engine.next_tokens import read_survey
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.protocol import Survey

# Fixed, since more context lowers the figure, and two quants may well get different automatic contexts.
WINDOW = 512
_FEWEST_TOKENS = 2
_LARGEST_LOSS = 700  # beyond it, math.exp overflows


@dataclass(frozen=True)
class Perplexity:
    value: float
    standard_error: float
    tokens: int  # that were scored
    window: int


def measure_perplexity(backend: Backend, text: str, work: Work) -> Perplexity:
    model = backend.wait_until_ready(work.cancel)
    if model.facts.encoder_decoder:
        raise UnsuitableModel(
            f"{model.facts.name} is an encoder-decoder model, which does not predict a text from its start. "
            "Choose a decoder-only model."
        )
    start = _start_token(backend)
    tokens = start + backend.encode(Prompt(text, (Span(0, len(text)),), add_special_tokens=False))
    if len(tokens) <= _FEWEST_TOKENS:
        raise BadInput("The text is too short to measure. Give at least a sentence, and better a few pages.")
    window = min(WINDOW, model.n_ctx, model.facts.trained_context or WINDOW)
    losses: list[float] = []
    for given, scored in windows(tokens, window, start):
        work.report("Measuring perplexity", len(losses) / (len(tokens) - 1))
        losses += [-each.logprob for each in _score(backend, given, scored, work)]
    if not all(map(math.isfinite, losses)) or (loss := statistics.fmean(losses)) > _LARGEST_LOSS:
        raise PlimsollError(
            f"{model.facts.name} gave scores that are not sound numbers. Try another precision or file."
        )
    value = math.exp(loss)
    return Perplexity(value, value * statistics.stdev(losses) / math.sqrt(len(losses)), len(losses), window)


def windows(tokens: list[int], size: int, start: list[int]) -> Iterator[tuple[list[int], list[int]]]:
    """What to read and what to score. Every token but the first is scored once.

    After the first window each has half a window before it, behind the `start` token that some models need.
    """
    yield tokens[:1], tokens[1:size]
    step = size // 2
    for at in range(size, len(tokens), step):
        yield start + tokens[at - (size - step - len(start)) : at], tokens[at : at + step]


def _start_token(backend: Backend) -> list[int]:
    usual, bare = (backend.encode(Prompt("a", add_special_tokens=each)) for each in (True, False))
    return [] if usual[:1] == bare[:1] else usual[:1]


def _score(backend: Backend, given: list[int], scored: list[int], work: Work) -> Sequence[TokenLogprob]:
    job = backend.submit(Request(given, SamplingOptions(), survey=Survey(0, along=tuple(scored))))
    ended = threading.Event()

    def pass_stop_on() -> None:
        while not ended.wait(0.05):
            if work.cancel.is_set():
                return job.cancel()

    threading.Thread(target=pass_stop_on, daemon=True).start()
    try:
        return read_survey(job)
    finally:
        ended.set()
