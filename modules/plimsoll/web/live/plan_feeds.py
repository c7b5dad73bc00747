"""The plan for what the load form holds, and a verdict for each model in the list.

They are feeds and not answers to actions because a first plan takes a moment, and Stop must not wait for it.
"""

import contextlib
import time
from typing import Any, NamedTuple

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.engine.load_choices import LoadChoices
from plimsoll.memory.advice import Advice
from plimsoll.web.live import plan_views

_PLAN_FRESH_SECONDS = 2
_VERDICTS_FRESH_SECONDS = 30
_VERDICTS_TURN_SECONDS = 0.1


class _Form(NamedTuple):
    model: str
    entered: dict[str, Any]


class PlanFeed:
    interval = 0.25

    def __init__(self, app: App) -> None:
        self.choices = LoadChoices(app.loaders, app.models.default_options)
        self.advice: Advice | None = None  # the one on show
        self._app = app
        self._form: _Form | None = None
        self._found: tuple[object, ModelFacts] | None = None
        self._planned_at: object = None
        self._sent: object = None

    @property
    def wanted(self) -> bool:
        return self._form is not None

    def follow(self, model: str, entered: dict[str, Any]) -> None:
        self._form = _Form(model, entered)

    def pause(self) -> None:
        self._form = None

    def poll(self) -> object:
        if not (form := self._form):
            return None
        moment = time.monotonic() // _PLAN_FRESH_SECONDS
        key = (form, moment, [(each.name, each.state) for each in self._app.engine.statuses()])
        if key == self._planned_at:
            return None
        self._planned_at = key
        view = {"model": form.model, "entered": form.entered, **self._plan(form, moment)}
        if view == self._sent:
            return None
        self._sent = view
        return view

    def _plan(self, form: _Form, moment: float) -> dict[str, Any]:
        if not form.model:
            return {}
        try:
            # Finding a model walks the folders, which is too slow for each step of a slider.
            if not self._found or self._found[0] != (form.model, moment):
                self._found = ((form.model, moment), self._app.catalog.find(form.model))
            facts = self._found[1]
            self.advice = self._app.planner.advise(facts, self.choices.asked(facts, form.entered))
        except PlimsollError as error:
            self.advice = None
            return {"problem": str(error)}
        return plan_views.plan(self._app, self.advice)


class VerdictFeed:
    """Works through the list in turns while the plan is on show, so a long list appears at once."""

    interval = 0.25

    def __init__(self, app: App, plan: PlanFeed) -> None:
        self._app = app
        self._plan = plan
        self._listed_at: object = None
        self._waiting: list[ModelFacts] = []
        self._stale = False
        self._verdicts: dict[str, str | None] = {}

    def refresh(self) -> None:
        self._stale = True

    def poll(self) -> object:
        if not self._plan.wanted:
            return None
        app = self._app
        key = (
            time.monotonic() // _VERDICTS_FRESH_SECONDS,
            [(each.name, each.state) for each in app.engine.statuses()],
            [state.pending for state in app.loaders.states()],
        )
        if not self._waiting and (self._stale or key != self._listed_at):
            self._stale, self._listed_at = False, key
            loaded = [status.model.facts for status in app.engine.statuses() if status.model]
            self._waiting = [*reversed(app.catalog.list()), *loaded]
        before, until = dict(self._verdicts), time.monotonic() + _VERDICTS_TURN_SECONDS
        while self._waiting and time.monotonic() < until:
            facts = self._waiting.pop()
            self._verdicts[str(facts.path)] = self._verdict(facts)
        return None if self._verdicts == before else dict(self._verdicts)

    def _verdict(self, facts: ModelFacts) -> str | None:
        with contextlib.suppress(PlimsollError):
            return self._app.planner.glance(facts, self._app.models.options_for(facts)).verdict
        return None
