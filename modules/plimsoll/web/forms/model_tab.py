"""The Model tab: what is loaded, what there is, how to load it, and how to get more."""

import gradio as gr

from plimsoll.app import App
from plimsoll.web.forms.load import LoadForm
from plimsoll.web.parts import part


def build_model_tab(app: App) -> None:
    with gr.Column(elem_id="model-layout"):
        with gr.Column(elem_id="model-in-use"):
            part("loaded")
            part("tune")
        with gr.Column(elem_id="model-choice", elem_classes="card"):
            chosen = part("models")
        with gr.Column(elem_id="model-options", elem_classes="card"):
            LoadForm(app, chosen)
        with gr.Column(elem_id="model-sources"):
            with gr.Column(elem_classes="card"):
                part("remote")
            with gr.Column(elem_classes="card"):
                part("download")
                part("tasks")
                part("token")
            with gr.Column(elem_classes="card"):
                part("convert")
                part("disk")
                part("prompt-cache")
                part("folders")
                part("textgen")
            with gr.Column(elem_classes="card"):
                part("loaders")
        part("history")
