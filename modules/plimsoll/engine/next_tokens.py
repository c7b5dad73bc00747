"""Which tokens a model finds likeliest after a prompt, and how likely it finds the prompt itself."""

from collections.abc import Sequence

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.events import Done, Failed, TokenLogprob
from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Job, Request
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.protocol import Survey


def next_tokens(
    backend: Backend, prompt: Prompt | Sequence[int], count: int, sampling: SamplingOptions | None = None
) -> tuple[TokenLogprob, ...]:
    """Best first, with control tokens spelled out: the model's own odds, or what `sampling` makes of them.

    It waits its turn like a reply, and shares the cached prompts.
    """
    return read_survey(backend.submit(survey_request(prompt, count, sampling)))


def survey_request(
    prompt: Prompt | Sequence[int], count: int, sampling: SamplingOptions | None = None
) -> Request:
    """For a caller that wants the Job, so as to cancel it."""
    if count < 1:
        raise PlimsollError(f"The number of tokens to list must be at least 1, not {count}.")
    options = (sampling or SamplingOptions()).updated({"num_beams": 1})
    return Request(prompt, options, survey=Survey(count, after_samplers=sampling is not None))


def scoring_request(tokens: Sequence[int], alternatives: int) -> Request:
    """For the log-probability of each of two or more tokens but the first. As slow as writing them."""
    assert len(tokens) > 1
    return Request(tokens[:1], SamplingOptions(), survey=Survey(alternatives, along=tuple(tokens[1:])))


def read_survey(job: Job) -> tuple[TokenLogprob, ...]:
    *_, last = job
    if isinstance(last, Failed):
        raise PlimsollError(last.message)
    assert isinstance(last, Done)
    if last.reason == "cancelled":
        raise Cancelled("Stopped.")
    if last.reason != "end":
        raise PlimsollError(last.explanation)
    return last.logprobs
