"""A chat reaches the engine as one text. This template's text can be turned back into messages."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from plimsoll.core.picture import Picture
from plimsoll.core.prompt import Prompt, TokenizerInfo

THINK, END_THINK = "<think>", "</think>"
_TURN, _END_TURN = "<|turn|>", "<|end_turn|>"
_MARKER = re.compile(f"{re.escape(_TURN)}([a-z]*)\n?|{re.escape(_END_TURN)}")
_TEMPLATE = """\
{% set variables = {"enable_thinking": enable_thinking | default(none),
                    "reasoning_effort": reasoning_effort | default(none)} %}
{% if variables.values() | reject("none") | list %}
<|turn|>variables
{{ variables | tojson }}<|end_turn|>
{% endif %}
{% for message in messages %}
<|turn|>{{ message.role }}
{{ message.content }}<|end_turn|>
{% endfor %}
{% if add_generation_prompt %}
<|turn|>assistant
{% endif %}
"""
_AS_THE_USER = "Write my next message to you, as I would write it. Give that message alone."


@dataclass(frozen=True)
class Turn:
    role: str
    parts: tuple[str | Picture, ...]


@dataclass(frozen=True)
class Conversation:
    turns: tuple[Turn, ...]
    variables: Mapping[str, Any] = field(default_factory=dict)  # for the server's own template
    begun: str = ""  # of the answer
    had_reasoned: bool = False  # the reply stopped in its reasoning, which no server can take up
    as_the_user: bool = False

    @property
    def with_begun(self) -> tuple[Turn, ...]:
        return (*self.turns, Turn("assistant", (self.begun,))) if self.begun else self.turns


def tokenizer_info(can_switch_thinking: bool) -> TokenizerInfo:
    template = _TEMPLATE if can_switch_thinking else _TEMPLATE.replace("enable_thinking", "thinking")
    return TokenizerInfo(
        # A template's words tell the rest of the program what it can do.
        template + (f"{{# {THINK} #}}" if can_switch_thinking else ""),
        control_markers=frozenset([_TURN, _END_TURN]),
    )


def read_conversation(prompt: Prompt) -> Conversation | None:
    """None for a raw text."""
    sections = [] if prompt.add_special_tokens else list(_sections(prompt))
    if not any(role for role, _ in sections):
        return None
    *closed, (last_role, last) = sections
    turns, variables = list[Turn](), dict[str, Any]()
    for role, text in closed if last_role else sections:
        if role == "variables":
            variables = _variables(text)
        elif role or text.strip():  # an extension may have written between the turns
            turns.append(Turn(role or ("user" if turns else "system"), _parts(text, prompt.pictures)))
    talk = Conversation(tuple(turns), variables)
    if last_role == "user":
        asking = Turn("user", (_AS_THE_USER,))
        quiet = variables | {"enable_thinking": False}
        return replace(talk, turns=(*turns, asking), variables=quiet, begun=last, as_the_user=True)
    if last_role and last.startswith(THINK):
        reasoning, ended, answer = last.removeprefix(THINK).partition(END_THINK)
        return replace(talk, begun=answer.lstrip(), had_reasoned=bool(reasoning.strip()) and not ended)
    return replace(talk, begun=last if last_role else "")


def _sections(prompt: Prompt) -> Iterator[tuple[str, str]]:
    """Each stretch between the template's markers, with its role if it is a turn."""
    from_users = {place for span in prompt.literal for place in range(*span)}
    role, start = "", 0
    for marker in _MARKER.finditer(prompt.text):
        if marker.start() not in from_users:
            yield role, prompt.text[start : marker.start()]
            role, start = marker[1] or "", marker.end()
    yield role, prompt.text[start:]


def _variables(text: str) -> dict[str, Any]:
    try:
        given = dict(json.loads(text))
    except (ValueError, TypeError):  # an extension has changed it
        return {}
    named = {"enable_thinking" if name == "thinking" else name: value for name, value in given.items()}
    return {name: value for name, value in named.items() if value is not None}


def _parts(text: str, pictures: tuple[Picture, ...]) -> tuple[str | Picture, ...]:
    by_mark = {picture.mark: picture for picture in pictures}
    if not any(mark in text for mark in by_mark):
        return (text,)
    pieces = re.split(f"({'|'.join(map(re.escape, by_mark))})", text)
    return tuple(by_mark.get(piece, piece) for piece in pieces if piece.strip())
