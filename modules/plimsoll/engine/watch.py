"""From the monitor's samples to what the page shows: the state, a diagnosis, its cure and the result."""

import contextlib
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Program
from plimsoll.core.work import Stage
from plimsoll.engine.backend import Worker
from plimsoll.engine.models import Models
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.engine.protection import Protection, find_worker
from plimsoll.engine.treatment import Outcome, Treatment
from plimsoll.memory.advice import Advice
from plimsoll.memory.cures import Cure, find_cure
from plimsoll.memory.diagnosis import Diagnosis, Kind, diagnose, is_short_of_memory
from plimsoll.memory.pressure import Level, State, level_of, state_of
from plimsoll.memory.programs import read_programs
from plimsoll.memory.samples import Samples

_log = logging.getLogger(__name__)
_STEADY_SECONDS = 30  # how long a sentence and its cure stand before they are worked out again


@dataclass(frozen=True)
class WatchView:
    state: State = "Fine"
    level: Level = "ok"
    diagnosis: str = ""  # or why the model was unloaded in an emergency
    cure: str = ""  # the label of the button that calls `apply_cure`
    progress: Stage | None = None  # while the cure is applied
    outcome: Outcome | None = None  # afterwards; str() gives its sentence


@dataclass(frozen=True)
class _Finding:
    diagnosis: Diagnosis
    cure: Cure | None
    backend: Worker
    loaded: Advice
    state: State
    time: float
    context_tokens: int

    @property
    def stands(self) -> bool:
        """It is about one load, and ends with it."""
        status = self.backend.status()
        return status.state == "ready" and status.advice is self.loaded


class Watch:
    def __init__(
        self,
        engine: Engine,
        models: Models,
        planner: Planner,
        idle_minutes: float = 0,
        programs: Callable[[], Sequence[Program]] = read_programs,
    ) -> None:
        self._engine = engine
        self._models = models
        self._planner = planner
        self._read_programs = programs
        self._protection = Protection(engine, idle_minutes)
        self._lock = threading.Lock()
        self._samples: Samples = ()
        self._state: State = "Fine"
        self._finding: _Finding | None = None
        self._treatment: Treatment | None = None
        self._dismissed: set[tuple[Worker, Kind]] = set()
        self._programs: tuple[float, Sequence[Program]] = (-_STEADY_SECONDS, ())
        self._measured_again_at = -1.0
        self._sampled = threading.Event()
        self._closed = False
        # Plans and lists of programs take time, for which protection must not wait.
        threading.Thread(target=self._follow, name="diagnosis", daemon=True).start()

    def observe(self, samples: Samples) -> None:
        """The monitor calls this with its history after each sample."""
        self._protection.check(samples)
        self._samples, self._state = samples, state_of(samples)
        self._sampled.set()

    def view(self) -> WatchView:
        """Never waits."""
        finding, treatment = self._finding, self._treatment
        view = WatchView(self._state, level_of(self._state), self._protection.explanation)
        if treatment and (progress := treatment.progress):
            return replace(view, progress=progress)
        if finding and finding.stands and not view.diagnosis:
            cure = finding.cure.label if finding.cure else ""
            view = replace(view, diagnosis=finding.diagnosis.sentence, cure=cure)
        return replace(view, outcome=treatment.outcome if treatment else None)

    def apply_cure(self) -> None:
        """Returns at once. A reload ends the replies in progress. With no cure on offer, it does nothing."""
        with self._lock:
            finding, chosen = self._finding, self._engine.current()
            if not (finding and finding.cure and self.view().cure and chosen and finding.backend is chosen):
                return
            self._treatment = Treatment(finding.cure, chosen, finding.loaded, self._models)
            self._finding = None
            if not finding.cure.reload:
                self._measured_again_at = self._samples[-1].time
                self._programs = (-_STEADY_SECONDS, ())

    def dismiss(self) -> None:
        """Puts away what is shown. A diagnosis stays away until it has passed, or for this load."""
        with self._lock:
            if self._treatment:
                self._treatment.cancel()
            elif self._finding and not self._protection.explanation:
                self._dismissed.add((self._finding.backend, self._finding.diagnosis.kind))
                self._finding = None
            self._treatment, self._protection.explanation = None, ""

    def close(self) -> None:
        self._closed = True
        self._sampled.set()
        self.dismiss()

    def _follow(self) -> None:
        while self._sampled.wait() and not self._closed:
            self._sampled.clear()
            try:
                self._follow_treatment()
                finding = self._examine()
            except Exception:
                _log.debug("No diagnosis could be made.", exc_info=True)
                continue
            with self._lock:
                dismissed = finding and (finding.backend, finding.diagnosis.kind) in self._dismissed
                self._finding = None if dismissed else finding

    def _follow_treatment(self) -> None:
        with self._lock:
            if self._treatment and self._treatment.outcome:
                self._treatment.follow_up()
                if self._treatment.backend not in self._engine.backends()[-1:]:
                    self._treatment = None  # its figures are of a model that has been replaced

    def _examine(self) -> _Finding | None:
        samples = [sample for sample in self._samples if sample.time > self._measured_again_at]
        backend = find_worker(self._engine)
        if not backend or not samples or (self._treatment and not self._treatment.outcome):
            return None
        status, now = backend.status(), samples[-1]
        if not (status.model and status.advice and now.model and now.model.pid == status.pid):
            return None
        if is_short_of_memory(samples) and now.time - self._programs[0] >= _STEADY_SECONDS:
            self._programs = (now.time, self._read_programs())
        on_gpu = not status.model.device.upper().startswith("CPU")
        found = diagnose(samples, status.advice, on_gpu, self._programs[1])
        with self._lock:
            self._dismissed &= {(backend, diagnosis.kind) for diagnosis in found}
            first = next((each for each in found if (backend, each.kind) not in self._dismissed), None)
        if not first:
            return None
        shown, state = self._finding, self._state
        same = shown and shown.stands and (shown.diagnosis.kind, shown.state) == (first.kind, state)
        tokens = now.model.context_tokens
        recent = shown and same and now.time - shown.time < _STEADY_SECONDS
        # It holds still while a reply grows, but must not keep a figure from the middle of one.
        if shown and recent and (now.model.running or shown.context_tokens == tokens):
            return shown
        cure = None
        if backend not in self._engine.guests():  # reloading another would change the page's model
            with contextlib.suppress(PlimsollError):  # as when the model's file has gone
                advise = partial(self._planner.advise, status.model.facts)
                cure = find_cure(first.kind, status.advice, tokens, advise)
        return _Finding(first, cure, backend, status.advice, state, now.time, tokens)
