"""Timing a loaded model on a workload that is sized to take a few seconds, however fast the model is."""

import random
import threading
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Failed
from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Request
from plimsoll.options.sampling import SamplingOptions
from plimsoll.tuning.speed import Round, Speed

_WORDS = (
    "The ship lay at the quay while the crew brought grain, timber and salt aboard. Her mate watched a line "
    "painted on the hull, since no captain may leave port once it has gone under water. By evening the wind "
    "had turned north, so they waited, counted their stores again, wrote letters home and slept."
)
_ROUNDS = 3
_LONG_ROUND_SECONDS = 8  # then a warm-up makes little difference, and two rounds must do
_READING_SECONDS = 1.5
_WRITING_SECONDS = 1.0
# The fewest and the most. llama.cpp reads in tiles of 64 tokens, and the last token runs apart.
_PROMPT_TOKENS = (65, 2048)
_REPLY_TOKENS = (4, 64)
_PLAINLY_SLOWER = 2  # times the rival's turn: more rounds would not change the verdict
_HOPELESS = 10  # times the rival's round
_LEAST_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Workload:
    prompt_tokens: int
    reply_tokens: int

    def seconds_at(self, speed: Round) -> float:
        return self.prompt_tokens / speed.reading + self.reply_tokens / speed.writing


def size_workload(backend: Backend) -> Workload:
    """Every trial then gets the same one, since speeds fall as the context fills."""
    model = backend.wait_until_ready()
    room = min(model.n_ctx, model.facts.trained_context or model.n_ctx)

    def sized(prompt_tokens: float, reply_tokens: float) -> Workload:
        reply = min(_within(reply_tokens, _REPLY_TOKENS), room // 4)
        return Workload(min(_within(prompt_tokens, _PROMPT_TOKENS), room - 2 * reply), reply)

    workload = sized(0, 0)
    for _ in range(2):  # a short prompt understates the speed
        speed, tried = _round(backend, workload, None), workload
        if (workload := sized(speed.reading * _READING_SECONDS, speed.writing * _WRITING_SECONDS)) == tried:
            break
    return workload


def measure(backend: Backend, workload: Workload, rival: Speed | None = None) -> Speed:
    """Raises PlimsollError, also for a model that is hopelessly slower than `rival`."""
    patience = max(_LEAST_PATIENCE_SECONDS, _HOPELESS * workload.seconds_at(rival.usual)) if rival else None
    # The first is a warm-up, in which the scheduler's chunks grow to their size.
    first, second = (_round(backend, workload, patience) for _ in range(2))
    if workload.seconds_at(second) > _LONG_ROUND_SECONDS:
        return Speed((first, second))
    if rival and min(first.turn_seconds, second.turn_seconds) > _PLAINLY_SLOWER * rival.usual.turn_seconds:
        return Speed((second,))
    return Speed((second, *(_round(backend, workload, patience) for _ in range(_ROUNDS - 1))))


def _round(backend: Backend, workload: Workload, patience: float | None) -> Round:
    backend.drop_caches()  # attention would also pass over the earlier rounds' tokens
    prompt = random.choices(
        backend.encode(Prompt(_WORDS, add_special_tokens=False)), k=workload.prompt_tokens
    )
    sampling = SamplingOptions(temperature=0, max_new_tokens=workload.reply_tokens, ban_eos_token=True)
    job = backend.submit(Request(prompt, sampling))
    limit = threading.Timer(patience or threading.TIMEOUT_MAX, job.cancel)
    limit.daemon = True
    limit.start()
    try:
        *_, ending = job
    finally:
        limit.cancel()
    if isinstance(ending, Failed):
        raise PlimsollError(ending.message)
    assert isinstance(ending, Done)
    if ending.reason == "cancelled":
        raise PlimsollError(f"Given up: over {_HOPELESS} times slower.")
    reading, writing = ending.usage.prompt_speed, ending.usage.reply_speed
    if not (reading and writing):
        raise PlimsollError(f"The model wrote too little to time. {ending.explanation}")
    return Round(reading, writing)


def _within(count: float, limits: tuple[int, int]) -> int:
    return max(limits[0], min(int(count), limits[1]))
