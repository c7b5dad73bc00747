"""The Model tab: what is loaded, what there is, how to load it, and how to get more."""

import gradio as gr

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.web.forms.listen import listen
from plimsoll.web.forms.load import LoadForm
from plimsoll.web.parts import as_problem, part, text


def build_model_tab(app: App, page: gr.Blocks) -> None:
    with gr.Column(elem_id="model-layout"):
        part("loaded")
        with gr.Column(elem_id="model-choice", elem_classes="card"):
            chosen = part("models")
        with gr.Column(elem_id="model-options", elem_classes="card"):
            LoadForm(app, page, chosen)
        with gr.Column(elem_id="model-sources"):
            with gr.Column(elem_classes="card"):
                _build_download_form(app)
            with gr.Column(elem_classes="card"):
                _build_folder_form(app)
            with gr.Column(elem_classes="card"):
                part("loaders")
        part("history")


def _build_download_form(app: App) -> None:
    def download(entered: str | None) -> str:
        spec = str(entered or "").strip()
        if not spec:
            return as_problem("Type a Hugging Face repository first, as owner/name.")

        def fetch(work: Work) -> str:
            return f"{app.catalog.download(spec, work).name} is ready to load."

        app.tasks.start(spec, fetch)
        return ""

    text("Download", "h2")
    text(
        "From Hugging Face. For a GGUF repository, add :Q4_K_M or the like to choose the quant.", style="hint"
    )
    field, button = _entry("Repository", "owner/name", "Download", "download")
    listen([field.submit, button.click], download, [field], [text()])
    part("tasks")


def _build_folder_form(app: App) -> None:
    def add(entered: str | None) -> tuple[object, str]:
        try:
            app.catalog.add_folder(str(entered or ""))
        except PlimsollError as error:
            return gr.skip(), as_problem(error)
        return "", ""

    part("folders")
    field, button = _entry("Folder", "/path/to/models", "Add folder", "add-folder")
    listen([field.submit, button.click], add, [field], [field, text()])


def _entry(label: str, example: str, verb: str, name: str) -> tuple[gr.Textbox, gr.Button]:
    with gr.Row(elem_id=name, elem_classes="entry"):
        field = gr.Textbox(label=label, show_label=False, placeholder=example, max_lines=1, min_width=0)
        return field, gr.Button(verb, size="md", scale=0, min_width=0)
