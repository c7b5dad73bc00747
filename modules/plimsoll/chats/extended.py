"""A chat's turns and greetings on their way through the extensions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from plimsoll.characters.library import Library
from plimsoll.chats.display import awaits_change, display_of, shown_text, without_display
from plimsoll.chats.generation import Extras, Notes, Plan, Rewrite, Step
from plimsoll.chats.message import Message, Role
from plimsoll.chats.planning import Planner, Turn
from plimsoll.chats.script import write_script
from plimsoll.chats.service import Chats
from plimsoll.chats.setup import ChatSetup, scene_for
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import Prompt
from plimsoll.engine.job import Request
from plimsoll.extension import values
from plimsoll.options.parameters import Sampling
from plimsoll.plugins.extensions import Extensions
from plimsoll.plugins.passage import REPLY_HOOKS, SYSTEM_PROMPT, Passage, as_the_input

_Render = Callable[[Sequence[values.Message], Mapping[str, Any]], str]
_ROLES: Mapping[str, Role] = {"user": "user", "assistant": "assistant"}


class ExtendedPlanner:
    """Stands before the other planners. A preview passes no hook, since a hook may do anything."""

    def __init__(self, inner: Planner, extensions: Extensions, library: Library) -> None:
        self._inner = inner
        self._extensions = extensions
        self._library = library

    def __call__(self, turn: Turn) -> Plan:
        if turn.is_preview or not self._extensions.having(*REPLY_HOOKS):
            return self._inner(turn)
        turn, problems = self._with_edits_changed(turn)
        passage, asked = self._passage(turn)
        context, system = passage.context, passage.context.options[SYSTEM_PROMPT]
        changed = passage.prepare(turn.is_new_input and bool(asked))
        if asked and (display := display_of(changed, asked[0].content)):
            asked = [replace(asked[0], content=changed.text, extras={**asked[0].extras, **display})]
            turn.revise(asked[0])
        submit = partial(passage.submit, turn.backend)
        planned = replace(_with(turn, context.history, context.options, system), sampling=passage.sampling)
        plan = self._inner(replace(planned, branch=[*planned.branch, *asked], submit=submit))
        return replace(plan, submit=submit, afterword=partial(_afterword, plan, passage, problems))

    def _passage(self, turn: Turn) -> tuple[Passage, list[Message]]:
        """With the message that is the input, if there is one."""
        asked = [each for each in turn.branch[-1:] if each.role == "user" and turn.kind != "impersonate"]
        script = write_script(turn.branch, turn.setup, scene_for(turn.setup, self._library), turn.model.n_ctx)
        system = script.messages[0]["content"] if script.ids[:1] == [None] else ""
        context = _context(
            turn.chat_id, turn.setup, self._library, system, partial(self._render, turn, system)
        )
        context.history = [_outside(each) for each in turn.branch[: len(turn.branch) - len(asked)]]
        context.input, context.begun = asked[0].content if asked else "", turn.begun
        context.kind = "regenerate" if turn.kind == "reply" and not turn.is_new_input else turn.kind
        return Passage(self._extensions, context, turn.sampling), asked

    def _with_edits_changed(self, turn: Turn) -> tuple[Turn, tuple[str, ...]]:
        """An edit that was not sent passes `change_input` only here, since a hook may need the model."""
        branch, problems = list(turn.branch), tuple[str, ...]()
        for place, message in enumerate(turn.branch):
            if awaits_change(message):
                as_sent = replace(turn, kind="reply", branch=branch[: place + 1], begun="", is_new_input=True)
                passage, _ = self._passage(as_sent)
                changed = passage.input()
                extras = {**without_display(message.extras), **display_of(changed, message.content)}
                branch[place] = replace(message, content=changed.text, extras=extras)
                turn.revise(branch[place])
                problems += passage.problems
        return replace(turn, branch=branch), problems

    def _render(
        self, turn: Turn, system: str, messages: Sequence[values.Message], options: Mapping[str, Any]
    ) -> str:
        newest = turn.branch[-1] if turn.branch and turn.branch[-1].role == "user" else None
        messages = as_the_input(messages, newest.id if newest else None)
        request = self._inner(replace(_with(turn, messages, options, system), is_preview=True)).request
        assert isinstance(request, Request) and isinstance(request.prompt, Prompt)  # as in any preview
        return request.prompt.text


def pass_greetings(
    chats: Chats,
    chat_id: str,
    extensions: Extensions,
    library: Library,
    sampling: Callable[[ModelFacts | None], Sampling],
) -> None:
    """For a chat that has just been given them. An extension that fails is named on its tab."""

    def no_prompt(messages: Sequence[values.Message], options: Mapping[str, Any]) -> str:
        raise PlimsollError("A greeting has no prompt.")

    for greeting in chats.greetings(chat_id) if extensions.having("change_output") else ():
        context = replace(_context(chat_id, chats.setup(chat_id), library, "", no_prompt), kind="greeting")
        changed = Passage(extensions, context, sampling(None).options).output(greeting.content)
        if display := display_of(changed, greeting.content):
            chats.revise(chat_id, replace(greeting, content=changed.text, extras=display))


def _context(
    chat_id: str, setup: ChatSetup, library: Library, system: str, render: _Render
) -> values.Context:
    scene = scene_for(setup, library)
    return values.Context(
        "chat",
        True,
        {SYSTEM_PROMPT: system},
        render,
        chat_id=chat_id,
        mode=setup.mode,
        character=setup.character,
        user_name=scene.user_name,
        character_name=scene.character_name,
    )


def _outside(message: Message) -> values.Message:
    return values.Message(message.role, message.content, shown_text(message), message.id)


def _with(turn: Turn, messages: Sequence[values.Message], options: Mapping[str, Any], system: str) -> Turn:
    stored: dict[int | None, Message] = {message.id: message for message in turn.branch}
    branch = [
        replace(
            stored.pop(each.id, Message(-place, "user", "")),
            role=_ROLES.get(each.role, "system"),
            content=each.text,
        )
        for place, each in enumerate(messages, 1)
    ]
    wanted = options.get(SYSTEM_PROMPT, system)
    return replace(turn, branch=branch, system_prompt=None if wanted == system else wanted)


def _afterword(plan: Plan, passage: Passage, earlier_problems: tuple[str, ...], text: str) -> Iterator[Step]:
    for step in plan.afterword(text):
        text = step.text if isinstance(step, Rewrite) else text
        yield step
    if text.strip():
        begun = passage.context.begun
        whole = begun + text if begun else text.removeprefix(" ")
        changed = passage.output(whole)
        if changed.text != whole:
            yield Rewrite(changed.text, with_what_was_begun=True)
        yield Extras(display_of(changed, whole))
    yield Notes((*earlier_problems, *passage.problems))
