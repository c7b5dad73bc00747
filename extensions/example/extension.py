"""A template to copy. It expands a shorthand in your messages, and counts the words of each reply."""

from pathlib import Path
from typing import TYPE_CHECKING

from plimsoll.extension import Changed, Context, Handle, LogitsProcessor, Setting, View, hook

if TYPE_CHECKING:
    from fastapi import APIRouter


@hook
def settings() -> list[Setting]:
    return [
        Setting("shorthand", "/brief", "Shorthand", "Type it anywhere in a message."),
        Setting("meaning", "Answer in one sentence.", "What the model reads in its place"),
        Setting("no_digits", False, "Forbid digits", "The model then has to spell numbers out."),
    ]


@hook
def change_input(app: Handle, text: str) -> Changed | None:
    shorthand = app.settings["shorthand"]
    if not shorthand or shorthand not in text:
        return None
    return Changed(text.replace(shorthand, app.settings["meaning"]), shown=text)


@hook
def logits_processors(app: Handle) -> list[LogitsProcessor]:
    forbid = LogitsProcessor("forbidding:forbid_characters", {"characters": "0123456789"})
    return [forbid] if app.settings["no_digits"] else []


@hook
def change_output(app: Handle, text: str, context: Context) -> Changed:
    words = len(text.split())
    _last_count(app).write_text(str(words))
    return Changed(text, shown=f"{context.shown or text}\n\n*Words: {words}*")


@hook
def views(app: Handle) -> list[View]:
    def build() -> None:
        import gradio as gr  # here, so that commands without a page do not wait for it

        text, tokens = gr.Textbox(label="Text"), gr.Number(label="Tokens", interactive=False)
        gr.Button("Count tokens").click(lambda text: len(app.encode(text)), text, tokens)

    return [View("Example", build, place="panel")]


@hook
def routes(app: Handle, router: "APIRouter") -> None:
    @router.get("/words")
    def words() -> dict[str, int]:
        return {"last_reply": int(_last_count(app).read_text() or 0) if _last_count(app).exists() else 0}


def _last_count(app: Handle) -> Path:
    return app.folder / "last-count.txt"
