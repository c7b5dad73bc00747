"""A model's processes on this computer: planning and starting them, and starting again after a crash."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from plimsoll.core.errors import Cancelled, ModelsBusy, PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.work import Stage, Work
from plimsoll.engine.backend import Activity, BackendStatus, LoadedModel
from plimsoll.engine.blindness import blindness
from plimsoll.engine.growth import Growth
from plimsoll.engine.job import Job
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.room import Room
from plimsoll.engine.saved_prompts import SavedPrompts
from plimsoll.engine.worker_link import LoaderFailed, WorkerLink
from plimsoll.loaders.extension import ExtensionLoader
from plimsoll.loaders.light import Loader
from plimsoll.memory.advice import Advice, advise
from plimsoll.memory.plan import Plan, draft_options
from plimsoll.memory.sharing import beside
from plimsoll.memory.spare import spare_tokens
from plimsoll.options.load import LoadOptions
from plimsoll.processes.service import Service
from plimsoll.worker.protocol import Load

_log = logging.getLogger(__name__)
_UNLOADED = "The model was unloaded. Load one on the Model tab and try again."


@dataclass(frozen=True)
class Surroundings:
    loaders: Loaders
    growth: Growth
    room: Room
    on_loaded: Callable[[LoadedModel], None]
    with_template: Callable[[LoadedModel], LoadedModel] = lambda model: model  # it may change at any time
    saved_prompts: SavedPrompts | None = None


class LocalWorker:
    """`find` may take long, as when it downloads. `options` gives those asked for the model that it found."""

    def __init__(
        self,
        name: str,
        find: Callable[[Work], ModelFacts],
        options: Callable[[ModelFacts], LoadOptions],
        surroundings: Surroundings,
        facts: ModelFacts | None = None,
    ) -> None:
        self.farewell = _UNLOADED  # what its requests are told once it is closed
        self._find = find
        self._options = options
        self._around = surroundings
        self._rest_reason: str | None = None
        self._arriving: set[Job] = set()  # submitted, and not yet with the worker
        self._entering: set[Job] = set()  # of those, the ones that a reload must wait for
        self._counting = threading.Lock()  # held while a job passes from `_arriving` to the meter
        self._failure: type[PlimsollError] = PlimsollError
        self._changed = threading.Condition()
        self._status = BackendStatus(name, "loading", Stage("Finding the model"), facts=facts)
        self._work = Work(lambda stage: self._update(stage=stage))
        self._link: WorkerLink | None = None
        self._tokenizer: Service | None = None

    def start(self) -> None:
        threading.Thread(target=self._live, name=f"model {self._status.name}", daemon=True).start()

    def status(self) -> BackendStatus:
        status = self._status
        return replace(status, model=self._around.with_template(status.model)) if status.model else status

    @property
    def extension_loader(self) -> ExtensionLoader | None:
        loader = advice.subject.loader if (advice := self._status.advice) else None
        return loader if isinstance(loader, ExtensionLoader) else None

    def wait_until_ready(self, cancel: threading.Event | None = None) -> LoadedModel:
        with self._changed:
            # The process may have died so recently that its thread has yet to say so.
            self._changed.wait_for(
                lambda: self._status.state != "ready" or bool(self._link and self._link.alive)
            )
            if self._status.state in ("crashed", "resting"):
                self._update(state="loading", stage=Stage("Loading the model again"), error=None)
                self.start()
            self._wait_until(lambda: self._status.state != "loading", cancel)
            status = self._status
        if status.state != "ready" or not status.model:
            raise self._failure(status.error or self.farewell)
        return self._around.with_template(status.model)

    def activity(self) -> Activity:
        with self._counting:
            link, arriving = self._link, len(self._arriving)
            activity = link.meter.read() if link and self._status.state == "ready" else Activity()
        return replace(activity, requests=activity.requests + arriving, waiting=activity.waiting + arriving)

    def drop_caches(self) -> None:
        if (link := self._link) and self._status.state == "ready":
            link.drop_caches()

    def read_ahead(self, owner: str) -> None:
        """Has it bring that owner's state from the disk. It wakes no model that rests."""
        if (link := self._link) and self._status.state == "ready":
            link.read_ahead(owner)

    def rest(self, reason: str, if_idle_for: float = 0) -> bool:
        with self._changed:
            if if_idle_for and (self._arriving or self.activity().idle_seconds < if_idle_for):
                return False
            if self._link and self._link.alive:
                _log.info("%s", reason)
                self._rest_reason = reason
                if if_idle_for:
                    self._link.flush()
                self._link.kill()
            return True

    def close(self) -> None:
        self._work.cancel.set()
        self._failure = PlimsollError
        self._update(state="closed", stage=None, error=self.farewell, pid=None)
        if self._link:
            self._link.flush()
            self._link.kill()
        if self._tokenizer:
            self._tokenizer.close()

    def _update(self, **changes: Any) -> None:
        with self._changed:
            if self._status.state != "closed":
                self._status = replace(self._status, **changes)
            self._changed.notify_all()

    def _wait_until(self, condition: Callable[[], bool], cancel: threading.Event | None) -> None:
        with self._changed:
            while not condition():
                if cancel and cancel.is_set():
                    raise Cancelled("Stopped.")
                self._changed.wait(0.05)

    def _live(self) -> None:
        """The life of one worker process, on a thread of its own."""
        earlier_link, self._failure = self._link, PlimsollError
        try:
            facts = self._status.facts or self._find(self._work)
            self._update(facts=facts)
            self._load_with_any(facts)
            assert self._link
            state, message = "crashed", f"{self._link.relay()}\nThe next message loads the model again."
        except Exception as error:
            # One that has loaded before may load again, as when memory was short for a while.
            state, message = "crashed" if self._status.model else "failed", explain(error)
            if isinstance(error, ModelsBusy):
                state, self._failure = "resting" if self._status.model else state, ModelsBusy
            elif self._link is not earlier_link and not self._work.cancel.is_set():
                self._around.growth.give_up()
            if self._tokenizer and state == "failed":
                self._tokenizer.close()
        message = self._blame_extension(message)
        link = None if self._link is earlier_link else self._link
        with self._changed:
            if self._work.cancel.is_set():
                message = self.farewell
            elif self._rest_reason:
                state = "resting" if self._status.model else state
                message, self._rest_reason = self._rest_reason, None
            elif state == "crashed":  # a failed load is told by whoever asked for it
                _log.error("%s", message)
            self._update(state=state, stage=None, error=message, pid=None)
        if link:
            link.finish(message)

    def _blame_extension(self, message: str) -> str:
        return loader.blame(message) if (loader := self.extension_loader) else message

    def _load_with_any(self, facts: ModelFacts) -> None:
        """Some models that a library seems to have turn out to be beyond it, and another may do."""
        options, loaders = self._options(facts), self._around.loaders
        if earlier := self._status.model:
            return self._load(facts, options.updated({"loader": earlier.loader}), earlier.why_this_loader)
        choice = loaders.wait_for_choice(facts, options.loader, self._work)
        try:
            return self._load(facts, options, choice.why)
        except LoaderFailed as error:
            if (
                options.loader
                or self.extension_loader
                or not (second := loaders.second_choice(facts, choice.loader, self._work))
            ):
                raise
            why = f"{choice.loader} could not load it. {error}"
        _log.warning("Trying %s, because %s", second, why)
        assert self._link and self._tokenizer
        self._link.finish(why)
        self._tokenizer.close()
        self._tokenizer = None
        return self._load(facts, options.updated({"loader": second}), why)

    def _start_processes(self, facts: ModelFacts, loader: Loader) -> WorkerLink:
        with self._changed:  # so that `close` either prevents them or finds them
            self._work.report(f"Starting {loader.name}")
            if isinstance(loader, ExtensionLoader) and not loader.owner.is_running:
                raise PlimsollError(f"The extension {loader.owner.name} was switched off while it loaded.")
            self._tokenizer = self._tokenizer or Service(
                "plimsoll.worker.tokenizing:TokenizerService",
                loader.package,
                facts.path,
                isinstance(loader, ExtensionLoader),
                role="The tokenizer's process",
                environment=loader.environment,
            )
            self._link = WorkerLink(loader.environment)
            self._update(pid=self._link.pid)
            return self._link

    def _load(self, facts: ModelFacts, options: LoadOptions, why: str) -> None:
        self._around.growth.fetch_adapters(facts, options, self._work)
        self._work.report("Planning memory")
        alone, grown = self._around.growth.advise(facts, options)
        self._update(name=facts.name, advice=alone)
        if alone.refused:
            raise PlimsollError(alone.refusal())

        def plan_beside(staying: Sequence[Plan]) -> Advice:
            return replace(advise(*beside(alone.subject, grown, staying)), asked=options)

        with self._around.room.taken_for(self, alone, plan_beside, self._work) as advice:
            self._update(advice=advice)
            model = self._start_model(advice.subject.facts, advice, why)
            assert self._link
            self._around.on_loaded(model)
            self._link.meter.restart_idle_time()
            self._update(state="ready", stage=None, model=model)
        if (saved := self._around.saved_prompts) and (owner := saved.opened()):
            self.read_ahead(owner)

    def _start_model(self, facts: ModelFacts, advice: Advice, why: str) -> LoadedModel:
        loader, plan = advice.subject.loader, advice.plan
        link = self._start_processes(facts, loader)
        assert self._tokenizer
        # With every GPU, reachable or not, so that the loader can say which it cannot use.
        hardware = replace(
            advice.subject.hardware, gpus=advice.subject.hardware.gpus or self._around.loaders.hardware.gpus
        )
        subject = advice.subject
        draft = subject.draft and (subject.draft[0], draft_options(subject, plan.options))
        load = Load(loader.package, facts, plan.options, hardware, self._around.loaders.cache_folder, draft)
        load = replace(load, spare_tokens=spare_tokens(plan))
        if (
            saved := self._around.saved_prompts
        ) and not self.extension_loader:  # whose caches have no file form
            window = subject.shape.declared_window or None
            token_bytes = plan.cost.cache / (plan.options.n_ctx or 1)
            load = replace(load, prompt_cache=saved.path, token_bytes=token_bytes, window=window)
        with ThreadPoolExecutor(1) as meanwhile:
            info = meanwhile.submit(self._tokenizer.call, "info")
            report = link.load(load, self._work)
        notices = (*([] if plan.verdict == "fits" else [advice.summary]), *advice.warnings, *report.notices)
        if self._around.growth.n_ctx:
            notices += (f"The context has grown to {report.options.n_ctx:,} tokens, to hold a long prompt.",)
        forced = plan.verdict == "too_big"
        model = LoadedModel(
            facts,
            loader.name,
            why,
            report.options,
            report.device,
            info.result(),
            notices,
            forced,
            context_is_automatic=advice.asked.n_ctx is None,
            blindness=blindness(facts, loader.name, report),
        )
        _log.info("Loaded %s with %s (%s, context %d).", facts.name, loader.name, model.device, model.n_ctx)
        for notice in notices:
            if not (self._status.model and notice in self._status.model.notices):
                _log.warning("%s", notice)
        return model


def explain(error: Exception) -> str:
    if isinstance(error, PlimsollError):
        return str(error)
    _log.error("An unexpected error occurred.", exc_info=error)
    return f"{type(error).__name__}: {error}"
