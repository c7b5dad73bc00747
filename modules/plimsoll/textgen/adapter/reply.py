"""One reply as the scripts see it: a `state` that they all share, kept in step with our Context."""

import copy
from collections.abc import Mapping
from typing import Any

from plimsoll.core.text import whole_characters
from plimsoll.extension import Context, Message, Model
from plimsoll.textgen.adapter.history import History, as_history, as_messages
from plimsoll.textgen.adapter.state import (
    SYSTEM_KEYS,
    SYSTEM_PROMPT,
    State,
    changed_keys,
    empty_chat_state,
    is_sampling_key,
    option_changes,
    options_state,
    system_prompt,
)

_SCRATCH_KEY = "textgen"
PROMPT_KEYS = (*SYSTEM_KEYS, "history")


class Reply:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.state: State = {}
        self.original_input = context.input
        self.prefix = f"{context.character_name}:"  # as `bot_prefix_modifier` has left it
        self.default_prompt: str | None = None  # known once there is a custom one
        self.final_text: str | None = None  # of a custom reply that took back what it had written
        self._shown: State = {}  # what the context last made of the state
        self._before: State = {}  # the state when the hook began
        self._system: str | None = None

    @classmethod
    def entering_hook(cls, context: Context, model: Model | None) -> "Reply":
        reply: Reply = context.scratch.setdefault(_SCRATCH_KEY, cls(context))
        reply._catch_up(model)
        return reply

    def changed_keys(self) -> list[str]:
        return changed_keys(self._before, self.state)

    def undo_hook(self) -> None:
        self.state |= self._before

    def take_option_changes(self) -> dict[str, Any]:
        """The next hook reads these keys from the context again, which may have refused them."""
        for key in self.changed_keys():
            if is_sampling_key(key, self.context.options):
                del self._shown[key]
        return option_changes(self._before, self.state, self.context.options)

    def apply_prompt_keys(self) -> None:
        """The prompt is written from the context, once the input's hooks have run."""
        context, changed = self.context, self.changed_keys()
        if context.is_chat and any(key in changed for key in SYSTEM_KEYS):
            self._system = context.options[SYSTEM_PROMPT] = whole_characters(system_prompt(self.state))
        if context.is_chat and "history" in changed:
            context.history = self.earlier_messages(self.state["history"])

    def earlier_messages(self, history: History) -> list[Message]:
        """Without the exchange that is being continued, which a history has as its last row."""
        messages = as_messages(history, self._messages())
        for open_message in reversed(self._open_row()):
            if messages and messages[-1].role == open_message.role:
                messages.pop()
        return messages

    def chat_prompt(self, text: str, state: State, history: History) -> str:
        """Plimsoll's prompt for a conversation that a script may have changed."""
        context = self.context
        messages = self.earlier_messages(history)
        text = context.input if context.kind in ("continue", "impersonate") else text
        options: Mapping[str, Any] = context.options
        if any(key in SYSTEM_KEYS for key in changed_keys(self._before, state)):
            options = {**options, SYSTEM_PROMPT: whole_characters(system_prompt(state))}
        if self.default_prompt and (text, messages, options) == (
            context.input,
            context.history,
            context.options,
        ):
            return self.default_prompt
        asked = [Message("user", whole_characters(text))] if text else []
        prompt = context.render([*messages, *asked], options)
        return self.with_prefix(prompt, f"{context.character_name}:", self.prefix) or prompt

    def with_prefix(self, prompt: str, old: str, new: str) -> str | None:
        """None if the prompt does not end with the old one, and with what the reply is to begin with."""
        begun = f" {self.context.begun}" if self.context.begun else ""
        return prompt.removesuffix(old + begun) + new + begun if prompt.endswith(old + begun) else None

    def _open_row(self) -> list[Message]:
        context = self.context
        row = [Message("user", context.input), Message("assistant", context.begun)]
        return [each for each in row if each.text] if context.is_chat and context.kind == "continue" else []

    def _messages(self) -> list[Message]:
        return [*self.context.history, *self._open_row()]

    def _catch_up(self, model: Model | None) -> None:
        """With what has changed in the context since the last hook, whoever changed it."""
        context = self.context
        shown = empty_chat_state() | options_state(context.options, model)
        shown |= {
            "mode": context.mode,
            "name1": context.user_name,
            "name2": context.character_name,
            "character_menu": context.character or "Assistant",
            "unique_id": context.chat_id,
            "textbox": self.original_input,
            "start_with": "" if context.kind == "continue" else context.begun,
            "history": as_history(self._messages()),
        }
        news = [key for key, value in shown.items() if key not in self._shown or self._shown[key] != value]
        self.state |= copy.deepcopy({key: shown[key] for key in news})
        if (system := context.options.get(SYSTEM_PROMPT, "")) != self._system:
            holder = "custom_system_message" if context.mode == "instruct" else "context"
            self.state |= dict.fromkeys(SYSTEM_KEYS, "") | {holder: system}
        self._shown, self._system = shown, system
        self._before = copy.deepcopy({key: self.state[key] for key in shown if key in self.state})
