"""The one way in which our forms listen to Gradio's events."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr
from gradio.blocks import Block
from gradio.components import Component
from gradio.events import Dependency


def listen(
    triggers: Sequence[Callable[..., Any]],
    handler: Callable[..., Any],
    inputs: Sequence[Component] = (),
    outputs: Sequence[Block] = (),
) -> Dependency:
    """Handlers return at once, so they skip the queue and hold none of a browser's six connections."""
    listener: Dependency = gr.on(
        list(triggers),
        handler,
        list(inputs),
        list(outputs),
        queue=False,
        # Our options check the values, in better words and against their true limits.
        preprocess=False,
        trigger_mode="always_last",
        show_progress="hidden",
        api_visibility="private",
    )
    return listener
