"""The page. It parses input, calls the App and shows state."""

import os

# Gradio reads this while it is imported.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
