"""What there is to choose when a model is loaded: which options matter, how far they go, and what changed."""

import functools
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.core.model import ModelFacts
from plimsoll.engine.backend import BackendStatus
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.option_checks import why_unavailable
from plimsoll.memory.advice import Advice
from plimsoll.options.load import COMMON_OPTIONS, LoadOptions

_EXPERT_OPTIONS = ("n_cpu_moe", "cpu_moe")
_USUAL_STRETCH = 4  # RoPE scaling is seldom any good beyond this
_LARGEST_USUAL_BATCH = 4096


@dataclass(frozen=True)
class Scope:
    loader: str
    why: str  # why this loader, and why it has no GPU options
    names: tuple[str, ...]  # of the options that can do something for this model on this computer
    highest: Mapping[str, int]  # the end of an option's sensible range, where the model or computer sets one


class LoadChoices:
    def __init__(self, loaders: Loaders, flags: LoadOptions) -> None:
        self._loaders = loaders
        self._flags = flags
        self._shapes = functools.lru_cache(maxsize=16)(read_shape)
        self._trials: dict[tuple[str, str], str | None] = {}
        self._trying = threading.Lock()

    def scope(self, facts: ModelFacts, options: LoadOptions) -> Scope:
        """Of `options`, the loader and RoPE scaling count. Raises PlimsollError."""
        choice = self._loaders.choose(facts, options.loader)
        state, shape = self._loaders.state(choice.loader), self._shapes(facts)
        names = (*COMMON_OPTIONS, *self._loaders.option_names(choice.loader))
        why, idle = choice.why, set[str]()
        if choice.added:
            facts, shape = choice.added.measure(facts)
        elif not (self._loaders.hardware.gpus if state.pending else state.devices):
            idle |= {"n_gpu_layers", *_EXPERT_OPTIONS}
            why += f" {state.notice or 'It has no GPU to use here, so every layer runs on the CPU.'}"
        if not any(layer.expert_bytes for layer in shape.layers):
            idle |= set(_EXPERT_OPTIONS)
        if not shape.cache_values:
            idle |= {"cache_type", "rope_scaling"}
        highest = {
            "n_gpu_layers": len(shape.layers) + 1,  # with the output layer
            "n_cpu_moe": len(shape.layers),
            "threads": self._loaders.hardware.usable_cores,
        }
        # An encoder-decoder's trained length limits one row, and its context is a pool for all.
        if (trained := facts.trained_context) and not facts.encoder_decoder:
            stretches = options.rope_scaling != "none" and "rope_scaling" in names
            highest["n_ctx"] = trained * (_USUAL_STRETCH if stretches else 1)
            highest["n_batch"] = min(trained, _LARGEST_USUAL_BATCH)
        return Scope(choice.loader, why, tuple(name for name in names if name not in idle), highest)

    def asked(self, facts: ModelFacts, entered: Mapping[str, Any]) -> LoadOptions:
        """From a form that has a value for every option. Raises PlimsollError."""
        names = self.scope(facts, LoadOptions().updated({"loader": entered.get("loader")})).names
        options = LoadOptions().updated({name: entered[name] for name in names if name in entered})
        # Defaults are left unsaid, so that the plan may change them and they are not remembered as choices.
        chosen = options.model_dump(exclude_defaults=True)
        budget = {"memory_budget": self._flags.memory_budget} if self._flags.memory_budget else {}
        return LoadOptions().updated(budget | chosen)

    def try_option(self, loader: str, option: str) -> str | None:
        """Why it cannot be used, if so. The first call for an option may take some seconds."""
        with self._trying:
            if (loader, option) not in self._trials:
                self._trials[loader, option] = why_unavailable(self._loaders, loader, option)
            return self._trials[loader, option]

    def known_obstacle(self, loader: str, option: str) -> str | None:
        return self._trials.get((loader, option))


def running(facts: ModelFacts, statuses: list[BackendStatus]) -> BackendStatus | None:
    """The newest back end of this model that has loaded or is about to."""
    for status in reversed(statuses):
        advice = status.advice
        if advice and advice.subject.facts.path == facts.path and status.state != "failed":
            return status
    return None


def awaiting_reload(advice: Advice, status: BackendStatus) -> list[str]:
    """The options that were changed since the load, and to something other than what is running."""
    if not (status.model and status.advice):
        return []
    loaded = status.model.options.updated({"loader": status.model.loader})
    return [
        name
        for name in ("loader", *advice.subject.loader.option_names)
        if getattr(advice.asked, name) != getattr(status.advice.asked, name)
        and getattr(advice.plan.options, name) != getattr(loaded, name)
    ]
