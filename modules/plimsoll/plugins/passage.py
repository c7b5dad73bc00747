"""One reply's way through the extensions: history, options, input, prompt, reply, output."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt
from plimsoll.core.text import whole_characters
from plimsoll.engine.backend import Backend
from plimsoll.engine.job import Job, Request
from plimsoll.extension.values import Changed, Context, Message
from plimsoll.options.sampling import SamplingOptions
from plimsoll.plugins.extension import list_of, one_of
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.literal import reworded
from plimsoll.plugins.logits import submit_with_processors
from plimsoll.plugins.replacing import Relay

SYSTEM_PROMPT = "system_prompt"
REPLY_HOOKS = (
    "change_history",
    "change_options",
    "change_input",
    "change_prompt",
    "write_reply",
    "logits_processors",
    "change_output",
)
_MEDIA = re.compile(r"data:(image|audio)/[\w.+-]+;base64,[A-Za-z0-9+/=]*")


class Passage:
    """Each extension gets what the one before it left. One that fails has changed nothing."""

    def __init__(self, extensions: Extensions, context: Context, sampling: SamplingOptions) -> None:
        self.context = context
        self.sampling = sampling
        self._extensions = extensions
        self._at_the_start = extensions.having(*REPLY_HOOKS)
        context.options = sampling.model_dump(mode="json") | context.options

    @property
    def problems(self) -> tuple[str, ...]:
        """Of the extensions that have failed on the way."""
        return tuple(each.problem for each in self._at_the_start if each.problem)

    @property
    def changes_output(self) -> bool:
        return bool(self._extensions.having("change_output"))

    def prepare(self, is_new_input: bool = True) -> Changed:
        """Leaves the history and options in the context, and returns the input."""
        context = self.context
        for extension in self._extensions.having("change_history") if context.is_chat else ():
            history = extension.call(
                "change_history", _checked_history, history=list(context.history), context=context
            )
            context.history = context.history if history is None else history
        for extension in self._extensions.having("change_options"):
            options = json.loads(json.dumps(context.options))
            extension.call("change_options", self._take_options, options=options, context=context)
        changed = self.input() if is_new_input else Changed(context.input)
        context.input = changed.text
        return changed

    def input(self) -> Changed:
        """What is shown stays through later changes: it is what the user typed, and may edit."""
        return self._through("change_input", self.context.input, keeps_shown=True)

    def prompt(self, prompt: Prompt) -> Prompt:
        for extension in self._extensions.having("change_prompt"):
            text = extension.call("change_prompt", one_of(str), prompt=prompt.text, context=self.context)
            prompt = prompt if text is None else reworded(prompt, whole_characters(text))
        return prompt

    def submit(self, backend: Backend, request: Request) -> Job:
        """Returns at once. A prompt that is still text goes through `prompt` first."""

        def to_model(request: Request) -> Job:
            return submit_with_processors(self._extensions, backend, request, self.context)

        if not self._extensions.having("change_prompt", "write_reply"):
            return to_model(request)

        def finished(request: Request) -> Request:
            is_text = isinstance(request.prompt, Prompt)
            return replace(request, prompt=self.prompt(request.prompt)) if is_text else request  # type: ignore[arg-type]

        writers = self._extensions.having("write_reply")
        return Relay(backend, writers, self.context, to_model).start(lambda: finished(request))

    def output(self, text: str) -> Changed:
        """What is shown goes with the text that it was made from."""
        return self._through("change_output", text, keeps_shown=False)

    def _through(self, hook: str, text: str, keeps_shown: bool) -> Changed:
        so_far = Changed(text)
        for extension in self._extensions.having(hook):
            self.context.shown = so_far.shown
            if new := extension.call(hook, _checked_text, text=so_far.text, context=self.context):
                still_holds = new.shown is None and (keeps_shown or new.text == so_far.text)
                shown = so_far.shown if still_holds else new.shown
                so_far = Changed(new.text, shown, (*so_far.media, *new.media))
        self.context.shown = None
        return replace(so_far, shown=None) if so_far.shown == so_far.text else so_far

    def _take_options(self, result: Any) -> None:
        if not isinstance(result, Mapping):
            raise PlimsollError(f"It gave {type(result).__name__} where a dict was wanted.")
        before = self.context.options
        changes = {key: value for key, value in result.items() if key not in before or before[key] != value}
        system = {SYSTEM_PROMPT: before[SYSTEM_PROMPT]} if SYSTEM_PROMPT in before else {}
        if SYSTEM_PROMPT in changes:
            text = whole_characters(one_of(str)(changes.pop(SYSTEM_PROMPT)))
            system = {SYSTEM_PROMPT: text} if system else {}  # a raw text has none
        self.sampling = self.sampling.updated(changes)
        self.context.options = self.sampling.model_dump(mode="json") | system


def as_the_input(messages: Sequence[Message], input_id: int | None) -> list[Message]:
    """A hook gets the input as a bare text, so its attachments go with the last message made of one."""
    is_made = bool(messages) and messages[-1].role == "user" and messages[-1].id is None
    if is_made and all(each.id != input_id for each in messages):
        return [*messages[:-1], replace(messages[-1], id=input_id)]
    return list(messages)


def _checked_history(result: Any) -> list[Message]:
    return [
        replace(each, role=one_of(str)(each.role), text=whole_characters(one_of(str)(each.text)))
        for each in list_of(Message)(result)
    ]


def _checked_text(result: Any) -> Changed:
    changed = Changed(result) if isinstance(result, str) else result
    if not isinstance(changed, Changed):
        raise PlimsollError(f"It gave {type(result).__name__} where str or Changed was wanted.")
    media = tuple(list_of(str)(changed.media))
    if not all(map(_MEDIA.fullmatch, media)):
        raise PlimsollError("Its media must be data: URLs of pictures or sounds, in base64.")
    shown = None if changed.shown is None else whole_characters(one_of(str)(changed.shown))
    return Changed(whole_characters(one_of(str)(changed.text)), shown, media)
