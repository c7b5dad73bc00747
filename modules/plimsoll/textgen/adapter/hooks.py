"""Our hooks, each of which calls those of textgen's that belong at its place."""

import html
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from plimsoll.extension import Changed, Context, Message, View, hook
from plimsoll.textgen.adapter.host import Host
from plimsoll.textgen.adapter.reply import PROMPT_KEYS, Reply
from plimsoll.textgen.adapter.script import Script
from plimsoll.textgen.adapter.state import is_sampling_key, stop_strings
from plimsoll.textgen.adapter.view import ScriptView
from plimsoll.textgen.adapter.visible import as_changed

_NEEDED_FOR = {
    "views": ("ui",),
    "css": ("custom_css", "ui"),
    "js": ("custom_js",),
    "change_history": ("history_modifier",),
    "change_options": ("state_modifier",),
    "change_input": ("chat_input_modifier", "input_modifier", "input_hijack"),
    "change_prompt": ("custom_generate_chat_prompt", "bot_prefix_modifier"),
    "write_reply": ("custom_generate_reply",),
    "change_output": ("output_modifier", "custom_generate_reply"),
}
_NO_TENSORS = "it takes torch tensors, and the model runs in another process"
_WITHOUT_EFFECT = {
    "tokenizer_modifier": f"is not called: {_NO_TENSORS}.",
    "logits_processor_modifier": f"is not called: {_NO_TENSORS}. Plimsoll's own hook is logits_processors.",
    "custom_tokenized_length": "is not used to fit a chat to the context: Plimsoll counts the tokens itself.",
}


class Adapter:
    def __init__(self, host: Host, script: Script, view: ScriptView, unload: Callable[[], None]) -> None:
        self._host = host
        self._script = script
        self._view = view
        self._unload = unload

    def wanted_hooks(self) -> object:
        """Each one costs replies something: `change_output`, for one, holds back the API's answer."""
        names = [ours for ours, theirs in _NEEDED_FOR.items() if self._script.has(*theirs)]
        return SimpleNamespace(**{name: getattr(self, name) for name in ("setup", "teardown", *names)})

    @hook
    def setup(self) -> None:
        params = self._script.params
        params.update({key: value for key, value in self._host.handle.settings.items() if key in params})
        for name, words in _WITHOUT_EFFECT.items():
            if self._script.has(name):
                self._host.notify(f"Its {name} {words}")
        self._script.call("setup")

    @hook
    def teardown(self) -> None:
        self._unload()

    @hook
    def views(self) -> list[View]:
        params = self._script.params
        title = str(params.get("display_name") or self._host.folder.name)
        return [View(title, self._view.build, "tab" if params.get("is_tab") else "panel")]

    @hook
    def css(self) -> str:
        return self._view.css()

    @hook
    def js(self) -> str:
        return self._view.js()

    @hook
    def change_history(self, context: Context) -> Sequence[Message] | None:
        with self._host.in_hook(context) as reply:
            reply.state["history"] = self._script.modify_dict("history_modifier", reply.state["history"])
            if "history" not in reply.changed_keys():
                return None
            self._host.notify(
                "Its history_modifier changes what the model reads. The stored chat stays as it is."
            )
            return reply.earlier_messages(reply.state["history"])

    @hook
    def change_options(self, context: Context) -> dict[str, Any]:
        with self._host.in_hook(context) as reply:
            reply.state = self._script.modify_dict("state_modifier", reply.state)
            changes = reply.take_option_changes()
            reply.apply_prompt_keys()
            self._tell_of_idle_changes(reply, options_are_open=True)
            return changes

    @hook
    def change_input(self, text: str, context: Context) -> str | Changed:
        with self._host.in_hook(context) as reply:
            given = text if context.shown is None else context.shown
            visible = html.escape(given)
            if context.is_chat:
                text, visible = self._script.modify_chat_input(text, visible, reply.state)
            text = self._script.modify_text("input_modifier", text, reply.state, context.is_chat)
            reply.apply_prompt_keys()
            self._tell_of_idle_changes(reply)
            return as_changed(text, visible, given, self._host) if context.surface == "chat" else text

    @hook
    def change_prompt(self, prompt: str, context: Context) -> str | None:
        if not context.is_chat:
            return None
        with self._host.in_hook(context) as reply:
            if self._script.has("custom_generate_chat_prompt"):
                prompt = self._custom_prompt(prompt, reply)
            if self._script.has("bot_prefix_modifier") and context.kind in ("reply", "regenerate"):
                prompt = self._with_own_prefix(prompt, reply)
            self._tell_of_idle_changes(reply)
            return prompt

    @hook
    def write_reply(self, prompt: str, context: Context) -> Iterator[str]:
        with self._host.in_hook(context) as reply:
            stop = stop_strings(reply.state)
            if context.is_chat and context.mode != "instruct":
                stop += [f"\n{context.user_name}:", f"\n{context.character_name}:"]
            original = prompt if context.is_chat else reply.original_input
            given = whole = ""
            for text in self._script.reply(prompt, original, reply.state, list(stop), context.is_chat):
                whole = text[: min((at for each in stop if (at := text.find(each)) >= 0), default=None)]
                reply.final_text = None if whole.startswith(given) else whole
                if (safe := _before_possible_stop(whole, stop)).strip() and safe.startswith(given):
                    piece, given = safe.removeprefix(given), safe
                    yield piece
                if whole != text or context.stop.is_set():
                    break
            yield whole.removeprefix(given) if whole.startswith(given) else ""

    @hook
    def change_output(self, text: str, context: Context) -> str | Changed:
        with self._host.in_hook(context) as reply:
            if reply.final_text is not None:
                text, reply.final_text, context.shown = context.begun + reply.final_text, None, None
            if not context.is_chat:
                return self._script.modify_text("output_modifier", text, reply.state)
            if not self._script.has("output_modifier") or context.kind == "impersonate":
                return text
            given = text if context.shown is None else context.shown
            visible = self._script.modify_text("output_modifier", html.escape(given), reply.state, True)
            return as_changed(text, visible, given, self._host) if context.surface == "chat" else text

    def _custom_prompt(self, prompt: str, reply: Reply) -> str:
        if reply.default_prompt is not None:
            self._host.notify(
                "Its custom_generate_chat_prompt is not called, since an earlier extension has one."
            )
            return prompt
        context, reply.default_prompt = reply.context, prompt
        extras = {"_continue": context.kind == "continue", "history": reply.state["history"]}
        if context.kind == "impersonate":
            extras["impersonate"] = True
        custom = self._script.chat_prompt(context.input, reply.state, **extras)
        return prompt if custom is None else custom

    def _with_own_prefix(self, prompt: str, reply: Reply) -> str:
        if reply.context.mode == "instruct":
            self._host.notify("Its bot_prefix_modifier is called only in the modes Chat and Chat-instruct.")
            return prompt
        old = reply.prefix
        reply.prefix = self._script.modify_text("bot_prefix_modifier", old, reply.state, True)
        if (changed := reply.with_prefix(prompt, old, reply.prefix)) is None:
            self._host.notify(
                f"Its bot_prefix_modifier has no effect on a prompt that does not end in {old!r}."
            )
        return changed or prompt

    def _tell_of_idle_changes(self, reply: Reply, options_are_open: bool = False) -> None:
        stop_strings(reply.state)  # so that the one which spoilt them is the one that fails
        for key in reply.changed_keys():
            if not is_sampling_key(key, reply.context.options):
                if key not in PROMPT_KEYS:
                    self._host.notify(f"It changes state[{key!r}], which has no effect in Plimsoll.")
            elif not options_are_open:
                self._host.notify(f"It changes state[{key!r}] too late: only state_modifier can.")


def _before_possible_stop(text: str, stop: Sequence[str]) -> str:
    held = (size for each in stop for size in range(1, len(each)) if text.endswith(each[:size]))
    return text[: len(text) - max(held, default=0)]
