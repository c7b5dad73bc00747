"""A writing desk: two panes, a memory note that stays in the prompt, and several takes side by side."""

from pathlib import Path

from plimsoll.extension import Handle, View, hook


@hook
def views(app: Handle) -> list[View]:
    def build() -> None:
        from .layout import build_desk  # here, so that commands without a page do not wait for Gradio

        build_desk(app)

    return [View("Playground", build)]


@hook
def css() -> str:
    return Path(__file__).with_name("style.css").read_text(encoding="utf-8")
