"""Tuning and perplexity for the page's model, in the background and one at a time."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from plimsoll.catalog import Catalog
from plimsoll.core.errors import BadInput, Cancelled, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Stage, Work
from plimsoll.engine.backend import Backend
from plimsoll.engine.lease import Lease
from plimsoll.engine.local_worker import explain
from plimsoll.engine.models import Models
from plimsoll.engine.pool import Engine
from plimsoll.options.load import LoadOptions
from plimsoll.tuning.perplexity import Perplexity, measure_perplexity
from plimsoll.tuning.run import tune
from plimsoll.tuning.search import Findings
from plimsoll.tuning.stand import Stand

_POLL_SECONDS = 0.1
Kind = Literal["tuning", "perplexity"]


@dataclass(frozen=True)
class Score:
    model: ModelFacts
    setup: tuple[str, ...]  # what else bears on the figure
    perplexity: Perplexity


@dataclass(frozen=True)
class TunerStatus:
    running: Kind | None = None
    stage: Stage | None = None
    model: str = ""  # that `findings` are of
    findings: Findings | None = None
    outcome: Literal["unchanged", "kept", "undone", "stopped", "failed"] | None = None
    message: str = ""  # why it stopped or failed
    scores: tuple[Score, ...] = ()  # all for one text
    scoring_problem: str = ""


@dataclass(frozen=True)
class _Kept:
    backend: Backend
    facts: ModelFacts
    before: LoadOptions


class Tuner:
    def __init__(self, engine: Engine, models: Models, catalog: Catalog, stand: Stand) -> None:
        self.status = TunerStatus()
        self._engine = engine
        self._models = models
        self._catalog = catalog
        self._stand = stand
        self._lock = threading.RLock()
        self._work = Work()
        self._thread: threading.Thread | None = None
        self._kept: _Kept | None = None
        self._scored_text = ""
        self._closed = False

    @property
    def can_undo(self) -> bool:
        """Until the model is loaded in some other way."""
        return bool(self._kept and self._kept.backend is self._engine.current() and not self.status.running)

    def start_tuning(self) -> None:
        with self._lock:
            self._require_free()
            home = self._local_backend()
            self._kept = None
            self._update(model=home.status().name, findings=None, outcome=None, message="")
            self._start("tuning", lambda work: self._tune(home, work))

    def start_perplexity(self, text: str) -> None:
        if not text.strip():
            raise BadInput("Paste a text to measure. A few pages give a steady figure.")
        with self._lock:
            self._require_free()
            backend = self._local_backend()
            self._update(scoring_problem="")
            self._start("perplexity", lambda work: self._score(backend, text, work))

    def stop(self) -> None:
        self._work.cancel.set()

    def undo(self) -> None:
        with self._lock, self._engine.lock:
            if not (self._kept and self.can_undo):
                raise PlimsollError("The model has been loaded anew since. Change its options in the form.")
            if not self._engine.is_idle(self._kept.backend):
                raise PlimsollError(
                    "Undo reloads the model, which would end a reply. Wait, or stop it first."
                )
            self._load(self._kept.facts, self._kept.before)
            self._kept = None
            self._update(outcome="undone")

    def close(self) -> None:
        self._closed = True
        self.stop()
        if self._thread:
            self._thread.join(timeout=2)

    def _local_backend(self) -> Backend:
        if (backend := self._models.backend()).status().remote_warning:
            raise BadInput("A remote model cannot be tuned or measured from here. Load one on this computer.")
        return backend

    def _require_free(self) -> None:
        if running := self.status.running:
            doing = "The model is being tuned" if running == "tuning" else "Perplexity is being measured"
            raise PlimsollError(f"{doing}. Wait for that, or stop it first.")

    def _update(self, **changes: Any) -> None:
        with self._lock:
            self.status = replace(self.status, **changes)

    def _start(self, kind: Kind, action: Callable[[Work], None]) -> None:
        def run(work: Work) -> None:
            try:
                action(work)
            finally:
                self._update(running=None, stage=None)

        self._work = Work(lambda stage: self._update(stage=stage))
        self._update(running=kind, stage=Stage("Waiting for the model"))
        self._thread = threading.Thread(target=run, args=[self._work], name=kind, daemon=True)
        self._thread.start()

    def _tune(self, home: Backend, work: Work) -> None:
        ended = threading.Event()
        threading.Thread(target=self._stop_if_replaced, args=[home, work, ended], daemon=True).start()
        try:
            facts = (home.status().model or home.wait_until_ready(work.cancel)).facts
            advice = home.status().advice
            assert advice
            self._update(model=facts.name)
            found = tune(self._stand, facts, advice.asked, work, show=lambda now: self._update(findings=now))
            self._update(findings=found)
            if found.changes:
                self._keep(home, facts, advice.asked, found, work)
            self._update(outcome="kept" if found.changes else "unchanged")
        except Exception as error:
            if home is not self._engine.current() and home.status().state != "failed":
                self._update(outcome="stopped", message="Stopped, since the model was unloaded or replaced.")
            elif isinstance(error, Cancelled):
                self._update(outcome="stopped", message="Stopped. The options are as they were.")
            else:
                self._update(outcome="failed", message=explain(error))
        finally:
            ended.set()
        self._wake(home)

    def _stop_if_replaced(self, home: Backend, work: Work, ended: threading.Event) -> None:
        while not ended.wait(_POLL_SECONDS):
            if home is not self._engine.current():
                return work.cancel.set()

    def _keep(
        self, home: Backend, facts: ModelFacts, before: LoadOptions, found: Findings, work: Work
    ) -> None:
        """A load from the page is remembered for the model."""
        given = {
            name: value for name, value in (before.given() | dict(found.changes)).items() if value is not None
        }
        while True:
            self._stand.wait_for_quiet(work)
            with self._engine.lock:
                if home is not self._engine.current():
                    raise Cancelled("Stopped.")
                if self._engine.is_idle(home):
                    self._kept = _Kept(self._load(facts, LoadOptions().updated(given)), facts, before)
                    return

    def _load(self, facts: ModelFacts, options: LoadOptions) -> Backend:
        listed = self._catalog.named(facts.name)
        return self._models.load(
            facts.name if listed and listed.path == facts.path else str(facts.path), options
        )

    def _wake(self, home: Backend) -> None:
        if not self._closed and home is self._engine.current() and home.status().state == "resting":
            at_once = threading.Event()
            at_once.set()
            with contextlib.suppress(PlimsollError):  # the load goes on, and tells of itself
                home.wait_until_ready(at_once)

    def _score(self, backend: Backend, text: str, work: Work) -> None:
        try:
            with Lease(self._engine, backend, 1, work.cancel) as lease:
                found, model = measure_perplexity(backend, text, work), lease.model
        except Cancelled:
            return
        except Exception as error:
            return self._update(scoring_problem=explain(error))
        options = model.options
        bits = "4-bit" if options.load_in_4bit else "8-bit" if options.load_in_8bit else None
        precision = bits or options.dtype or model.facts.quant
        setup = tuple(
            filter(None, [model.loader, precision, options.cache_type and f"{options.cache_type} cache"])
        )
        earlier = self.status.scores if text == self._scored_text else ()
        others = [each for each in earlier if (each.model.path, each.setup) != (model.facts.path, setup)]
        self._scored_text = text
        self._update(scores=(*others, Score(model.facts, setup, found)))
