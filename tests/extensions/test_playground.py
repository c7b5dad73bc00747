"""Playground's desk, without its page."""

import pytest

from plimsoll.core.extension_code import import_from
from plimsoll.extension import Problem

pytest.importorskip("llama_cpp")

STORY = "Ada sailed to Lisbon in May. She sold her boat there, and bought a bakery."
ALWAYS_THINKS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{% if enable_thinking is not false %}<think>\n{% endif %}"
)


def open_desk(app):
    """With the whole story selected."""
    app.extensions.start(["Playground"])
    extension = app.extensions.named("Playground")
    module = import_from(extension.found.folder, "desk")
    return module.Desk(extension.handle), module.Selection.of(STORY, "")


def summary(app):
    desk, selection = open_desk(app)
    return list(desk.summarise(selection, ""))[-1][0]


def test_a_pane_is_locked_before_the_model_is_waited_for(app):
    desk, selection = open_desk(app)
    writing = desk.write_on("left", selection, "", "Greedy", 8)
    for steps, text in ((writing, STORY), (desk.summarise(selection, "A note"), "A note")):
        assert next(steps) == (text, "")
        with pytest.raises(Problem, match="No model"):
            next(steps)


def test_a_summary_is_not_held_to_the_chats_pattern(running):
    running.settings.change_sampling({"regex": "yes|no"})
    try:
        assert "Lisbon" in summary(running)
    finally:
        running.settings.change_sampling({"regex": ""})


def test_a_model_that_thinks_still_gives_a_summary(running):
    model = running.models.default_status().model
    running.templates.choose(model, ALWAYS_THINKS)
    try:
        assert "Lisbon" in summary(running)
    finally:
        running.templates.choose(running.models.default_status().model, None)
