"""Gathers what the memory plan needs. The `plan` command, the page and every load go through here."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import psutil

from plimsoll.catalog.adapters.shelf import AdapterShelf
from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.catalog.projectors import with_projector
from plimsoll.core.errors import PlimsollError
from plimsoll.core.hardware import Hardware, Program
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.core.work import Work
from plimsoll.engine.backend import BackendStatus
from plimsoll.engine.loaders import Loaders
from plimsoll.loaders.embedding import EmbeddingLoader, library_for
from plimsoll.loaders.light import Loader
from plimsoll.memory.advice import Advice, advise
from plimsoll.memory.hardware import refresh_hardware
from plimsoll.memory.longer_context import longest_context
from plimsoll.memory.plan import Plan, Subject, make_plan
from plimsoll.memory.programs import read_programs
from plimsoll.memory.sharing import beside
from plimsoll.options.load import LoadOptions
from plimsoll.processes.service import Service

_FRESH_SECONDS = 2  # a slider asks many times a second, and a reading takes longer than a plan
_DRY_RUN_SECONDS = 60


class Planner:
    """`find` gives the facts of a draft model. `projectors` is the folder of those that go by name."""

    def __init__(
        self,
        loaders: Loaders,
        loaded: Callable[[], Sequence[BackendStatus]],
        find: Callable[[str], ModelFacts],
        adapters: AdapterShelf | None = None,
        projectors: Path | None = None,
    ) -> None:
        self._projectors = projectors
        self._adapters = adapters
        self._find = find
        self._loaders = loaders
        self._loaded = loaded
        self._shapes = functools.lru_cache(maxsize=1024)(read_shape)
        self._dry_runs: dict[ModelFacts, ModelShape] = {}
        self._dry_running = threading.Lock()
        self._reading: tuple[object, Hardware] | None = None
        self._programs: tuple[float, tuple[Program, ...]] = (-_FRESH_SECONDS, ())

    def advise(self, facts: ModelFacts, options: LoadOptions, afresh: bool = False) -> Advice:
        """The first call for a GGUF file makes a dry run, which takes a moment. Raises PlimsollError."""
        subject = self._subject(facts, options, self._shapes(facts), afresh)
        if subject.loader.has_dry_run and self._loaders.state(subject.loader.name).usable:
            subject = self._subject(facts, options, self._dry_run(facts, subject.loader))
        subject = self._with_adapters(subject, options)
        advice = advise(subject, options)
        return advise(subject, options, self._other_programs()) if advice.plan.verdict == "tight" else advice

    def fetch_adapters(self, facts: ModelFacts, options: LoadOptions, work: Work) -> None:
        """Downloads and converts what a load will need. Raises PlimsollError for one that does not suit."""
        if options.lora:
            self._with_adapters(self._subject(facts, options, self._shapes(facts)), options, work)

    def longest_context(
        self,
        facts: ModelFacts,
        options: LoadOptions,
        present: Plan,
        at_most: int | None = None,
        staying: Sequence[Plan] = (),
    ) -> int:
        """At least that of `present`. Loaded models count as gone, but for `staying`."""
        subject = self._subject(facts, options, self._dry_runs.get(facts) or self._shapes(facts))
        subject = self._with_any_adapters(subject, options)
        return longest_context(*beside(subject, options, staying), present, at_most)

    def glance(self, facts: ModelFacts, options: LoadOptions) -> Plan:
        """Quick enough for a list: no dry run, no alternatives. Raises PlimsollError."""
        subject = self._subject(facts, options, self._dry_runs.get(facts) or self._shapes(facts))
        return make_plan(self._with_any_adapters(subject, options), options)

    def foresee(self, facts: ModelFacts, options: LoadOptions, shape: ModelShape | None = None) -> Plan:
        """For a model that is not on this computer yet. Without a shape, it goes by `facts.size_bytes`."""
        shape = shape or ModelShape.guess(facts.size_bytes, facts.n_layers)
        return make_plan(self._subject(facts, options, shape), options)

    def advise_ahead(self, facts: ModelFacts, options: LoadOptions, shape: ModelShape | None) -> Advice:
        """As `foresee`, with the words and the alternatives."""
        shape = shape or ModelShape.guess(facts.size_bytes, facts.n_layers)
        notices = ("The adapters are not in these figures.",) if options.lora else ()
        subject = replace(self._subject(facts, options, shape), adapter_notices=notices)
        return advise(subject, options, self._other_programs())

    def in_main_memory(self) -> Hardware:
        """A fresh reading without the GPUs, in which the loaded models count as gone."""
        return replace(self._hardware(afresh=True), gpus=())

    def _subject(
        self, facts: ModelFacts, options: LoadOptions, shape: ModelShape, afresh: bool = False
    ) -> Subject:
        if facts.kind == "embedding" and not facts.problem:
            embedder = EmbeddingLoader(self._loaders.by_name[library_for(facts)])
            return Subject(facts, shape, embedder, replace(self._hardware(afresh), gpus=()))
        choice = self._loaders.choose(facts, options.loader)
        if choice.added:
            return Subject(
                *choice.added.measure(facts), choice.added, replace(self._hardware(afresh), gpus=())
            )
        name = choice.loader
        state, hardware = self._loaders.state(name), self._hardware(afresh)
        gpus = tuple(gpu for gpu in hardware.gpus if state.pending or gpu.kind in state.devices)
        hardware = replace(hardware, gpus=gpus or state.other_gpus, metal_limit_bytes=state.metal_limit_bytes)
        facts, shape = with_projector(facts, shape, options, self._projectors)
        subject = Subject(facts, shape, self._loaders.named(name), hardware)
        return self._with_draft(subject, options.model_draft) if options.drafting else subject

    def _with_adapters(self, subject: Subject, options: LoadOptions, work: Work | None = None) -> Subject:
        """In place of any that its facts have from an earlier load."""
        if not (self._adapters and "lora" in subject.loader.option_names):
            return replace(subject, facts=replace(subject.facts, adapters=()))
        chosen = self._adapters.choose(subject.facts, options, subject.loader, work)
        facts = replace(subject.facts, adapters=chosen.adapters)
        return replace(subject, facts=facts, adapter_notices=chosen.notices)

    def _with_any_adapters(self, subject: Subject, options: LoadOptions) -> Subject:
        """For a figure that is wanted even if an adapter does not suit, or has gone since the load."""
        with contextlib.suppress(PlimsollError):
            return self._with_adapters(subject, options)
        return subject

    def _with_draft(self, subject: Subject, name: str | None) -> Subject:
        """A flag names it for every model of the run, so one that does not suit refuses none."""
        if not name:
            return subject
        try:
            facts = self._find(name)
            if reason := facts.problem or subject.loader.refusal(facts):
                return replace(subject, draft_problem=reason)
            blind = replace(facts, sees=False, projector=None)  # it is never shown a picture
            return replace(subject, draft=(blind, self._shapes(facts)))
        except PlimsollError as error:
            return replace(subject, draft_problem=str(error))

    def _hardware(self, afresh: bool) -> Hardware:
        outgoing = [
            status for status in self._loaded() if status.state in ("loading", "ready") and status.pid
        ]
        key = (time.monotonic() // _FRESH_SECONDS, [(status.pid, status.state) for status in outgoing])
        if afresh or not self._reading or self._reading[0] != key:
            hardware = refresh_hardware(self._loaders.hardware)
            for status in outgoing:
                assert status.pid
                plan = status.advice.plan if status.advice and status.state == "ready" else None
                hardware = with_given_back(hardware, plan, _private_bytes(status.pid))
            self._reading = (key, hardware)
        return self._reading[1]

    def _other_programs(self) -> tuple[Program, ...]:
        if time.monotonic() - self._programs[0] > 5 * _FRESH_SECONDS:
            self._programs = (time.monotonic(), read_programs())
        return self._programs[1]

    def _dry_run(self, facts: ModelFacts, loader: Loader) -> ModelShape:
        """Where it fails, the header's figures stand; the load itself will say what is wrong."""
        with self._dry_running:
            if facts not in self._dry_runs:
                shape = self._shapes(facts)
                service = Service(
                    f"{loader.package}.dry_run:DryRun", role="A dry run", environment=loader.environment
                )
                with contextlib.closing(service), contextlib.suppress(PlimsollError, TimeoutError):
                    shape = shape.with_caches(*service.call("caches", facts.path, timeout=_DRY_RUN_SECONDS))
                self._dry_runs[facts] = shape
            return self._dry_runs[facts]


def with_given_back(hardware: Hardware, plan: Plan | None, private_bytes: int) -> Hardware:
    """The reading as it will be once the model of `plan`, whose worker holds `private_bytes`, has gone.

    One that is still loading has no `plan` here, since nothing tells how much of a GPU it has taken so far.
    """
    pools = plan.pools if plan else ()
    # What Metal holds is wired, and shows neither as available nor as the worker's own.
    freed = max([private_bytes, *(pool.cost.total for pool in pools if pool.kind == "metal")])
    on_cards = [pool.cost.total for pool in pools if pool.kind == "card"] or [0] * len(hardware.gpus)
    return replace(
        hardware,
        ram_available_bytes=min(hardware.ram_total_bytes, hardware.ram_available_bytes + freed),
        gpus=tuple(
            replace(gpu, free_bytes=min(gpu.total_bytes, gpu.free_bytes + taken))
            for gpu, taken in zip(hardware.gpus, on_cards, strict=False)
        ),
    )


def _private_bytes(pid: int) -> int:
    """Without mapped files, which count as available already."""
    try:
        memory = psutil.Process(pid).memory_info()
    except psutil.Error:
        return 0
    return int(memory.rss - getattr(memory, "shared", 0))
