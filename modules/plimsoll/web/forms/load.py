"""The form that loads the chosen model. It shows only the options that its loader takes."""

from itertools import islice
from typing import Any

import gradio as gr

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.registry import Choice
from plimsoll.options.load import LoadOptions
from plimsoll.web.forms.controls import Updates, build_control, build_controls, show_all
from plimsoll.web.forms.listen import listen
from plimsoll.web.parts import as_problem, as_text, text

_NOTHING_CHOSEN = "Choose a model from the list, or download one."


class LoadForm:
    """`chosen` holds a model's name or path, and fires `select` when its loader may have changed."""

    def __init__(self, app: App, page: gr.Blocks, chosen: gr.HTML) -> None:
        self._app = app
        declared = dict(LoadOptions.declared())
        with gr.Row(elem_classes="card-head"):
            self._title = text("Load", "h2")
            button = gr.Button("Load", variant="primary", size="md", scale=0, min_width=0, elem_id="load")
        self._problem = text()
        self._loader = build_control(declared.pop("loader"))
        self._why = text(style="reason")
        self._controls = build_controls(declared.values())

        inputs = [each for control in (self._loader, *self._controls) for each in control.inputs]
        boxes = [control.box for control in self._controls]
        listen([page.load], self._show_options, outputs=inputs)
        listen(
            [chosen.select, self._loader.inputs[0].change],  # type: ignore[attr-defined]
            self._show_loader,
            [chosen, *self._loader.inputs],
            [self._title, self._why, self._problem, *boxes],
        )
        listen([button.click], self._load, [chosen, *inputs], [self._problem])

    def _show_options(self) -> Updates:
        """What the last load asked for, under this run's flags."""
        asked = LoadOptions().updated(
            self._app.settings.current.models.get(self._app.models.remembered or "", {})
        )
        # A loader that suited the last model may not read the next.
        asked = asked.updated({"loader": None} | self._app.models.default_options.given())
        return show_all((self._loader, *self._controls), asked)

    def _show_loader(self, name: str | None, loader: str) -> Updates:
        title = name or "Load"
        taken: tuple[str, ...] = ()
        try:
            facts, choice = self._choose(name, loader)
            title, taken = facts.name, self._app.loaders.option_names(choice.loader)
            reason = as_text(choice.why)
        except PlimsollError as error:
            reason = as_problem(error) if name else as_text(_NOTHING_CHOSEN)
        return {
            self._title: as_text(str(title), "h2"),
            self._why: reason,
            self._problem: "",
            **{control.box: gr.update(visible=control.option.name in taken) for control in self._controls},
        }

    def _load(self, name: str | None, loader: str, *entered: Any) -> str:
        values = iter(entered)
        try:
            taken = self._app.loaders.option_names(self._choose(name, loader)[1].loader)
            asked = {"loader": self._loader.read(loader)}
            for control in self._controls:
                own = list(islice(values, len(control.inputs)))
                if control.option.name in taken:
                    asked[control.option.name] = control.read(*own)
            options = LoadOptions().updated(asked)
            # Defaults are left unsaid, so that they are not remembered as choices.
            self._app.models.load(str(name), LoadOptions().updated(options.model_dump(exclude_defaults=True)))
        except PlimsollError as error:
            return as_problem(error)
        return ""

    def _choose(self, name: str | None, loader: str) -> tuple[ModelFacts, Choice]:
        if not name:
            raise PlimsollError(_NOTHING_CHOSEN)
        requested = LoadOptions().updated({"loader": self._loader.read(loader)}).loader
        facts = self._app.catalog.find(str(name))
        return facts, self._app.loaders.choose(facts, requested)
