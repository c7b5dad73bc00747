"""A script's hooks, called in whichever of textgen's signatures they were written for."""

import html
import inspect
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, TypeVar

from plimsoll.extension import Problem
from plimsoll.textgen.adapter.state import State

_T = TypeVar("_T")


class Script:
    """A hook that the script lacks changes nothing."""

    def __init__(self, name: str, module: ModuleType) -> None:
        self.name = name
        self._module = module

    @property
    def params(self) -> dict[str, Any]:
        params = getattr(self._module, "params", None)
        return params if isinstance(params, dict) else {}

    def has(self, *names: str) -> bool:
        return any(getattr(self._module, name, None) is not None for name in names)

    def call(self, hook: str, *arguments: Any, **named: Any) -> Any:
        return self._function(hook)(*arguments, **named) if self.has(hook) else None

    def text(self, hook: str) -> str:
        return _checked(hook, self.call(hook) or "", str)

    def modify_dict(self, hook: str, given: dict[str, Any]) -> dict[str, Any]:
        changed = self.call(hook, given)
        return given if changed is None else _checked(hook, changed, dict)

    def modify_text(self, hook: str, text: str, state: State, is_chat: bool = False) -> str:
        if not self.has(hook):
            return text
        names = inspect.signature(self._function(hook)).parameters.keys()
        arguments = (text, state) if len(names - {"is_chat"}) == 2 else (text,)
        named = {"is_chat": is_chat} if "is_chat" in names else {}
        return _checked(hook, self.call(hook, *arguments, **named), str)

    def modify_chat_input(self, text: str, visible: str, state: State) -> tuple[str, str]:
        hijack = getattr(self._module, "input_hijack", None)
        if isinstance(hijack, dict) and hijack.get("state"):
            hijack["state"], value = False, hijack["value"]
            # In its day the visible text was not escaped.
            pair = value(text, html.unescape(visible)) if callable(value) else value
            text, visible = _two_texts("input_hijack", pair)
        if self.has(hook := "chat_input_modifier"):
            text, visible = _two_texts(hook, self.call(hook, text, visible, state))
        return text, visible

    def chat_prompt(self, text: str, state: State, **extras: Any) -> str | None:
        hook = "custom_generate_chat_prompt"
        declared = inspect.signature(self._function(hook)).parameters
        if not any(each.kind is each.VAR_KEYWORD for each in declared.values()):
            extras = {name: value for name, value in extras.items() if name in declared}
        prompt = self.call(hook, text, state, **extras)
        return None if prompt is None else _checked(hook, prompt, str)

    def reply(
        self, question: str, original: str, state: State, stop: list[str], is_chat: bool
    ) -> Iterable[str]:
        """Each item is the whole reply so far."""
        hook = "custom_generate_reply"
        declared = inspect.signature(self._function(hook)).parameters
        places = [
            name
            for name, each in declared.items()
            if name != "is_chat" and each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        ]
        seed = [state.get("seed", -1)] if "seed" in places or places[3:4] == ["state"] else []
        eos_token = [None] if "eos_token" in places else []
        arguments = [question, original, *seed, state, *eos_token, stop, is_chat]
        if "is_chat" in declared:
            written = self.call(hook, *arguments[: len(places)], is_chat=is_chat)
        elif any(each.kind is each.VAR_POSITIONAL for each in declared.values()):
            written = self.call(hook, *arguments)
        else:
            written = self.call(hook, *arguments[: len(places)])
        for text in written if isinstance(written, Iterable) and not isinstance(written, str) else [written]:
            yield _checked(hook, text, str)

    def _function(self, hook: str) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(self._module, hook)
        return function


def _checked(hook: str, result: object, kind: type[_T]) -> _T:
    if isinstance(result, kind):
        return result
    raise Problem(f"Its {hook} gave {type(result).__name__} where {kind.__name__} was wanted.")


def _two_texts(hook: str, result: object) -> tuple[str, str]:
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise Problem(f"Its {hook} must give two texts: one for the model, and one to show.")
    return _checked(hook, result[0], str), _checked(hook, result[1], str)
