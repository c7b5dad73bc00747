"""What textgen's `modules.text_generation` and `modules.chat` do with the model."""

import html
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plimsoll.extension import Message, Stream
from plimsoll.textgen.adapter.history import as_messages
from plimsoll.textgen.adapter.host import Host
from plimsoll.textgen.adapter.importing import running_scripts
from plimsoll.textgen.adapter.state import State, option_changes, options_state, stop_strings, system_prompt


class Generation:
    """The methods have textgen's names and arguments."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._handle = host.handle
        self._streams: set[Stream] = set()

    def encode(
        self,
        prompt: str,
        add_special_tokens: bool = True,
        add_bos_token: bool = True,
        truncation_length: int | None = None,
    ) -> NDArray[np.int64]:
        tokens = self._handle.encode(str(prompt), add_special_tokens and add_bos_token)
        return np.array([tokens[-truncation_length:] if truncation_length else tokens], dtype=np.int64)

    def decode(self, output_ids: Any, skip_special_tokens: bool = True) -> str:
        return self._handle.decode(np.ravel(output_ids).tolist(), skip_special_tokens)

    def get_encoded_length(self, prompt: str) -> int:
        lengths = (script.call("custom_tokenized_length", prompt) for script in running_scripts())
        return next((each for each in lengths if each is not None), None) or self.encode(prompt).size

    def get_max_prompt_length(self, state: State) -> int:
        return int(state["truncation_length"] - state["max_new_tokens"])

    def generate_reply(
        self,
        question: str,
        state: State,
        stopping_strings: Sequence[str] | None = None,
        is_chat: bool = False,
        escape_html: bool = False,
        for_ui: bool = False,
    ) -> Iterator[str]:
        options, reply = self._handle.options(), self._host.reply
        changes = option_changes(options_state(options, self._handle.model), state, options)
        changes["stop"] = [*stop_strings(state), *(stopping_strings or ())]
        stream = self._handle.generate(self._without_start_token(question), **changes)
        self._streams.add(stream)
        try:
            for _ in stream:
                yield html.escape(stream.text) if escape_html else stream.text
                if reply and reply.context.stop.is_set():
                    return
            if not stream.text:
                yield ""  # scripts read the loop's variable afterwards
        finally:
            stream.stop()
            self._streams.discard(stream)

    def generate_reply_custom(self, question: str, original: str, *rest: Any, **named: Any) -> Iterator[str]:
        """What a `custom_generate_reply` hands on to, with or without a seed before the state."""
        return self.generate_reply(
            question, *(rest[1:] if rest and not isinstance(rest[0], dict) else rest), **named
        )

    def stop_everything_event(self) -> None:
        for stream in list(self._streams):
            stream.stop()

    def generate_chat_prompt(
        self, user_input: str, state: State, **kwargs: Any
    ) -> str | tuple[str, list[str]]:
        history, reply = kwargs.get("history") or state["history"], self._host.reply
        system = system_prompt(state)
        messages = [
            *([Message("system", system)] if system else []),
            *as_messages(history, ()),
            *([Message("user", user_input)] if user_input and not kwargs.get("_continue") else []),
        ]
        if reply and reply.context.is_chat and reply.context.kind != "greeting":
            prompt = reply.chat_prompt(user_input, state, history)
        else:
            prompt = self._handle.render(messages)
        return (prompt, [each.text for each in messages]) if kwargs.get("also_return_rows") else prompt

    def _without_start_token(self, prompt: str) -> str:
        """A chat template may have written it, and the tokenizer adds it to a raw text."""
        return prompt.removeprefix(
            self._handle.decode(self._handle.encode("")[:1], skip_special_tokens=False)
        )
