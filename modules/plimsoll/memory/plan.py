"""What a model will take, and whether it fits. Pure, so that any computer can be tested anywhere."""

import bisect
import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.loaders.cost import DRAFT_BATCH, Cost, CostModel
from plimsoll.loaders.light import DEFAULT_CONTEXT, Loader, settle_common
from plimsoll.memory.budget import Pool, pools
from plimsoll.options.load import LoadOptions

Verdict = Literal["fits", "tight", "too_big"]
_VERDICTS: tuple[Verdict, ...] = ("fits", "tight", "too_big")
_ROOMY_CONTEXTS = (16384, 8192)
_SHORT_CONTEXTS = (2048, 1024)
_SMALL_BATCH = 128


@dataclass(frozen=True)
class Subject:
    """A model, on a loader, on a computer. `hardware.gpus` holds only those that the loader can reach."""

    facts: ModelFacts
    shape: ModelShape
    loader: Loader
    hardware: Hardware
    draft: tuple[ModelFacts, ModelShape] | None = None  # a draft model, which shares its worker
    draft_problem: str = ""  # why the one that was named is left out
    adapter_notices: tuple[str, ...] = ()  # the adapters themselves are in `facts`

    @property
    def has_cache_types(self) -> bool:
        return (
            "cache_type" in self.loader.option_names
            and self.shape.cache_values > 0
            and self.shape.cache_quantises
        )

    @cached_property
    def costs(self) -> CostModel:
        package = self.loader.cost_package or self.loader.package
        module: CostModel = importlib.import_module(f"{package}.cost")
        return module


@dataclass(frozen=True)
class Plan:
    options: LoadOptions  # with the automatic values filled in
    pools: tuple[Pool, ...]
    gpu_layers: int
    layers: int
    notices: tuple[str, ...] = ()  # about the options

    @property
    def verdict(self) -> Verdict:
        return max((pool.verdict for pool in self.pools), key=_VERDICTS.index)

    @property
    def cost(self) -> Cost:
        """The worker's whole peak, on all devices."""
        return sum((pool.cost for pool in self.pools if pool.kind != "metal"), Cost())

    @property
    def budget_bytes(self) -> int:
        if self.options.budget_bytes is not None:
            return self.options.budget_bytes
        ram, *gpus = self.pools
        if gpus and gpus[0].kind == "metal":
            return min(ram.budget_bytes, gpus[0].budget_bytes + ram.cost.total - gpus[0].cost.total)
        return sum(pool.budget_bytes for pool in self.pools)

    @property
    def tightest(self) -> Pool:
        return max(
            self.pools, key=lambda pool: (_VERDICTS.index(pool.verdict), pool.cost.total - pool.budget_bytes)
        )

    @property
    def spills(self) -> bool:
        """Whether some of a model on the GPU runs on the CPU."""
        return bool(self.gpu_layers) and (self.gpu_layers < self.layers or bool(self.options.n_cpu_moe))


def make_plan(subject: Subject, asked: LoadOptions) -> Plan:
    """What the user has set stands; the rest is chosen so that it fits. If nothing does, the usual values."""
    usual, notices = settle_common(subject.loader, subject.facts, asked, subject.hardware)
    assert usual.n_ctx
    usual = usual.model_copy(update={"mmap": asked.mmap})
    if usual.cache_type != "f16" and not subject.shape.cache_quantises:
        notices.append(
            f"This model's heads are of a size that a {usual.cache_type} cache cannot hold, so it is f16."
        )
        usual = usual.model_copy(update={"cache_type": "f16"})
    if roomy := _roomy_plan(subject, asked, usual):
        return _with_notices(roomy, notices)
    plans = [
        _place(subject, usual.model_copy(update=changes)) for changes in _economies(subject, asked, usual)
    ]

    def drawback(plan: Plan) -> tuple[int, bool, bool]:
        # A short context is worse than closing a program, or than a few layers on the CPU.
        n_ctx = plan.options.n_ctx or 0
        if plan.verdict == "too_big":
            return 3, False, False
        severity = 2 if n_ctx < min(_SHORT_CONTEXTS[0], usual.n_ctx or 0) else _VERDICTS.index(plan.verdict)
        return severity, n_ctx < (usual.n_ctx or 0), plan.spills

    best = min(plans, key=drawback)
    if best is not plans[0]:
        aim = "So that it fits" if best.verdict == "fits" else "To save memory"
        notices.append(f"{aim}, {_describe_economy(plans[0].options, best.options)}.")
    return _with_notices(best, notices)


def plan_exactly(subject: Subject, options: LoadOptions) -> Plan:
    """For options that leave nothing automatic."""
    footprint = subject.costs.footprint(subject.facts, subject.shape, options, subject.hardware)
    if size := sum(adapter.size_bytes for adapter in subject.facts.adapters):
        on_gpu = size * footprint.gpu_layers // max(1, footprint.layers)  # each part lies with its layer
        footprint = replace(
            footprint, host=footprint.host + Cost(size - on_gpu), gpu=footprint.gpu + Cost(on_gpu)
        )
    if subject.draft:
        draft = subject.costs.footprint(*subject.draft, draft_options(subject, options), subject.hardware)
        footprint = replace(
            footprint,
            host=footprint.host + replace(draft.host, runtime=0),
            gpu=footprint.gpu + replace(draft.gpu, runtime=0),
        )
    return Plan(
        options,
        pools(footprint, subject.hardware, options.budget_bytes),
        footprint.gpu_layers,
        footprint.layers,
    )


def draft_options(subject: Subject, options: LoadOptions) -> LoadOptions:
    """Those of the model, with one sequence, and all on the GPU unless none of the model is."""
    assert subject.draft
    shape = subject.draft[1]
    changes = {
        "n_seq": 1,
        "n_batch": min(options.n_batch, DRAFT_BATCH),
        "n_gpu_layers": 0 if options.n_gpu_layers == 0 else None,
        "n_cpu_moe": None,
        "lora": (),
        "cache_type": options.cache_type if shape.cache_quantises else "f16",
    }
    options = options.model_copy(update=changes)
    return options.model_copy(update=subject.costs.placements(shape, options, subject.hardware)[0])


def _place(subject: Subject, options: LoadOptions) -> Plan:
    """With as much on the GPU as it has room for."""
    placements = subject.costs.placements(subject.shape, options, subject.hardware)

    def plan(placement: Mapping[str, Any]) -> Plan:
        return plan_exactly(subject, options.model_copy(update=placement))

    def gpus_hold(placement: Mapping[str, Any]) -> bool:
        return all(pool.verdict == "fits" for pool in plan(placement).pools[1:])

    fastest = plan(placements[0])
    if all(pool.verdict == "fits" for pool in fastest.pools[1:]):
        return fastest
    placed = plan(placements[min(bisect.bisect_left(placements, True, key=gpus_hold), len(placements) - 1)])
    # Where GPU and CPU share their memory, moving layers is no help to a model that is too big for it.
    return fastest if subject.hardware.unified_memory and placed.verdict == "too_big" else placed


def _roomy_plan(subject: Subject, asked: LoadOptions, usual: LoadOptions) -> Plan | None:
    """A longer context than usual, where it adds little to the weights and leaves room to spare."""
    if asked.n_ctx or usual.n_ctx != DEFAULT_CONTEXT or subject.shape.rough:
        return None
    for n_ctx in _ROOMY_CONTEXTS:
        if n_ctx <= (subject.facts.trained_context or 0):
            plan = _place(subject, usual.model_copy(update={"n_ctx": n_ctx}))
            spare = all(pool.cost.total <= pool.budget_bytes * 0.85 for pool in plan.pools)
            if spare and not plan.spills and plan.cost.cache <= plan.cost.weights / 3:
                return plan
    return None


def _economies(subject: Subject, asked: LoadOptions, usual: LoadOptions) -> Iterator[dict[str, Any]]:
    """From none to the harshest. The q4_0 cache costs quality, so it is only ever offered."""
    shorter = [] if asked.n_ctx else [n_ctx for n_ctx in _SHORT_CONTEXTS if n_ctx < (usual.n_ctx or 0)]
    for n_ctx in [usual.n_ctx, *shorter]:
        changes: dict[str, Any] = {"n_ctx": n_ctx}
        yield changes
        if asked.cache_type is None and subject.has_cache_types and asked.flash_attention is not False:
            yield (changes := changes | {"cache_type": "q8_0"})
        if "n_batch" not in asked.given():
            yield changes | {"n_batch": _SMALL_BATCH}


def _describe_economy(usual: LoadOptions, chosen: LoadOptions) -> str:
    phrases = {
        "n_ctx": f"the context is {chosen.n_ctx:,} tokens",
        "cache_type": f"the cache is {chosen.cache_type}",
        "n_batch": f"the batch is {chosen.n_batch} tokens",
    }
    return " and ".join(
        text for name, text in phrases.items() if getattr(usual, name) != getattr(chosen, name)
    )


def _with_notices(plan: Plan, notices: list[str]) -> Plan:
    return replace(plan, notices=tuple(notices))
