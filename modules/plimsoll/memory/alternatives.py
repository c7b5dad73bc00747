"""Ways to make a model fit, each with what it costs."""

import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from plimsoll.catalog.quants import MAKEABLE_BITS
from plimsoll.memory.plan import Plan, Subject, make_plan
from plimsoll.options.load import LoadOptions

_CONTEXT_STEP = 256
_SHORTEST_CONTEXT = 512
_CACHE_COSTS = {"f16": "", "q8_0": "hardly any loss of quality", "q4_0": "some loss of quality"}
_QUANTS = ("Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS", "Q3_K_M", "Q3_K_S", "Q2_K")


@dataclass(frozen=True)
class Alternative:
    label: str
    drawback: str
    changes: Mapping[str, Any]  # to the options that were asked for
    plan: Plan
    quant: str | None = None  # it takes another file of the model


def find_alternatives(subject: Subject, asked: LoadOptions, plan: Plan) -> tuple[Alternative, ...]:
    """Those that fit. Where none does, those that would with other programs closed."""
    for allowed in (("fits",), ("fits", "tight")):
        if plan.verdict in allowed:
            break
        search = _Search(subject, asked, plan, allowed)
        if found := (*search.caches_and_contexts(), *search.fewer_gpu_layers(), *search.smaller_weights()):
            return (*search.trained_context(found[0]), *found)
    return ()


@dataclass(frozen=True)
class _Search:
    subject: Subject
    asked: LoadOptions
    plan: Plan
    allowed: tuple[str, ...]

    def caches_and_contexts(self) -> Iterator[Alternative]:
        """For each cache type from the present one down, the longest context, until one holds all of it."""
        options = self.plan.options
        assert options.n_ctx and options.cache_type
        takes_type = self.subject.has_cache_types
        types = list(_CACHE_COSTS)[list(_CACHE_COSTS).index(options.cache_type) :]
        contexts = [options.n_ctx, *reversed(range(_SHORTEST_CONTEXT, options.n_ctx, _CONTEXT_STEP))]
        for cache_type in types if takes_type else types[:1]:
            fixed = {"cache_type": cache_type} if takes_type else {}
            at = bisect.bisect_left(contexts, True, key=partial(self._fits_at_full_speed, fixed))
            if at == len(contexts):
                continue
            changes = fixed | {"n_ctx": contexts[at]}
            labels, drawbacks = [], []
            if cache_type != options.cache_type:
                labels.append(f"{cache_type} cache")
                drawbacks.append(_CACHE_COSTS[cache_type])
            if at:
                labels.append(f"context of {contexts[at]:,} tokens")
                drawbacks.append(f"{options.n_ctx - contexts[at]:,} fewer tokens of context")
            if labels:
                yield Alternative(
                    f"A {' and a '.join(labels)}", ", and ".join(drawbacks), changes, self._plan(changes)
                )
            if not at:
                return

    def trained_context(self, first: Alternative) -> Iterator[Alternative]:
        """Where the first of the others still has more context than the model can make sense of."""
        facts = self.subject.facts
        trained = None if facts.encoder_decoder else facts.trained_context
        if trained and trained < (first.plan.options.n_ctx or 0) and self.asked.rope_scaling == "none":
            changes = {"n_ctx": trained}
            if (plan := self._plan(changes)).verdict in self.allowed:
                drawback = "only context beyond what the model was trained on"
                yield Alternative(f"A context of {trained:,} tokens", drawback, changes, plan)

    def fewer_gpu_layers(self) -> Iterator[Alternative]:
        if self.asked.n_gpu_layers is None and self.asked.n_cpu_moe is None:
            return
        plan = self._plan({"n_gpu_layers": None, "n_cpu_moe": None, "n_ctx": self.plan.options.n_ctx})
        if plan.verdict in self.allowed:
            changes: dict[str, Any] = {"n_gpu_layers": plan.options.n_gpu_layers}
            label = f"{plan.gpu_layers} of {plan.layers} layers on the GPU"
            if plan.options.n_cpu_moe:
                changes["n_cpu_moe"] = plan.options.n_cpu_moe
                label += f", with the experts of {plan.options.n_cpu_moe} in RAM"
            drawback = "slower, since the CPU does the rest" if plan.spills else "none"
            yield Alternative(label, drawback, changes, self._plan(changes))

    def smaller_weights(self) -> Iterator[Alternative]:
        """The largest that keeps the context as it was asked for."""
        shape = self.subject.shape
        if "load_in_4bit" in self.subject.loader.option_names:
            for bits, drawback in ((8, "hardly any loss of quality"), (4, "some loss of quality")):
                changes = {"load_in_8bit": bits == 8, "load_in_4bit": bits == 4}
                if (plan := self._plan(changes)).verdict in self.allowed:
                    yield Alternative(f"{bits}-bit weights", drawback, changes, plan)
                    return
        elif self.subject.facts.format == "gguf" and shape.parameters:
            for quant in _QUANTS:
                factor = MAKEABLE_BITS[quant] * shape.parameters / 8 / shape.weight_bytes
                plan = make_plan(replace(self.subject, shape=shape.with_weights_scaled(factor)), self.asked)
                if factor < 0.95 and plan.verdict in self.allowed:
                    loss = "a clear" if MAKEABLE_BITS[quant] < 4.5 else "a small"
                    yield Alternative(
                        f"The {quant} quant", f"{loss} loss of quality, and a new file", {}, plan, quant
                    )
                    return

    def _fits_at_full_speed(self, changes: dict[str, Any], n_ctx: int) -> bool:
        plan = self._plan(changes | {"n_ctx": n_ctx})
        return plan.verdict in self.allowed and plan.gpu_layers >= self.plan.gpu_layers

    def _plan(self, changes: Mapping[str, Any]) -> Plan:
        return make_plan(self.subject, self.asked.model_copy(update=changes))
