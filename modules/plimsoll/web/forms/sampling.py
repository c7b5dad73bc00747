"""The sampling panel, which Chat and Notebook share."""

from functools import partial
from typing import Any

import gradio as gr

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions
from plimsoll.web.forms.controls import Control, Updates, build_controls
from plimsoll.web.forms.listen import listen
from plimsoll.web.parts import as_problem, part, text


def build_sampling_panel(app: App, page: gr.Blocks) -> None:
    part("sampling")
    problem = text(style="pinned")
    controls = build_controls(SamplingOptions.declared().values())

    def show_saved() -> Updates:
        saved = app.settings.sampling()
        return {
            component: update
            for control in controls
            for component, update in control.show(getattr(saved, control.option.name)).items()
        }

    def save(control: Control, *entered: Any) -> str:
        """One option at a time, so that a stale tab cannot undo the others."""
        name = control.option.name
        try:
            asked = SamplingOptions().updated({name: control.read(*entered)})
            # Showing a value raises a change too, and a flag's value must not be saved by that.
            if getattr(asked, name) != getattr(app.settings.sampling(), name):
                app.settings.change_sampling(asked.given())
        except PlimsollError as error:
            return as_problem(error)
        return ""

    listen([page.load], show_saved, outputs=[each for control in controls for each in control.inputs])
    for control in controls:
        listen(control.edits, partial(save, control), control.inputs, [problem])
