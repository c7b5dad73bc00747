"""The desk's components, and their listeners."""

from collections.abc import Iterator
from functools import partial
from html import escape
from typing import Any

import gradio as gr

from plimsoll.extension import Handle

from .desk import MEMORY, MOST_TAKES, Desk, takes_for
from .prompts import Selection

_PANES = {"left": "Left pane", "right": "Right pane"}
_QUIET: dict[str, Any] = {"show_progress": "hidden", "concurrency_limit": None}
_AT_ONCE: dict[str, Any] = {**_QUIET, "queue": False}  # only a stream needs the queue and its connection
# A browser counts UTF-16 units, and Python characters. A box that was never entered has no cursor.
_WITH_SELECTION = """(text, places, ...others) => {
  const box = document.querySelector("#playground-PANE textarea");
  const count = (end) => [...box.value.slice(0, end)].length;
  const selection = box.selectionEnd ? `${count(box.selectionStart)} ${count(box.selectionEnd)}` : "";
  return [box.value, selection, ...others];
}"""
# A box that is given a new text moves its cursor to the end. What follows the cursor stays the same, so
# the place is counted from there.
_NOTE_PLACE = """() => {
  const box = document.querySelector("#playground-PANE textarea");
  const { selectionStart: start, selectionEnd: end, value } = box;
  box.place = { start: start < end ? start : Infinity, tail: end && value.length - end };
}"""
_RESTORE_PLACE = """async () => {
  await new Promise(requestAnimationFrame);
  const box = document.querySelector("#playground-PANE textarea");
  const end = Math.max(box.value.length - box.place.tail, 0);
  box.setSelectionRange(Math.min(box.place.start, end), end);
}"""


def build_desk(app: Handle) -> None:
    with gr.Column(elem_id="playground"):
        _Layout(app, Desk(app))


class _Layout:
    def __init__(self, app: Handle, desk: Desk) -> None:
        self._app, self._desk = app, desk
        self._places = gr.Textbox(visible=False)
        self._panes: dict[str, gr.Textbox] = {}
        buttons: dict[str, list[gr.Button]] = {}
        with gr.Row():
            for pane, label in _PANES.items():
                with gr.Column(min_width=320):
                    hint = "Write here. The model goes on from the selection, or from all before the cursor."
                    self._panes[pane] = self._paper(pane, label, 13, hint)
                    with gr.Row(elem_classes="actions"):
                        buttons[pane] = [
                            _button(name) for name in ("Continue", "Compare", "Summarise", "Undo")
                        ]
                        buttons[pane].append(_button("Stop", visible=False))
        self._status = gr.HTML(elem_id="playground-status", apply_default_css=False)
        self._add_takes()
        with gr.Row():
            with gr.Column(min_width=320):
                hint = (
                    "Names, places, the plot so far. It goes before every prompt, and Summarise adds to it."
                )
                self._memory = self._paper(MEMORY, "Memory note", 8, hint)
                with gr.Row(elem_classes="actions"):
                    undo = _button("Undo")
                undo.click(partial(desk.papers.undo, MEMORY), self._memory, self._memory, **_AT_ONCE)
            with gr.Column(min_width=320):
                self._add_options()
        for pane, row in buttons.items():
            self._listen(pane, *row)

    def _paper(self, name: str, label: str, lines: int, hint: str) -> gr.Textbox:
        box = gr.Textbox(
            partial(self._desk.papers.read, name),
            label=label,
            placeholder=hint,
            lines=lines,
            max_lines=lines,
            interactive=True,
            elem_id=f"playground-{name}",
        )
        # Not `input`, which Gradio leaves out for a paste or a deletion.
        box.change(partial(self._desk.typed, name), box, trigger_mode="always_last", **_AT_ONCE)
        return box

    def _add_takes(self) -> None:
        self._columns, self._takes = [], []
        with gr.Row(elem_id="playground-takes"):
            for _ in range(MOST_TAKES):
                with gr.Column(visible=False, min_width=220) as column:
                    take = gr.Textbox(lines=6, max_lines=12, interactive=False)
                    with gr.Row(elem_classes="actions"):
                        use = _button("Use this")
                _note_places(use, *_PANES)
                used = use.click(
                    self._use, [take, *self._panes.values()], [*self._panes.values()], **_AT_ONCE
                )
                _restore_places(used, *_PANES)
                self._columns.append(column)
                self._takes.append(take)

    def _add_options(self) -> None:
        def saved(name: str, default: Any) -> Any:
            return lambda: self._app.settings.get(name, default)

        names = self._app.presets()
        # Custom values, since presets come and go. The model's side checks each name.
        listed: dict[str, Any] = {"choices": names, "allow_custom_value": True}
        with gr.Row():
            self._preset = gr.Dropdown(value=saved("preset", names[0]), label="Preset", **listed)
            self._length = gr.Slider(8, 1024, saved("length", 128), step=8, label="Tokens to write")
        with gr.Row():
            self._by = gr.Radio(["Presets", "Seeds"], value=saved("by", "Presets"), label="Compare by")
            self._count = gr.Slider(2, MOST_TAKES, saved("count", 3), step=1, label="Seeds to compare")
        self._presets = gr.Dropdown(
            value=saved("presets", names[1:4]),
            multiselect=True,
            max_choices=MOST_TAKES,
            label="Presets to compare",
            **listed,
        )
        for name in ("preset", "length", "by", "count", "presets"):
            control = getattr(self, f"_{name}")
            control.change(partial(self._save, name), control, trigger_mode="always_last", **_AT_ONCE)
        for box in (self._preset, self._presets):
            box.focus(lambda: gr.update(choices=self._app.presets()), None, box, **_AT_ONCE)

    def _listen(self, pane: str, *buttons: gr.Button) -> None:
        write, compare, summarise, undo, stop = buttons
        box, options = self._panes[pane], [self._preset, self._length]
        _note_places(write, pane)
        _note_places(undo, pane)
        _restore_places(undo.click(partial(self._desk.papers.undo, pane), box, box, **_AT_ONCE), pane)
        stop.click(self._desk.stop, **_AT_ONCE)
        comparing = [*options, self._by, self._presets, self._count]
        for button, work, inputs, outputs in (
            (write, partial(self._write_on, pane), options, [box]),
            (summarise, self._summarise, [], [self._memory]),
            (compare, partial(self._compare, pane), comparing, [*self._columns, *self._takes]),
        ):
            done = button.click(
                work,
                [box, self._places, self._memory, *inputs],
                [self._status, stop, *outputs],
                js=_WITH_SELECTION.replace("PANE", pane),
                **_QUIET,
            ).then(_idle, None, [stop, box, self._memory], **_QUIET)
            if button is write:
                _restore_places(done, pane)

    def _write_on(
        self, pane: str, text: str, places: str, memory: str, preset: str, length: int
    ) -> Iterator[tuple[Any, ...]]:
        for written, line in self._desk.write_on(pane, Selection.of(text, places), memory, preset, length):
            yield *_working(line), gr.update(value=written, interactive=False)

    def _summarise(self, text: str, places: str, memory: str) -> Iterator[tuple[Any, ...]]:
        for written, line in self._desk.summarise(Selection.of(text, places), memory):
            yield *_working(line), gr.update(value=written, interactive=False)

    def _compare(
        self, pane: str, text: str, places: str, memory: str, preset: str, length: int, *how: Any
    ) -> Iterator[tuple[Any, ...]]:
        by, presets, count = how
        takes = takes_for(by == "Seeds", presets, preset, int(count))
        columns = [gr.update(visible=place < len(takes)) for place in range(MOST_TAKES)]
        selection = Selection.of(text, places)
        for texts, line in self._desk.compare(pane, selection, memory, list(takes.values()), length):
            boxes = [gr.update(value=each, label=title) for title, each in zip(takes, texts, strict=True)]
            yield *_working(line), *columns, *boxes, *[gr.skip()] * (MOST_TAKES - len(boxes))

    def _use(self, take: str, *texts: str) -> list[str]:
        return list(self._desk.use(take, dict(zip(_PANES, texts, strict=True))).values())

    def _save(self, name: str, value: Any) -> None:
        if value is not None:
            self._app.save_settings(**{name: value})


def _button(name: str, visible: bool = True) -> gr.Button:
    variant: Any = {"Continue": "primary", "Stop": "stop"}.get(name, "secondary")
    return gr.Button(name, variant=variant, size="md", scale=0, min_width=0, visible=visible)


def _note_places(button: gr.Button, *panes: str) -> None:
    """Before the button's other listeners are added, since Gradio runs them one after another."""
    for pane in panes:
        button.click(None, js=_NOTE_PLACE.replace("PANE", pane))


def _restore_places(done: Any, *panes: str) -> None:
    for pane in panes:
        done.then(None, js=_RESTORE_PLACE.replace("PANE", pane))


def _working(line: str) -> tuple[str, Any]:
    return f'<p class="notice" role="status">{escape(line)}</p>' if line else "", gr.update(visible=True)


def _idle() -> tuple[Any, ...]:
    return gr.update(visible=False), gr.update(interactive=True), gr.update(interactive=True)
