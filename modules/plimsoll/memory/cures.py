"""What to do about a diagnosis: new load options that the plan has checked, or measuring again. Pure."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from plimsoll.memory.advice import Advice
from plimsoll.memory.alternatives import Alternative
from plimsoll.memory.diagnosis import Kind
from plimsoll.memory.plan import Plan
from plimsoll.options.load import LoadOptions

Advise = Callable[[LoadOptions], Advice]
_REPLY_ROOM = 256  # tokens
_CONTEXT_STEP = 256


@dataclass(frozen=True)
class Cure:
    label: str
    reload: Alternative | None = None  # its changes are to the options that the model was loaded with


def find_cure(kind: Kind, loaded: Advice, context_tokens: int, advise: Advise) -> Cure | None:
    """`advise` plans this model as things are now, with what it holds given back."""
    if kind == "other_programs":
        return Cure("I have closed them: measure again")
    if kind == "context_full":
        return _longer_context(loaded, advise)
    changes: dict[str, Any] = {"force": False}
    if loaded.asked.mlock and kind != "gpu_unused":
        changes["mlock"] = False
    if loaded.asked.n_gpu_layers == 0:
        changes["n_gpu_layers"] = None
    advice = advise(loaded.asked.updated(changes))
    best = _best(advice, context_tokens)
    if not best and advice.plan.verdict == "too_big":
        # Nothing fits, but it is still better off without the lock.
        return _reload(loaded, {"mlock": False}, advice.plan) if "mlock" in changes else None
    plan = best.plan if best else advice.plan
    if kind == "gpu_unused" and not plan.gpu_layers:
        return None
    return _reload(loaded, changes | dict(best.changes if best else {}), plan, best.quant if best else None)


def _best(advice: Advice, context_tokens: int) -> Alternative | None:
    """The first that holds the text in use, or else the longest. Another file is the last resort."""
    at_hand = [alternative for alternative in advice.alternatives if not alternative.quant]
    return max(
        at_hand or advice.alternatives,
        key=lambda alternative: min(alternative.plan.options.n_ctx or 0, context_tokens + _REPLY_ROOM),
        default=None,
    )


def _longer_context(loaded: Advice, advise: Advise) -> Cure | None:
    n_ctx = loaded.plan.options.n_ctx or 0
    stretched = loaded.plan.options.rope_scaling != "none"
    trained = None if stretched else loaded.subject.facts.trained_context
    for factor in (2, 1.5, 1.25):
        longer = -(-int(n_ctx * factor) // _CONTEXT_STEP) * _CONTEXT_STEP
        changes = {"n_ctx": min(longer, trained or longer)}
        if changes["n_ctx"] > n_ctx:
            plan = advise(loaded.asked.updated(changes)).plan
            if plan.verdict == "fits" and plan.gpu_layers >= loaded.plan.gpu_layers:
                return _reload(loaded, changes, plan)
    return None


def _reload(loaded: Advice, changes: Mapping[str, Any], plan: Plan, quant: str | None = None) -> Cure | None:
    """None if it would load just the same again."""
    old, new = loaded.plan.options, plan.options
    gpu = f"{plan.gpu_layers} of {plan.layers} layers on the GPU"
    differences = [
        (bool(quant), f"the {quant} quant (a new file)"),
        (new.load_in_4bit > old.load_in_4bit, "4-bit weights"),
        (new.load_in_8bit > old.load_in_8bit, "8-bit weights"),
        (new.cache_type != old.cache_type, f"a {new.cache_type} cache"),
        (new.n_ctx != old.n_ctx, f"a context of {new.n_ctx:,} tokens"),
        (new.n_batch != old.n_batch, f"a batch of {new.n_batch} tokens"),
        (plan.gpu_layers != loaded.plan.gpu_layers, gpu),
        (new.mlock < old.mlock, "mlock off"),
    ]
    phrases = [phrase for differs, phrase in differences if differs]
    if not phrases:
        return None
    label = f"Reload with {' and '.join(filter(None, [', '.join(phrases[:-1]), phrases[-1]]))}"
    return Cure(label, Alternative(label, "", changes, plan, quant))
