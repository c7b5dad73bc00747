"""The Model tab: what is loaded, what there is, how to load it, and how to get more."""

import gradio as gr

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.web.forms.listen import listen
from plimsoll.web.forms.load import LoadForm
from plimsoll.web.parts import as_problem, part, text


def build_model_tab(app: App) -> None:
    with gr.Column(elem_id="model-layout"):
        part("loaded")
        with gr.Column(elem_id="model-choice", elem_classes="card"):
            chosen = part("models")
        with gr.Column(elem_id="model-options", elem_classes="card"):
            LoadForm(app, chosen)
        with gr.Column(elem_id="model-sources"):
            with gr.Column(elem_classes="card"):
                part("download")
                part("tasks")
                part("token")
            with gr.Column(elem_classes="card"):
                part("convert")
                part("disk")
            with gr.Column(elem_classes="card"):
                _build_folder_form(app)
            with gr.Column(elem_classes="card"):
                part("loaders")
        part("history")


def _build_folder_form(app: App) -> None:
    def add(entered: str | None) -> tuple[object, str]:
        try:
            app.catalog.add_folder(str(entered or ""))
        except PlimsollError as error:
            return gr.skip(), as_problem(error)
        return "", ""

    part("folders")
    with gr.Row(elem_id="add-folder", elem_classes="entry"):
        field = gr.Textbox(
            label="Folder", show_label=False, placeholder="/path/to/models", max_lines=1, min_width=0
        )
        button = gr.Button("Add folder", size="md", scale=0, min_width=0)
    listen([field.submit, button.click], add, [field], [field, text()])
