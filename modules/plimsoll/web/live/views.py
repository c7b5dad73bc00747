"""The App's state in the words and shapes that the page shows. All of it is plain text."""

from pathlib import Path
from typing import Any

from plimsoll.app import App
from plimsoll.catalog.starters import starters_for
from plimsoll.chats.generation import Output
from plimsoll.chats.message import Message
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import format_bytes
from plimsoll.core.work import Stage
from plimsoll.engine.backend import BackendStatus
from plimsoll.engine.blindness import can_be_shown_pictures
from plimsoll.loaders.extension import WorkerHolder
from plimsoll.prompts.thinking import can_switch_thinking
from plimsoll.web.live import plan_views

View = dict[str, Any]

# A reply that was cut short says so in its notes.
_ENDINGS = {"cancelled": "Stopped", "stop_string": "Met a stop string"}
FORMAT_NAMES = {
    "gguf": "GGUF",
    "ggml": "GGML",
    "safetensors": "Safetensors",
    "pytorch": "PyTorch",
    "mlx": "MLX",
}
_A_STARTER = ModelFacts("starter", Path("starter.gguf"), "gguf")


def engine(app: App) -> View:
    return {
        "backends": [_backend(app, status) for status in app.engine.statuses()],
        "guests": [
            _guest(status)
            for guest in app.engine.guests()
            if guest is not app.stand.trial and (status := guest.status()).state in ("loading", "ready")
        ],
        "remembered": app.models.remembered,
        "settingsProblem": app.settings.problem,
    }


def loaders(app: App) -> list[View]:
    for_starters = [name for name, loader in app.loaders.by_name.items() if not loader.refusal(_A_STARTER)]
    return [
        {
            "name": state.name,
            "state": "pending" if state.pending else "ready" if state.usable else "missing",
            "reason": state.reason,
            "notice": state.notice,
            "runsStarters": state.name in for_starters,
        }
        for state in app.loaders.states()
    ]


def tasks(app: App) -> list[View]:
    return [
        {
            "id": task.id,
            "title": task.title,
            "state": task.state,
            "stage": _stage(task.stage),
            "message": task.message,
            "kind": task.kind,
            "needsToken": task.needs_token,
        }
        for task in app.tasks.statuses()
    ]


def library(app: App) -> View:
    listed = app.catalog.list()
    paths = {facts.path for facts in listed}
    loaded = [
        status.model.facts for status in app.engine.statuses() if status.model and not status.model.remote
    ]
    return {
        "models": [_model(facts, facts.name) for facts in listed],
        # Such as one whose path was given to --model.
        "unlisted": [_model(facts, str(facts.path)) for facts in loaded if facts.path not in paths],
        "folders": [
            {"path": str(app.folders.models), "removable": False},
            *({"path": str(folder), "removable": True} for folder in app.catalog.folders()),
        ],
        "starters": [
            {
                "id": starter.id,
                "title": starter.title,
                "blurb": starter.blurb,
                "size": format_bytes(starter.download_bytes),
            }
            for starter in starters_for(app.hardware)
        ],
    }


def outcome(reply: Message | Output) -> View:
    """How a reply is going, or how it went."""
    figures = []
    if reply.finish_reason in _ENDINGS:
        figures.append(_ENDINGS[reply.finish_reason])
    if usage := reply.usage:
        if usage.prompt_speed:
            figures.append(f"Prompt {format_speed(usage.prompt_speed)}")
        if usage.reply_speed:
            figures.append(f"Reply {format_speed(usage.reply_speed)}")
        figures.append(f"{usage.reply_tokens:,} token{'' if usage.reply_tokens == 1 else 's'}")
    return {
        "activity": _stage(reply.activity),
        "figures": figures,
        "seed": None if reply.seed is None else str(reply.seed),  # too long for a browser's numbers
        "notes": reply.notes,
        "error": reply.error,
    }


def format_speed(tokens_per_second: float) -> str:
    decimals = 0 if tokens_per_second >= 100 else 1 if tokens_per_second >= 1 else 2
    return f"{tokens_per_second:,.{decimals}f} tokens/s"


def _stage(stage: Stage | None) -> View | None:
    if stage is None:
        return None
    return {"label": stage.label, "fraction": None if stage.fraction is None else round(stage.fraction, 2)}


def _model(facts: ModelFacts, key: str) -> View:
    """`key` is what finds it in the catalog."""
    details = [
        FORMAT_NAMES.get(facts.format) or facts.format[1:].upper(),
        facts.quant,
        format_bytes(facts.size_bytes),
        *(["Sees pictures"] if can_be_shown_pictures(facts) else []),
        facts.source,
    ]
    return {
        "encoderDecoder": facts.encoder_decoder,
        "key": key,
        "name": facts.name,
        "path": str(facts.path),
        "details": details,
        "context": facts.trained_context and f"{facts.trained_context:,} tokens",
        "problem": facts.problem,
    }


def _guest(status: BackendStatus) -> View:
    figures = ["Remote"] if status.remote_warning else []
    if (advice := status.advice) and isinstance(advice.subject.loader, WorkerHolder):
        figures = [f"For {advice.subject.loader.name}", f"Up to {format_bytes(advice.plan.cost.total)}"]
    elif advice:
        embeds = advice.subject.facts.kind == "embedding"
        figures = [
            "Embeddings" if embeds else f"Context of {advice.plan.options.n_ctx:,} tokens",
            advice.subject.loader.name,
            f"Up to {format_bytes(advice.plan.cost.total)}",
        ]
    return {
        "name": status.name,
        "state": status.state,
        "stage": _stage(status.stage),
        "figures": figures,
        "leaving": status.remote_warning,
    }


def _backend(app: App, status: BackendStatus) -> View:
    model = status.model
    return {
        "name": model.facts.name if model else status.name,
        "state": status.state,
        "stage": _stage(status.stage),
        "error": status.error,
        "leaving": status.remote_warning,
        "canThink": bool(model and can_switch_thinking(model.tokenizer)),
        "device": model.device if model else None,
        **plan_views.load(app, status),
        "notices": model.notices if model else [],
    }
