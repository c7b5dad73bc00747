"""Plimsoll: a web UI for local language models. Everything below this package is private."""

import os

__version__ = "0.1.0"

# Here, since an extension may use Gradio before the page does, or with no page at all.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
