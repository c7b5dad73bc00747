"""What a script gets for `import gradio`: Gradio 6, answering to the idioms of Gradio 3 and 4.

Only the objects that a script makes are touched, never Gradio's classes. Gradio is imported on first use,
so that a command without a page does not wait for it.
"""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

_RENAMED_CLASSES = {"Box": "Group", "Variable": "State"}
_RENAMED_ARGUMENTS = {"_js": "js", "source": "sources", "height": "max_height", "col_count": "column_count"}
_RENAMED_TYPES = {"file": "filepath", "bytes": "binary"}


class OldGradio:
    def __init__(self) -> None:
        self.left_out: set[str] = set()  # arguments that Gradio no longer has

    def __getattr__(self, name: str) -> Any:
        gradio = importlib.import_module("gradio")
        found = getattr(gradio, _RENAMED_CLASSES.get(name, name))
        if isinstance(found, type) and issubclass(found, gradio.blocks.Block):
            return _BlockClass(found, self)
        return self.listener(found) if name == "on" else found

    def listener(self, real: Any) -> Any:
        return _Listener(real, self)

    def adopt(self, block: Any) -> Any:
        for event in map(str, getattr(block, "EVENTS", ())):
            if listener := getattr(block, event, None):
                setattr(block, event, self.listener(listener))

        def style(**named: Any) -> Any:
            for name, value in self.translate(type(block), named).items():
                setattr(block, name, value)
                block.constructor_args[name] = value  # from which an update builds it anew
            return block

        block.style, block.update = style, _BlockClass(type(block), self).update
        return block

    def translate(self, target: Callable[..., Any], named: dict[str, Any]) -> dict[str, Any]:
        """The arguments as `target` takes them today."""
        known = inspect.signature(target.__init__ if isinstance(target, type) else target).parameters  # type: ignore[misc]
        title = target.__name__ if isinstance(target, type) else "listener"
        kept = {}
        for old, value in named.items():
            name = old if old in known else _RENAMED_ARGUMENTS.get(old, old)
            if old == "source" and isinstance(value, str):
                value = [value]
            elif old == "show_copy_button":
                name, value = "buttons", ["copy"] if value else None
            elif name == "type":
                value = _RENAMED_TYPES.get(value, value)
            elif name == "show_progress" and isinstance(value, bool):
                value = "full" if value else "hidden"
            elif name == "api_name":
                continue  # extensions' listeners are private
            if name in known or (title == "HTML" and "html_template" in named):
                kept[name] = value
            else:
                self.left_out.add(f"{title}({old}=)")
        return kept


class _BlockClass:
    """Stands for a class of Gradio's, also in `isinstance`, as a base class and in annotations."""

    def __init__(self, real: Any, gradio: OldGradio) -> None:
        self._real = real
        self._gradio = gradio

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._gradio.adopt(self._real(*arguments, **self._gradio.translate(self._real, named)))

    def update(self, *value: Any, **named: Any) -> Any:
        named |= dict(zip(["value"], value, strict=False))
        return self._gradio.update(**self._gradio.translate(self._real, named))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self._real)

    def __mro_entries__(self, bases: object) -> tuple[type]:
        return (self._real,)

    def __or__(self, other: Any) -> Any:
        return self._real | getattr(other, "_real", other)

    __ror__ = __or__


class _Listener:
    """Such as `button.click`. Its attributes show through, since `gr.on` reads them."""

    def __init__(self, real: Any, gradio: OldGradio) -> None:
        self._real = real
        self._gradio = gradio

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        dependency = self._real(*arguments, **self._gradio.translate(self._real, named))
        for name in ("then", "success", "failure"):
            if follower := getattr(dependency, name, None):
                setattr(dependency, name, _Listener(follower, self._gradio))
        return dependency

    def __getattr__(self, name: str) -> Any:
        if name == "_real":  # while it is being copied
            raise AttributeError(name)
        return getattr(self._real, name)
