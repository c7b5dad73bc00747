"""The models that a client may name, with the context that each has and could have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts, ModelKind
from plimsoll.engine.backend import BackendStatus
from plimsoll.engine.planner import Planner
from plimsoll.options.load import LoadOptions


@dataclass(frozen=True)
class Listing:
    name: str
    kind: ModelKind
    loaded: bool
    n_ctx: int | None  # as it is, or as a load would make it; None if it cannot be loaded
    longest_context: int | None  # what it would grow to for a long prompt
    facts: ModelFacts


def list_models(
    listed: Sequence[ModelFacts],
    statuses: Sequence[BackendStatus],
    options_for: Callable[[ModelFacts], LoadOptions],
    planner: Planner,
) -> list[Listing]:
    """The language models of `statuses` come first, in that order. Damaged ones are left out."""
    live = {status.facts.path: status for status in statuses if status.facts and status.state != "failed"}
    models = {path: status.facts for path, status in live.items() if status.facts}
    models |= {facts.path: facts for facts in listed if facts.path not in live and not facts.problem}

    def describe(facts: ModelFacts) -> Listing:
        status = live.get(facts.path)
        loaded = bool(status and status.state == "ready")
        if facts.kind == "embedding":
            return Listing(
                facts.name, facts.kind, loaded, facts.trained_context, facts.trained_context, facts
            )
        try:
            advice = status.advice if status else None
            asked = advice.asked if advice else options_for(facts)
            plan = advice.plan if advice else planner.glance(facts, asked)
            n_ctx = status.model.n_ctx if status and status.model else plan.options.n_ctx or 0
            longest = n_ctx if asked.n_ctx else max(n_ctx, planner.longest_context(facts, asked, plan))
        except PlimsollError:
            return Listing(facts.name, facts.kind, loaded, None, None, facts)
        return Listing(facts.name, facts.kind, loaded, n_ctx, longest, facts)

    return sorted(map(describe, models.values()), key=lambda listing: listing.kind != "language")
