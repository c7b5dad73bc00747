"""From messages to a prompt, through the model's own chat template."""

import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from plimsoll.core.prompt import Prompt, TokenizerInfo
from plimsoll.prompts.chat import ChatMessage, RenderedChat
from plimsoll.prompts.habits import Habits, probe_habits
from plimsoll.prompts.limits import LimitedSandbox, Limits
from plimsoll.prompts.markers import Markers, Placeholders
from plimsoll.prompts.outcome import Broken, Refused
from plimsoll.prompts.pictures import ContentForm, probe_content_form, take_pictures, with_pictures
from plimsoll.prompts.plain import STOP_STRINGS, plain_transcript
from plimsoll.prompts.reshaping import normalise, shapes

# A broken template is not waited for at every rendering. Nor is it given up for good: the computer may
# only have been short of time or memory.
_RETRY_SECONDS = 120
_HUGE_CHARACTERS = 1_000_000  # such a conversation may itself be the cause, and others must not pay for it
_MOST_HABITS = 128  # a request may bring a template of its own


class Renderer:
    """Any thread may call. Its process starts with the first rendering, at the latest."""

    def __init__(self, limits: Limits | None = None) -> None:
        self._sandbox = LimitedSandbox(limits or Limits())
        self._markers = functools.lru_cache(maxsize=8)(Markers)
        self._broken: dict[str, tuple[Broken, float]] = {}  # by template: why, and when to try again
        self._habits: dict[str, Habits] = {}  # by template
        self._content_form = functools.lru_cache(maxsize=_MOST_HABITS)(self._probe_content_form)

    def start(self) -> None:
        """Spares the first message the wait for the process."""
        self._sandbox.start()

    def render(
        self,
        tokenizer: TokenizerInfo,
        messages: Sequence[ChatMessage],
        tools: Sequence[Mapping[str, Any]] | None = None,
        variables: Mapping[str, Any] | None = None,
        add_generation_prompt: bool = True,
    ) -> RenderedChat:
        """`variables` are the template's own, such as enable_thinking. A template that fails gives a note."""
        marked, pictures = take_pictures(messages)
        return with_pictures(
            self._render(tokenizer, marked, tools, variables, add_generation_prompt), pictures
        )

    def _render(
        self,
        tokenizer: TokenizerInfo,
        messages: Sequence[ChatMessage],
        tools: Sequence[Mapping[str, Any]] | None,
        variables: Mapping[str, Any] | None,
        add_generation_prompt: bool,
    ) -> RenderedChat:
        placeholders = Placeholders()
        control = self.control_markers(tokenizer)
        every = self._markers(tokenizer.control_markers | tokenizer.visible_markers)
        # The assistant wrote its visible markers as tokens, and templates look for them (</think>).
        hidden = [
            placeholders.hide(normalise(message), control if message["role"] == "assistant" else every)
            for message in messages
        ]
        note = "This model has no chat template, so a plain one was used. It may not be trained for chat."
        reason = None
        if tokenizer.chat_template:
            context = {
                "documents": None,
                **tokenizer.special_tokens,
                **placeholders.hide(variables or {}, every),
                "tools": placeholders.hide(tools, every),
                "add_generation_prompt": add_generation_prompt,
            }
            outcome = self._render_any_shape(tokenizer.chat_template, hidden, context)
            if isinstance(outcome, str):
                prompt = Prompt(*placeholders.restore(outcome), add_special_tokens=False)
                return RenderedChat(prompt, tokenizer.stop)
            reason = placeholders.restore(outcome.reason)[0].rstrip(". ")
            note = f"The model's chat template failed ({reason}), so a plain one was used."
        text, literal = placeholders.restore(plain_transcript(hidden, add_generation_prompt))
        return RenderedChat(Prompt(text, literal, add_special_tokens=True), STOP_STRINGS, (note,), reason)

    def habits(self, tokenizer: TokenizerInfo) -> Habits:
        def text_of(messages: Sequence[ChatMessage], tools: Sequence[Mapping[str, Any]] | None) -> str:
            chat = self.render(tokenizer, messages, tools)
            return "" if chat.notes else chat.prompt.text

        template = tokenizer.chat_template or ""
        habits = self._habits.get(template) or probe_habits(text_of)
        if habits is None:
            return Habits()
        if template not in self._habits and len(self._habits) >= _MOST_HABITS:
            self._habits = {}
        self._habits[template] = habits
        return habits

    def control_markers(self, tokenizer: TokenizerInfo) -> Markers:
        return self._markers(tokenizer.control_markers)

    def close(self) -> None:
        self._sandbox.close()

    def _render_any_shape(
        self, template: str, messages: Sequence[ChatMessage], context: Mapping[str, Any]
    ) -> str | Refused | Broken:
        if (known := self._broken.get(template)) and time.monotonic() < known[1]:
            return known[0]
        # Templates made for function calls loop over the tools without asking whether there are any.
        for tools in (None, []) if context["tools"] is None else (context["tools"],):
            for shape in shapes(messages):
                outcome = self._render_dressed(template, shape, {**context, "tools": tools})
                if isinstance(outcome, Broken) and len(repr((shape, context))) < _HUGE_CHARACTERS:
                    self._broken[template] = (outcome, time.monotonic() + _RETRY_SECONDS)
                if not isinstance(outcome, Refused):
                    return outcome
        return outcome

    def _render_dressed(
        self, template: str, messages: Sequence[ChatMessage], context: Mapping[str, Any]
    ) -> str | Refused | Broken:
        form = self._content_form(template) if "image" in template else ContentForm()
        dressed, marks = form.dress(messages)
        outcome = self._sandbox.render(template, {**context, "messages": dressed})
        if not isinstance(outcome, str):
            return outcome
        return form.with_marks(outcome, marks) or self._sandbox.render(
            template, {**context, "messages": ContentForm(form.needs_parts).dress(messages)[0]}
        )

    def _probe_content_form(self, template: str) -> ContentForm:
        def text_of(messages: Sequence[ChatMessage]) -> str:
            context = {"messages": messages, "tools": None, "bos_token": "", "eos_token": ""}
            outcome = self._sandbox.render(template, context)
            return outcome if isinstance(outcome, str) else ""

        return probe_content_form(text_of)
