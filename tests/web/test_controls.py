from typing import Annotated, Literal

import gradio as gr
import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.options.declare import About, Options
from plimsoll.web.forms.controls import build_controls


class EveryKind(Options):
    switch: Annotated[bool, About("Switch", "")] = False
    maybe: Annotated[bool | None, About("Maybe", "")] = None
    choice: Annotated[Literal["a", "b"] | None, About("Choice", "")] = None
    count: Annotated[int | None, About("Count", "", slider=(1, 64, 1))] = None
    share: Annotated[float, About("Share", "", slider=(0, 1, 0.1))] = 0.5
    seed: Annotated[int | None, About("Seed", "")] = None
    scale: Annotated[float, About("Scale", "")] = 1.5
    name: Annotated[str, About("Name", "")] = ""
    strings: Annotated[tuple[str, ...], About("Strings", "")] = ()
    weights: Annotated[dict[int, float], About("Weights", "", advanced=True)] = {}  # noqa: RUF012


@pytest.fixture
def controls():
    with gr.Blocks():
        return {control.option.name: control for control in build_controls(EveryKind.declared().values())}


@pytest.mark.parametrize(
    "options",
    [
        EveryKind(),
        EveryKind(switch=True, maybe=False, choice="b", count=1000, share=0, seed=2**64 - 1, scale=1e-9),
        EveryKind(maybe=True, name=" <b> ", strings=("\nUser:", "a\\nb", " ", "\t"), weights={13: -2.5}),
    ],
)
def test_what_is_shown_reads_back_the_same(controls, options):
    read = {}
    for name, control in controls.items():
        updates = control.show(getattr(options, name))
        shown = [updates[component] for component in control.inputs]
        read[name] = control.read(*(each["value"] if isinstance(each, dict) else each for each in shown))
    assert EveryKind().updated(read).model_dump() == options.model_dump()


@pytest.mark.parametrize(
    ("name", "entered", "expected"),
    [("weights", "{13: ", "Weights must be JSON"), ("share", None, "Share is empty")],
)
def test_what_cannot_be_read_is_named(controls, name, entered, expected):
    with pytest.raises(PlimsollError, match=expected):
        controls[name].read(entered)


def test_a_slider_that_should_end_where_it_starts_keeps_a_range(controls):
    count = controls["count"]
    assert [count.end_at(1, value)[count.slider]["maximum"] for value in (None, 1)] == [2, 2]
