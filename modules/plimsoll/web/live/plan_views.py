"""A memory plan, and the load that went by one, in the words and shapes that the page shows."""

from typing import Any

from plimsoll.app import App
from plimsoll.core.units import format_bytes
from plimsoll.core.wording import value_in_words
from plimsoll.engine.backend import BackendStatus, LoadedModel
from plimsoll.engine.load_choices import awaiting_reload, running
from plimsoll.memory.advice import Advice
from plimsoll.memory.budget import Pool

View = dict[str, Any]

_SHOWN_APART = ("n_ctx", "n_gpu_layers", "lora", "lora_scale")


def plan(app: App, advice: Advice) -> View:
    status = running(advice.subject.facts, app.engine.statuses())
    loaded = status.model if status else None
    changed = awaiting_reload(advice, status) if status else []
    chosen, layers = advice.plan.options, advice.plan.gpu_layers
    left_open = [
        name
        for name in ("loader", *advice.subject.loader.option_names)
        if name not in advice.asked.given() and getattr(chosen, name) != getattr(advice.asked, name)
    ]
    return {
        "verdict": advice.plan.verdict,
        "summary": advice.summary,
        "placement": f"{layers} of {advice.plan.layers} layers on the GPU" if layers else "",
        "pools": [_pool(pool) for pool in advice.plan.pools],
        "warnings": advice.warnings,
        "alternatives": _alternatives(advice),
        "chosen": {
            name: {"value": getattr(chosen, name), "words": value_in_words(getattr(chosen, name))}
            for name in left_open
        },
        "isLoaded": loaded is not None,
        "loadedWith": {name: value_in_words(getattr(loaded.options, name)) for name in changed if loaded},
    }


def load(app: App, status: BackendStatus) -> View:
    advice = status.advice
    refused = advice if advice and advice.refused and status.state == "failed" else None
    return {
        "figures": _loaded_figures(status.model, advice) if status.model else [],
        "refusal": refused and {"summary": refused.summary, "alternatives": _alternatives(refused)},
        "request": None
        if not advice or advice.refused
        else {"path": str(advice.subject.facts.path), "options": advice.asked.given()},
    }


def _pool(pool: Pool) -> View:
    """Positions are percentages of the bar, which stretches to hold whatever overflows."""
    cost, others = pool.cost, pool.others_bytes
    end, line = others + cost.total, others + pool.budget_bytes
    whole = max(pool.capacity_bytes, end, line, 1)

    def share(count: int) -> float:
        return round(100 * count / whole, 1)

    parts = {
        "others": others,
        "weights": cost.weights,
        "cache": cost.cache,
        "compute": cost.compute + cost.runtime,
        "free": max(0, pool.capacity_bytes - end),
    }
    return {
        "name": f"{pool.name}, {format_bytes(pool.capacity_bytes)}",
        "verdict": pool.verdict,
        "parts": {name: {"share": share(size), "size": format_bytes(size)} for name, size in parts.items()},
        "line": share(line),
        "end": share(end),
        "needs": format_bytes(cost.total),
        "budget": format_bytes(pool.budget_bytes),
        "over": format_bytes(end - line) if end > line else None,
    }


def _alternatives(advice: Advice) -> list[View]:
    return [
        {"label": each.label, "drawback": each.drawback, "needs": format_bytes(each.plan.cost.total)}
        for each in advice.alternatives
    ]


def _loaded_figures(model: LoadedModel, advice: Advice | None) -> list[tuple[str, str]]:
    figures = [("Loader", model.loader), ("Runs on", model.device)]
    if (on_gpu := model.options.n_gpu_layers) is not None:
        layers = advice.plan.layers if advice else 0
        figures.append(("Layers on the GPU", f"{on_gpu} of {layers}" if layers else str(on_gpu)))
    figures.append(("Context", f"{model.n_ctx:,} tokens"))
    if adapters := model.facts.adapters:
        figures.append(("Adapter" if len(adapters) == 1 else "Adapters", ", ".join(map(str, adapters))))
    declared = model.options.declared()
    for name in advice.subject.loader.option_names if advice else ():
        value, about = getattr(model.options, name), declared[name].about
        if name not in _SHOWN_APART and value not in (None, "none") and not about.advanced:
            figures.append((about.label, value_in_words(value)))
    return figures
