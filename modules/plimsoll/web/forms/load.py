"""The options for loading the chosen model. It shows only those that can do something for it.

The controls are Gradio's. Their values reach the plan without a request, through static/load-form.js.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.engine.load_choices import LoadChoices, Scope, running
from plimsoll.options.load import LoadOptions
from plimsoll.web.forms.controls import (
    Control,
    Slider,
    Updates,
    build_control,
    build_controls,
    menu_of,
    show_all,
)
from plimsoll.web.forms.listen import listen
from plimsoll.web.parts import as_text, imported, part, text

# These come before the advice, whose height changes as they move.
_MEMORY_OPTIONS = ("n_ctx", "n_gpu_layers", "n_batch", "cache_type")
_TRIED_OPTIONS = ("load_in_4bit", "load_in_8bit")
_SCRIPT = f"(await {imported('load-form')})"


class LoadForm:
    """`chosen` holds a model's name or path.

    It fires `select` to have that model's options shown, and `input` when its loader may have changed.
    """

    def __init__(self, app: App, chosen: gr.HTML) -> None:
        self._app = app
        self._choices = LoadChoices(app.loaders, app.models.default_options)
        plan = part("plan")
        self._controls = {control.option.name: control for control in self._build_controls()}
        self._sliders = {name: each for name, each in self._controls.items() if isinstance(each, Slider)}
        self._model = gr.Textbox(visible=False)  # whose options the controls hold

        self._inputs = [each for control in self._controls.values() for each in control.inputs]
        arranged = [self._why, *(each for control in self._controls.values() for each in control.outputs)]
        self._tell_script(listen([chosen.select], self._show_model, [chosen], [self._model, *arranged]).then)
        loader, rope = self._controls["loader"].inputs[0], self._controls["rope_scaling"].inputs[0]
        listen(
            [chosen.input, loader.input, rope.input],  # type: ignore[attr-defined]
            self._rearrange,
            [self._model, loader, rope, *(each.slider for each in self._sliders.values())],
            arranged,
        )
        self._tell_script(partial(gr.on, [each.change for each in self._inputs]))  # type: ignore[attr-defined]
        self._tell_script(plan.submit, "answer")
        plan.input(
            None,
            None,
            [each.slider for each in self._sliders.values()],
            js=f"async () => {_SCRIPT}.positions({json.dumps(list(self._sliders))})",
            api_visibility="private",
        )
        for name in _TRIED_OPTIONS:
            self._try_when_ticked(self._controls[name])

    def _build_controls(self) -> list[Control]:
        declared = LoadOptions.declared()
        controls = build_controls([declared.pop(name) for name in _MEMORY_OPTIONS])
        part("advice")
        controls += [build_control(declared.pop(name)) for name in ("force", "loader")]
        self._why = text(style="reason")
        return controls + build_controls(declared.values())

    def _tell_script(self, attach: Callable[..., object], function: str = "report") -> None:
        """On the event that `attach` listens to, that function of the script gets the controls' values."""
        layout = json.dumps({name: len(control.inputs) for name, control in self._controls.items()})
        attach(
            fn=None,
            inputs=[self._model, *self._inputs],
            js=f"async (...values) => {_SCRIPT}.{function}({layout}, ...values)",
            trigger_mode="multiple",
            api_visibility="private",
        )

    def _show_model(self, name: str | None) -> Updates:
        """What it is running with, or else what it was last loaded with."""
        facts, options = self._find(name), self._app.models.default_options
        if facts:
            status = running(facts, self._app.engine.statuses())
            options = status.advice.asked if status and status.advice else self._app.models.options_for(facts)
        updates = {self._model: str(name or ""), **show_all(self._controls.values(), options)}
        values = {name: getattr(options, name) for name in self._sliders}
        for block, update in self._arrange(facts, options, values).items():
            if block in updates:
                shown = updates[block]
                update = (shown if isinstance(shown, dict) else {"value": shown}) | update
            updates[block] = update
        return updates

    def _rearrange(self, name: str | None, loader: str, rope: str, *values: float | None) -> Updates:
        options = LoadOptions().updated({"loader": loader, "rope_scaling": rope})
        return self._arrange(self._find(name), options, dict(zip(self._sliders, values, strict=True)))

    def _arrange(self, facts: ModelFacts | None, options: LoadOptions, values: dict[str, Any]) -> Updates:
        scope = self._scope(facts, options)
        # With no scope the plan tells why, and another loader may be the way out.
        names = scope.names if scope else ("loader",) if facts and not facts.problem else ()
        updates: Updates = {self._why: as_text(scope.why if scope else "")}
        updates[self._controls["loader"].inputs[0]] = menu_of(self._app.loaders.by_name, options.loader)
        updates[self._controls["lora"].inputs[0]] = gr.update(choices=self._app.adapters.names())
        for name, control in self._controls.items():
            updates[control.box] = gr.update(visible=name in names)
        if scope:
            for name, slider in self._sliders.items():
                updates |= slider.end_at(scope.highest.get(name), values[name])
            for name in _TRIED_OPTIONS:
                control = self._controls[name]
                updates[control.inputs[0]] = _offer(control, self._choices.known_obstacle(scope.loader, name))
        return updates

    def _try_when_ticked(self, control: Control) -> None:
        def try_it(name: str | None, loader: str, ticked: bool) -> dict[str, Any]:
            scope = self._scope(self._find(name), LoadOptions().updated({"loader": loader}))
            reason = self._choices.try_option(scope.loader, control.option.name) if scope and ticked else None
            return _offer(control, reason)

        box: Any = control.inputs[0]
        waiting = (
            'ticked => ({ __type__: "update", ...(ticked && { info: "Checking that it works here…" }) })'
        )
        box.input(None, box, box, js=waiting, api_visibility="private")
        listen([box.input], try_it, [self._model, *self._controls["loader"].inputs, box], [box])

    def _find(self, name: str | None) -> ModelFacts | None:
        try:
            return self._app.catalog.find(str(name or ""))
        except PlimsollError:
            return None

    def _scope(self, facts: ModelFacts | None, options: LoadOptions) -> Scope | None:
        try:
            return self._choices.scope(facts, options) if facts else None
        except PlimsollError:
            return None


def _offer(control: Control, obstacle: str | None) -> dict[str, Any]:
    if obstacle:
        return gr.update(value=False, interactive=False, info=obstacle)
    return gr.update(interactive=True, info=control.option.about.help)
