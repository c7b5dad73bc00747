"""A control for each declared option, whatever its kind."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable
from typing import Any

import gradio as gr
from gradio.blocks import Block
from gradio.components import Component

from plimsoll.core.errors import PlimsollError
from plimsoll.options.declare import Option, Options

Updates = dict[Block, Any]

_AUTOMATIC = "auto"
_ADVANCED = "Advanced"


class Control(ABC):
    def __init__(self, option: Option) -> None:
        self.option = option
        with gr.Column(elem_id=f"option-{option.name}", elem_classes="option", min_width=0) as self.box:
            self.inputs = self._build()

    @property
    def outputs(self) -> list[Block]:
        """All that its updates may touch."""
        return [self.box, *self.inputs]

    def edits(self) -> list[Callable[..., Any]]:
        """Where it can be told, only the user's: a late echo of `show` would undo a newer value."""
        return [each.input for each in self.inputs]  # type: ignore[attr-defined]

    @abstractmethod
    def _build(self) -> list[Component]: ...

    @abstractmethod
    def show(self, value: Any) -> Updates: ...

    @abstractmethod
    def read(self, *entered: Any) -> Any:
        """From the values of `inputs`, one for `Options.updated` to check."""


def build_controls(
    options: Collection[Option], fold: Callable[[Option], str] = lambda option: _ADVANCED
) -> list[Control]:
    """Lays them out in the open Gradio context, the advanced ones folded under the titles given by `fold`."""
    common = [option for option in options if not option.about.advanced]
    advanced = [option for option in options if option.about.advanced]
    with gr.Column(elem_classes="option-list"):
        controls = [build_control(option) for option in common]
    for title in sorted(set(map(fold, advanced)), key=lambda title: (title == _ADVANCED, title)):
        with gr.Accordion(title, open=False, elem_classes="fold"), gr.Column(elem_classes="option-list"):
            controls += [build_control(option) for option in advanced if fold(option) == title]
    return controls


def show_all(controls: Iterable[Control], options: Options) -> Updates:
    updates: Updates = {}
    for control in controls:
        updates |= control.show(getattr(options, control.option.name))
    return updates


def build_control(option: Option) -> Control:
    if option.choices or (option.kind is bool and option.default is None):
        return _Menu(option)
    if option.kind is bool:
        return _Switch(option)
    if option.about.slider:
        return _AutomaticSlider(option) if option.default is None else Slider(option)
    if option.about.code:
        return _Code(option)
    if option.about.names:
        return _Names(option)
    if option.kind is tuple:
        return _Lines(option)
    return _Mapping(option) if option.kind is dict else _Field(option)


class _Switch(Control):
    def _build(self) -> list[Component]:
        about = self.option.about
        return [gr.Checkbox(self.option.default, label=about.label, info=about.help, interactive=True)]

    def show(self, value: bool) -> Updates:
        return {self.inputs[0]: value}

    def read(self, *entered: Any) -> Any:
        return entered[0]


class _Menu(Control):
    def _build(self) -> list[Component]:
        option = self.option
        choices = [(choice, choice) for choice in option.choices] or [("On", "True"), ("Off", "False")]
        if option.default is None:
            choices.insert(0, ("Automatic", _AUTOMATIC))
        menu = gr.Dropdown(
            choices,
            value=self._word(option.default),
            label=option.about.label,
            info=option.about.help,
            filterable=False,
            interactive=True,
        )
        return [menu]

    def show(self, value: Any) -> Updates:
        return {self.inputs[0]: self._word(value)}

    def read(self, *entered: Any) -> Any:
        return None if entered[0] == _AUTOMATIC else entered[0]

    @staticmethod
    def _word(value: Any) -> str:
        return _AUTOMATIC if value is None else str(value)


def menu_of(names: Collection[str], chosen: str | None) -> dict[str, Any]:
    """An update for a menu whose choices come and go. `chosen` stays among them, marked if it has gone."""
    gone = [(f"{chosen} (not available)", chosen)] if chosen and chosen not in names else []
    return gr.update(choices=[("Automatic", _AUTOMATIC), *((name, name) for name in names), *gone])


class _Names(Control):
    """Several, picked from a list that the form fills, or typed."""

    def _build(self) -> list[Component]:
        about = self.option.about
        menu = gr.Dropdown(
            [],
            value=[],
            multiselect=True,
            allow_custom_value=True,
            label=about.label,
            info=about.help,
            interactive=True,
        )
        return [menu]

    def show(self, value: Any) -> Updates:
        return {self.inputs[0]: list(value)}

    def read(self, *entered: Any) -> Any:
        return entered[0] or []


class Slider(Control):
    def _build(self) -> list[Component]:
        about = self.option.about
        assert about.slider
        self._low, self._high, step = about.slider
        self.slider = gr.Slider(
            self._low,
            self._high,
            self._position(self.option.default),
            step=step,
            label=about.label,
            info=about.help,
            buttons=[],
            interactive=True,
        )
        # Gradio would pull a typed number back into the usual range, though the limits may be wider.
        self._end = gr.Number(self._high, visible=False)
        widen = f"""(value, end) => ({{
            __type__: "update",
            minimum: Math.min({self._low}, value ?? {self._low}),
            maximum: Math.max(end, value),
        }})"""
        self.slider.input(None, [self.slider, self._end], self.slider, js=widen, api_visibility="private")
        return [self.slider]

    @property
    def outputs(self) -> list[Block]:
        return [*super().outputs, self._end]

    def end_at(self, end: float | None, value: float | None) -> Updates:
        """Moves the end of its range, or with None puts it back. A `value` beyond that stays."""
        # Gradio refuses a range of one value, which a computer with one core would give the threads.
        end = self._high if end is None else max(self._low + self.slider.step, end)
        if value is None:
            resting = min(self._position(None), end)
            return {self._end: end, self.slider: gr.update(maximum=end, value=resting)}
        return {self._end: end, self.slider: gr.update(maximum=max(end, value))}

    def show(self, value: Any) -> Updates:
        # A flag or the settings file may have gone beyond the usual range.
        at = self._position(value)
        return {self.slider: gr.update(value=at, minimum=min(self._low, at), maximum=max(self._high, at))}

    def read(self, *entered: Any) -> Any:
        if entered[0] is None:
            raise PlimsollError(f"{self.option.about.label} is empty. Type a number, or move its slider.")
        return entered[0]

    def _position(self, value: float | None) -> float:
        """While automatic it rests at a moderate figure, which applies once Automatic is unticked."""
        if value is not None:
            return value
        if self.option.kind is float or self._high < 2:
            return (self._low + self._high) / 2
        return int(2 ** round(math.log2(max(self._low, 1) * self._high) / 2))


class _AutomaticSlider(Slider):
    """static/sliders.js unticks the box when the slider moves."""

    def _build(self) -> list[Component]:
        self._automatic = gr.Checkbox(True, label="Automatic", elem_classes="automatic", interactive=True)
        super()._build()
        return [self.slider, self._automatic]

    def show(self, value: Any) -> Updates:
        return super().show(value) | {self._automatic: value is None}

    def read(self, *entered: Any) -> Any:
        return None if any(entered[1:]) else super().read(*entered)


class _Field(Control):
    """Strings, and numbers with no usual range. A seed has more digits than a browser's numbers."""

    _hint = ""
    _lines = 1

    def edits(self) -> list[Callable[..., Any]]:
        """A Textbox's `input` misses a paste and a deletion."""
        return [self.inputs[0].change]  # type: ignore[attr-defined]

    def _build(self) -> list[Component]:
        option = self.option
        field = gr.Textbox(
            "" if option.default is None else self._spell(option.default),
            label=option.about.label,
            info=option.about.help,
            placeholder="Automatic" if option.default is None else self._hint,
            lines=self._lines,
            max_lines=1 if self._lines == 1 and option.kind is not str else 8,
            interactive=True,
        )
        return [field]

    def show(self, value: Any) -> Updates:
        return {self.inputs[0]: "" if value is None else self._spell(value)}

    def read(self, *entered: Any) -> Any:
        text = str(entered[0] or "")
        return None if not text.strip() and self.option.default is None else self._parse(text)

    def _spell(self, value: Any) -> str:
        return str(value)

    def _parse(self, text: str) -> Any:
        return text


class _Code(_Field):
    def _build(self) -> list[Component]:
        about = self.option.about
        self.box.elem_classes = ["option", "code-option"]
        field = gr.Textbox(
            label=about.label,
            info=about.help,
            placeholder=about.code,
            lines=3,
            max_lines=20,
            interactive=True,
            html_attributes=gr.InputHTMLAttributes(spellcheck=False, autocorrect="off", autocapitalize="off"),
        )
        return [field]


class _Lines(_Field):
    _hint = r"One on each line; \n is a line break"
    _lines = 2

    def _spell(self, value: Any) -> str:
        return "\n".join(
            item.replace("\\", r"\\").replace("\n", r"\n").replace("\t", r"\t") for item in value
        )

    def _parse(self, text: str) -> Any:
        meanings = {"n": "\n", "t": "\t", "\\": "\\"}
        return [
            re.sub(r"\\([nt\\])", lambda match: meanings[match[1]], line) for line in text.split("\n") if line
        ]


class _Mapping(_Field):
    _hint = '{"name": value}'
    _lines = 2

    def _spell(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False) if value else ""

    def _parse(self, text: str) -> Any:
        try:
            return json.loads(text.strip() or "{}")
        except json.JSONDecodeError as error:
            raise PlimsollError(
                f"{self.option.about.label} must be JSON of the form {self._hint}: {error.msg.lower()}."
            ) from None
