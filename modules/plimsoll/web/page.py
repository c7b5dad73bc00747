"""Where each part of the page goes."""

import gradio as gr

from plimsoll.app import App
from plimsoll.web.confinement import keep_listeners_private
from plimsoll.web.extension_views import ExtensionViews
from plimsoll.web.forms.model_tab import build_model_tab
from plimsoll.web.forms.sampling import build_sampling_panel
from plimsoll.web.parts import part


def build_page(app: App) -> gr.Blocks:
    """Without the remains of an extension that fails halfway through its UI."""
    while True:
        page = gr.Blocks(title="Plimsoll", analytics_enabled=False, fill_width=True, fill_height=True)
        views = ExtensionViews(app.extensions, page)
        _fill(page, app, views)
        if views.are_whole:
            views.adopt_computed_values()
            keep_listeners_private(page)
            return page


def _fill(page: gr.Blocks, app: App, views: ExtensionViews) -> None:
    with page, gr.Column(elem_id="shell"):
        part("header")
        with gr.Tabs(elem_id="tabs", overflow_behavior="wrap"):
            with gr.Tab("Chat", elem_id="chat-tab"):
                part("sidebar")
                part("chat-bar")
                with gr.Column(elem_id="conversation"):
                    part("transcript")
                    part("welcome")
                part("composer")
                part("attachments")
            with gr.Tab("Notebook", elem_id="notebook-tab"):
                part("notebook")
                part("batch")
            with gr.Tab("Model", elem_id="model-tab"):
                build_model_tab(app)
            with gr.Tab("API", elem_id="api-tab"):
                part("api")
            with gr.Tab("Extensions", elem_id="extensions-tab"), gr.Column(elem_id="extensions-layout"):
                part("extensions")
                views.add("panel")
            views.add("tab")
        with gr.Column(elem_id="sampling", elem_classes="side-panel"):
            build_sampling_panel(app, page)
        with gr.Column(elem_id="setup", elem_classes="side-panel"):
            part("setup")
