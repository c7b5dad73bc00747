"""Applies a cure, and measures the speed before and after."""

import itertools
import logging
import threading
from dataclasses import dataclass, replace

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.events import Done, Failed
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Stage
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Job, Request
from plimsoll.engine.models import Models
from plimsoll.memory.advice import Advice
from plimsoll.memory.cures import Cure
from plimsoll.options.sampling import SamplingOptions

_log = logging.getLogger(__name__)
_TRIAL_TEXT = (
    "The ship lay at the quay while the crew brought the cargo aboard, and the mate watched the line. "
)
_TRIAL_REPLY_TOKENS = 24
_LONGEST_TRIAL_PROMPT = 256  # tokens
_TRIAL_SECONDS = 30


@dataclass(frozen=True)
class Speed:
    tokens_per_second: float
    context_tokens: int  # writing slows as the context fills, so a speed means little without it
    trial: bool = False

    def __str__(self) -> str:
        rate = self.tokens_per_second
        figure = f"{rate:.1f}" if rate >= 1 else f"{rate:.2g}"
        return (
            f"{figure} tokens/s ({'a trial' if self.trial else 'a reply'} at {self.context_tokens:,} tokens)"
        )


@dataclass(frozen=True)
class Outcome:
    before: Speed | None = None
    after: Speed | None = None
    error: str = ""

    def __str__(self) -> str:
        if self.error:
            return f"The cure did not work. {self.error}"
        return (
            f"Before: {self.before or 'too slow to measure'}. After: {self.after or 'too slow to measure'}."
        )


class Treatment:
    """Runs on a thread of its own."""

    def __init__(self, cure: Cure, backend: Backend, loaded: Advice, models: Models) -> None:
        self.outcome: Outcome | None = None  # once it has ended
        self.backend = backend  # after a reload, the new one
        self._label = "Measuring the speed before"
        self._cancel = threading.Event()
        self._trial: Job | None = None
        threading.Thread(target=self._run, args=[cure, loaded, models], name="cure", daemon=True).start()

    @property
    def progress(self) -> Stage | None:
        return None if self.outcome else self.backend.status().stage or Stage(self._label)

    def cancel(self) -> None:
        """Stops measuring. A load that has begun goes on."""
        self._cancel.set()
        if self._trial:
            self._trial.cancel()

    def follow_up(self) -> None:
        """A trial is short, so it gives way to the first real reply that is about as far into the context."""
        outcome, activity = self.outcome, self.backend.activity()
        if not (outcome and outcome.before and outcome.after and outcome.after.trial) or activity.running:
            return
        half = outcome.before.context_tokens / 2
        if activity.tokens_per_second and outcome.after.context_tokens < half <= activity.context_tokens:
            self.outcome = replace(outcome, after=Speed(activity.tokens_per_second, activity.context_tokens))

    def _run(self, cure: Cure, loaded: Advice, models: Models) -> None:
        before = None
        try:
            before = self._speed_before()
            if cure.reload and not self._cancel.is_set():
                self.backend = models.load_alternative(loaded, cure.reload)
            self._label = "Measuring the speed after"
            self.outcome = Outcome(before, self._try(before.context_tokens if before else 0))
        except PlimsollError as error:
            self.outcome = Outcome(before, error=str(error))
        except Exception as error:
            _log.exception("A cure failed.")
            self.outcome = Outcome(before, error=f"{type(error).__name__}: {error}")

    def _speed_before(self) -> Speed | None:
        activity = self.backend.activity()
        if activity.tokens_per_second:
            return Speed(activity.tokens_per_second, activity.context_tokens)
        return None if activity.running else self._try(0)

    def _try(self, context_tokens: int) -> Speed | None:
        """A short reply that ends as near to `context_tokens` as is quick to reach."""
        n_ctx = self.backend.wait_until_ready(self._cancel).n_ctx
        if self._cancel.is_set():
            raise Cancelled("Stopped.")
        reply = min(_TRIAL_REPLY_TOKENS, n_ctx // 2)
        length = min(max(context_tokens - reply, 8), _LONGEST_TRIAL_PROMPT, n_ctx - reply)
        tokens = list(itertools.islice(itertools.cycle(self.backend.encode(Prompt(_TRIAL_TEXT))), length))
        sampling = SamplingOptions(temperature=0, max_new_tokens=reply, ban_eos_token=True)
        job = self._trial = self.backend.submit(Request(tokens, sampling))
        limit = threading.Timer(_TRIAL_SECONDS, job.cancel)
        limit.daemon = True
        limit.start()
        *_, ending = job
        limit.cancel()
        if isinstance(ending, Failed):
            raise PlimsollError(ending.message)
        assert isinstance(ending, Done)
        speed = ending.usage.reply_speed
        return Speed(speed, length + ending.usage.reply_tokens, trial=True) if speed else None
