"""The sampling panel, which Chat and Notebook share."""

from functools import partial
from typing import Any

import gradio as gr

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions
from plimsoll.web.forms.controls import Control, Updates, build_controls, show_all
from plimsoll.web.forms.listen import listen
from plimsoll.web.parts import as_problem, part, text


def build_sampling_panel(app: App, page: gr.Blocks) -> None:
    heading = part("sampling")
    with gr.Column(elem_id="sampling-options", min_width=0):
        controls = build_controls(
            [option for option in SamplingOptions.declared().values() if option.about.has_effect]
        )

    def show_saved() -> Updates:
        return show_all(controls, app.settings.sampling())

    def save(control: Control, *entered: Any) -> str:
        """One option at a time, so that a stale tab cannot undo the others."""
        name = control.option.name
        try:
            asked = SamplingOptions().updated({name: control.read(*entered)})
            # Showing a value counts as an edit too, and a flag's value must not be saved by that.
            if getattr(asked, name) != getattr(app.settings.sampling(), name):
                app.settings.change_sampling(asked.given())
        except PlimsollError as error:
            return as_problem(error)
        return ""

    inputs = [each for control in controls for each in control.inputs]
    listen([page.load, heading.select], show_saved, outputs=inputs)
    for control in controls:
        with control.box:
            problem = text()
        for edit in control.edits():
            listen([edit.event], partial(save, control), edit.inputs, [problem])
