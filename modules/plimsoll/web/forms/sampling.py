"""The Parameters panel, which Chat and Notebook share."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import gradio as gr
from gradio.components import Component

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.grammars.checking import check_grammar
from plimsoll.options.declare import Option
from plimsoll.options.distribution import DistributionOptions
from plimsoll.options.penalties import PenaltyOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.structure import StructureOptions
from plimsoll.web.forms.controls import Control, Updates, build_controls, show_all
from plimsoll.web.forms.listen import listen
from plimsoll.web.live.parameters import page_model
from plimsoll.web.parts import as_problem, as_text, part, text


def build_sampling_panel(app: App, page: gr.Blocks) -> None:
    heading = part("sampling")
    with gr.Column(elem_id="sampling-options", min_width=0):
        part("presets")
        options = [option for option in SamplingOptions.declared().values() if option.about.has_effect]
        controls = build_controls(options, _fold)

    def in_force() -> SamplingOptions:
        return app.parameters.for_page(page_model(app)).options

    def show_in_force(unfinished: Any, *entered: Any) -> Updates:
        """The script names the boxes whose text was refused, such as half a schema. That must stay.

        Controls that were right are left alone too, or what is typed before this answer arrives would go.
        """
        kept, options, values = (
            str(unfinished or "").split(),
            in_force(),
            dict(zip(inputs, entered, strict=True)),
        )
        stale = [
            control
            for control in controls
            if control.box.elem_id not in kept and not _shows(control, values, options)
        ]
        return show_all(stale, options) or {inputs[0]: gr.skip()}

    def save(control: Control, *entered: Any) -> str:
        """One option at a time, so that a stale tab cannot undo the others."""
        name, before = control.option.name, in_force()
        try:
            asked = SamplingOptions().updated({name: control.read(*entered)})
            _check_only_structure(asked, before)
            # Showing a text counts as an edit too, and a flag's value must not be saved by that.
            if getattr(asked, name) != getattr(before, name):
                app.settings.change_sampling(asked.given())
        except PlimsollError as error:
            kept = control.option.about.code and getattr(before, name)
            return as_problem(f"{error} The last one that was right still applies." if kept else error)
        notices = check_grammar(asked.structure) if asked.structure else ()
        return "".join(map(as_text, notices))

    inputs = [each for control in controls for each in control.inputs]
    listen([page.load, heading.select], show_in_force, [heading, *inputs], inputs)
    for control in controls:
        with control.box:
            if control.option.name == "grammar":
                part("grammar-files")
            problem = text()
        listen(control.edits(), partial(save, control), control.inputs, [problem])


def _shows(control: Control, values: Mapping[Component, Any], options: SamplingOptions) -> bool:
    name = control.option.name
    try:
        shown = SamplingOptions().updated({name: control.read(*(values[each] for each in control.inputs))})
    except PlimsollError:
        return False
    return bool(getattr(shown, name) == getattr(options, name))


def _check_only_structure(asked: SamplingOptions, before: SamplingOptions) -> None:
    """A second one would take the first one's place, and its text would be gone."""
    for name, option in StructureOptions.declared().items():
        if asked.structure and getattr(before, name) and not getattr(asked, name):
            raise PlimsollError(f"A reply can follow only one. Empty the {option.about.label} box first.")


def _fold(option: Option) -> str:
    if option.name in StructureOptions.model_fields:
        return "Structured output"
    if option.name in PenaltyOptions.model_fields:
        return "Penalties and bans"
    return "More samplers" if option.name in DistributionOptions.model_fields else "Advanced"
