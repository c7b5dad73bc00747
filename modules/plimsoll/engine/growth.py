"""The longer context that a model has grown to, and when it should grow again."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from plimsoll.core.model import ModelFacts
from plimsoll.engine.planner import Planner
from plimsoll.memory.advice import Advice
from plimsoll.memory.longer_context import roomy_context
from plimsoll.memory.plan import Plan
from plimsoll.options.load import LoadOptions

_WORTH_A_RELOAD = 1.25  # for a prompt that fits as it is


class Growth:
    """It outlives a worker, so that a model that comes back need not load twice."""

    def __init__(self, planner: Planner) -> None:
        self.n_ctx: int | None = None  # what the next load tries for
        self.fetch_adapters = planner.fetch_adapters
        self._planner = planner
        self._ceiling: int | None = None

    def give_up(self) -> None:
        """After a load with it has failed. The plan allowed that length, so it would be chosen again."""
        if self.n_ctx:
            self._ceiling, self.n_ctx = self.n_ctx * 3 // 4, None

    def longest(self, loaded: Advice) -> int:
        facts = loaded.subject.facts
        return self._planner.longest_context(facts, _on_its_loader(loaded), loaded.plan, self._ceiling)

    def choose(self, loaded: Advice, prompt_tokens: int, wanted: int, others: Sequence[Plan]) -> int | None:
        """The context to reload with, if any. Room to spare costs neither precision nor another model."""
        facts, asked, present = loaded.subject.facts, _on_its_loader(loaded), loaded.plan
        now, roomy = present.options.n_ctx or 0, min(roomy_context(wanted), self._ceiling or sys.maxsize)
        unchanged = asked.updated({"cache_type": present.options.cache_type})
        n_ctx = self._planner.longest_context(facts, unchanged, present, roomy, others)
        if n_ctx < wanted:
            n_ctx = self._planner.longest_context(facts, asked, present, roomy)
        if n_ctx <= prompt_tokens or n_ctx <= now:
            return None
        is_worth_it = prompt_tokens >= now or n_ctx >= min(
            _WORTH_A_RELOAD * now, facts.trained_context or roomy
        )
        return n_ctx if is_worth_it else None

    def advise(self, facts: ModelFacts, asked: LoadOptions) -> tuple[Advice, LoadOptions]:
        """The plan, with as much of the grown context as fits now, and the options that give it."""
        usual = self._planner.advise(facts, asked, afresh=True)
        if not self.n_ctx:
            return usual, asked
        n_ctx = self._planner.longest_context(facts, asked, usual.plan, self.n_ctx)
        if n_ctx == usual.plan.options.n_ctx:
            self.n_ctx = None
            return usual, asked
        grown = asked.updated({"n_ctx": n_ctx})
        return replace(self._planner.advise(facts, grown), asked=asked), grown


def _on_its_loader(loaded: Advice) -> LoadOptions:
    return loaded.asked.updated({"loader": loaded.subject.loader.name})
