"""The presets, as the Parameters panel shows and changes them."""

from typing import Any

from plimsoll.app import App
from plimsoll.core.model import ModelFacts
from plimsoll.options.presets import AUTOMATIC


class PresetActions:
    _app: App

    def on_choose_preset(self, name: str) -> None:
        self._app.parameters.choose(name)

    def on_save_preset(self, name: str, replace: bool) -> None:
        self._app.parameters.save(name, page_model(self._app), replace)

    def on_rename_preset(self, name: str, new_name: str) -> None:
        self._app.parameters.rename(name, new_name)

    def on_delete_preset(self, name: str) -> None:
        self._app.parameters.delete(name)


def page_model(app: App) -> ModelFacts | None:
    """The one whose recommended sampling the panel shows."""
    backend = app.engine.current()
    model = backend.status().model if backend else None
    return model.facts if model else None


def parameters(app: App) -> dict[str, Any]:
    model, presets = page_model(app), app.parameters.presets
    sampling = app.parameters.for_page(model)
    chosen, missing = app.parameters.chosen()
    usable = presets.usable()
    base = chosen.values if chosen else model and model.recommended_sampling
    return {
        "chosen": sampling.preset,
        "edited": sampling.edited,
        "own": bool(chosen and presets.is_own(chosen)),
        "description": chosen.description if chosen else _describe_automatic(model),
        "shipped": [AUTOMATIC, *(each.name for each in usable if not presets.is_own(each))],
        "saved": [each.name for each in usable if presets.is_own(each)],
        "notices": list(filter(None, [missing, chosen and chosen.notice])),
        "skipped": presets.problems(),
        "showing": repr((app.parameters.choices, base)),  # when it changes, so must the controls
    }


def _describe_automatic(model: ModelFacts | None) -> str:
    if model is None:
        return "What the model's own files recommend, once one is loaded."
    if model.recommended_sampling:
        return f"What the files of {model.name} recommend."
    return f"Plimsoll's defaults, since the files of {model.name} recommend nothing."
