"""Our own components. Each is NAME.html and NAME.js in static/, and the script exports `mount`."""

from html import escape
from pathlib import Path

import gradio as gr

STATIC_FOLDER = Path(__file__).with_name("static")
STATIC_ROUTE = "/page"


def part(name: str) -> gr.HTML:
    """Its `value` is the script's to set, which makes it an input to Gradio's listeners."""
    start = f"js => js.start('{name}', element, props, trigger)"
    return gr.HTML(
        html_template=(STATIC_FOLDER / f"{name}.html").read_text(encoding="utf-8"),
        js_on_load=f"{imported('start')}.then({start})",
        apply_default_css=False,
        elem_id=f"{name}-part",
        elem_classes="part",
    )


def imported(script: str) -> str:
    """JavaScript for the promise of one of our modules, under any subpath."""
    return f"import(document.querySelector('link[href$=\"{STATIC_ROUTE}/{script}.js\"]').href)"


def text(content: str = "", tag: str = "p", style: str = "") -> gr.HTML:
    """A line of text. Give it new values through `as_text` or `as_problem`."""
    return gr.HTML(
        as_text(content, tag), js_on_load=None, apply_default_css=False, elem_classes=["text", *style.split()]
    )


def as_text(content: str, tag: str = "p") -> str:
    return f"<{tag}>{escape(content)}</{tag}>" if content else ""


def as_problem(problem: Exception | str) -> str:
    return f'<p class="notice problem" role="alert">{escape(str(problem))}</p>'


def head(subpath: str) -> str:
    """Scripts are fetched while Gradio starts, not one by one as each part asks for them."""
    relations = {".css": "stylesheet", ".js": "modulepreload"}
    return "".join(
        f'<link rel="{relations[path.suffix]}" href="{subpath}{STATIC_ROUTE}/{path.name}">'
        for path in sorted(STATIC_FOLDER.iterdir())
        if path.suffix in relations
    )
