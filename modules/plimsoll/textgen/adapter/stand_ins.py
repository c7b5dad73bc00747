"""`shared.gradio`: hidden components in place of those of textgen's page, so that wiring to them works."""

from collections.abc import Sequence
from typing import Any

from plimsoll.textgen.adapter.host import Host
from plimsoll.textgen.adapter.namespace import lacking
from plimsoll.textgen.adapter.old_gradio import OldGradio
from plimsoll.textgen.adapter.results import is_skip, is_update
from plimsoll.textgen.adapter.state import State, empty_chat_state

_BUTTONS = ("Generate", "Stop", "Regenerate", "Continue", "Impersonate", "Remove last", "Start new chat")
_OTHERS = ("interface", "interface_state", "display", "Chat input", "model_menu", "preset_menu")
_MESSAGE_BOX = "document.querySelector('#message textarea')"
_FILL_MESSAGE_BOX = f"""(text) => {{
  const box = {_MESSAGE_BOX};
  if (text && box) {{
    box.value = text;
    box.dispatchEvent(new Event("input"));
  }}
  return "";
}}"""


class StandIns(dict[str, Any]):
    """Each is made when it is first asked for. They hold nothing: values are read and taken on the server."""

    def __init__(self, host: Host, gradio: OldGradio) -> None:
        self.input_elements = list(host.state())
        self._host = host
        self._gradio = gradio
        self._page: Any = None  # while it is being built
        self._keys: dict[int, str] = {}  # by component id, of every page that has been built
        self._gathered: State | None = None

    def __missing__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(lacking(f"shared.gradio[{key!r}]"))
        if self._page is None:
            raise KeyError(f"shared.gradio[{key!r}] can first be asked for in ui()")
        return self.setdefault(key, self._page if key == "interface" else self._make(key))

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in (*self.input_elements, *_BUTTONS, *_OTHERS)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if super().__contains__(key) or (self._page and key in self) else default

    def several(self, *keys: Any) -> list[Any]:
        return [self[key] for key in (keys[0] if len(keys) == 1 and not isinstance(keys[0], str) else keys)]

    def open(self, page: Any) -> None:
        self.clear()
        self._page = _Page(page, self._gradio)

    def close(self, listeners: Sequence[Any]) -> None:
        """Puts them on the page, and tells which of the script's wiring cannot work."""
        self._page = None
        made = {key: each for key, each in self.items() if getattr(each, "_id", None) in self._keys}
        if not made:
            return
        with self._gradio.Column(elem_classes="textgen-stand-ins"):
            for each in made.values():
                each.render()
        if box := made.get("textbox"):
            box.change(None, box, box, js=_FILL_MESSAGE_BOX)
        for listener in listeners:
            if box in listener.inputs and listener.fn and not listener.js:
                place, count = listener.inputs.index(box), len(listener.inputs)
                listener.js = f"(...all) => all.slice(0, {count}).with({place}, {_MESSAGE_BOX}.value)"
        awaited = {self._keys.get(target) for each in listeners for target, _ in each.targets} - {None}
        if names := ", ".join(sorted(map(str, awaited))):
            self._host.notify(f"Its UI listens to parts of textgen's page, which never fire here: {names}.")
        read = {self._keys.get(component._id) for each in listeners for component in each.inputs}
        if read & (empty_chat_state().keys() - {"textbox"}):
            self._host.notify(
                "Its UI reads the chat as its hooks last saw it, which may not be the open one."
            )

    def take(self, output: Any, value: Any) -> Any:
        """What a listener's output is to get in place of `value`."""
        return self._write(self._keys[output._id], value) if output._id in self._keys else value

    def _make(self, key: str) -> Any:
        box = self._gradio.Textbox(render=False, container=False, label=key)
        box.click = box.release = box.upload = box.change
        if key != "textbox":
            box.preprocess = lambda payload: self._read(key)
        self._keys[box._id] = key
        return box

    def _read(self, key: str) -> Any:
        state = self._host.state()
        if key == "interface_state":
            gathered, self._gathered = self._gathered, None
            return gathered or state
        model = self._host.handle.model
        return (model.name if model else "None") if key == "model_menu" else state.get(key, "")

    def _write(self, key: str, value: Any) -> str:
        if is_skip(value):
            return ""
        if is_update(value):
            value = value.get("value")
        if key == "textbox":
            return str((value.get("text") if isinstance(value, dict) else value) or "")
        if key == "interface_state":
            self._gathered = value
        else:
            self._host.notify(words := f"Its UI sets {key} on textgen's page, which has no effect here.")
            self._gradio.Warning(words)
        return ""


class _Page:
    """Our own Blocks, which must not be changed, with a `load` that takes the old arguments."""

    def __init__(self, page: Any, gradio: OldGradio) -> None:
        self._page = page
        self.load = gradio.listener(page.load)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._page, name)
