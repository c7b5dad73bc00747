"""A script's `ui()` on our page, with what it changes in `params` saved and shown again after a reload."""

import contextlib
import functools
import inspect
import json
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

from plimsoll.textgen.adapter.host import Host
from plimsoll.textgen.adapter.old_gradio import OldGradio
from plimsoll.textgen.adapter.results import convert_each, with_files_cached
from plimsoll.textgen.adapter.script import Script
from plimsoll.textgen.adapter.stand_ins import StandIns

_CONTROLS = ("textbox", "number", "slider", "checkbox", "checkboxgroup", "radio", "dropdown", "colorpicker")


class ScriptView:
    def __init__(self, host: Host, script: Script, gradio: OldGradio, stand_ins: StandIns) -> None:
        self._host = host
        self._script = script
        self._gradio = gradio
        self._stand_ins = stand_ins
        self._element_id = f"textgen-{host.folder.name.encode(errors='surrogateescape').hex()}"
        self._keys: dict[int, str] = {}  # by component id: the key of `params` that it has been seen to set

    def css(self) -> str:
        ours = Path(__file__).with_name("view.css").read_text(encoding="utf-8")
        return (ours if self._script.has("ui") else "") + self._script.text("custom_css")

    def js(self) -> str:
        """It may look for the script's own elements, which Gradio draws when their tab is first opened."""
        drawn = f"document.getElementById('{self._element_id}')"
        wait = f"do await new Promise((wake) => setTimeout(wake, 200)); while (!{drawn});\n"
        return (wait if self._script.has("ui") else "") + self._script.text("custom_js")

    def build(self) -> None:
        gradio = self._gradio
        page = gradio.context.Context.root_block
        earlier = set(page.fns)
        self._stand_ins.open(page)
        with gradio.Column(elem_id=self._element_id, elem_classes="textgen-ui"):
            self._script.call("ui")
            listeners = [each for number, each in page.fns.items() if number not in earlier]
            self._stand_ins.close(listeners)
        for listener in listeners:
            listener.fn = listener.fn and self._watched(listener.fn, listener)
        inputs = dict.fromkeys(each for listener in listeners for each in listener.inputs)
        if controls := [each for each in inputs if _is_control(each)]:
            page.load(
                lambda: self._saved_values(controls), None, controls, queue=False, show_progress="hidden"
            )
        if names := ", ".join(sorted(gradio.left_out)):
            self._host.notify(f"Gradio no longer has these arguments, so they are left out: {names}.")

    def _saved_values(self, controls: list[Any]) -> Any:
        params = self._script.params
        known = {each: params[key] for each in controls if (key := self._keys.get(each._id)) in params}
        return known or self._gradio.skip()

    def _converted(self, output: Any, value: Any) -> Any:
        return self._stand_ins.take(output, with_files_cached(output, value, self._host.folder))

    def _watched(self, function: Callable[..., Any], listener: Any) -> Callable[..., Any]:
        """Of the same kind and signature, since Gradio goes by both."""
        saving = functools.partial(self._saving, listener.inputs)
        take = functools.partial(convert_each, outputs=listener.outputs, convert=self._converted)

        def plain(*values: Any, **named: Any) -> Any:
            with saving(values):
                return take(function(*values, **named))

        def generator(*values: Any, **named: Any) -> Iterator[Any]:
            with saving(values):
                yield from map(take, function(*values, **named))

        async def coroutine(*values: Any, **named: Any) -> Any:
            with saving(values):
                return take(await function(*values, **named))

        async def async_generator(*values: Any, **named: Any) -> AsyncIterator[Any]:
            with saving(values):
                async for result in function(*values, **named):
                    yield take(result)

        kinds: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
            (inspect.isgeneratorfunction, generator),
            (inspect.iscoroutinefunction, coroutine),
            (inspect.isasyncgenfunction, async_generator),
        ]
        return functools.wraps(function)(next((each for is_kind, each in kinds if is_kind(function)), plain))

    @contextlib.contextmanager
    def _saving(self, inputs: list[Any], values: tuple[Any, ...]) -> Iterator[None]:
        before = _storable(self._script.params)
        yield
        now = _storable(self._script.params)
        if not (changes := {key: value for key, value in now.items() if before.get(key, ...) != value}):
            return
        self._host.handle.save_settings(**changes)
        if len(inputs) == len(values):
            for key, new in changes.items():
                sources = [
                    x for x, value in zip(inputs, values, strict=True) if _is_control(x) and value == new
                ]
                if len(sources) == 1:
                    self._keys[sources[0]._id] = key


def _is_control(component: Any) -> bool:
    shows_its_value = getattr(component, "type", None) not in ("index", "password")
    return component.get_block_name() in _CONTROLS and shows_its_value and "preprocess" not in vars(component)


def _storable(params: dict[str, Any]) -> dict[str, Any]:
    """Copies of the values that would come back from the settings file as they are."""
    kept = {}
    for key, value in list(params.items()):
        with contextlib.suppress(TypeError, ValueError):
            if isinstance(key, str) and (copy := json.loads(json.dumps(value, allow_nan=False))) == value:
                kept[key] = copy
    return kept
