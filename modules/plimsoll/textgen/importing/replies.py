"""A reply's reasoning, which textgen keeps in its text, and its function calls, which it keeps beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from plimsoll.characters.scene import paragraphs
from plimsoll.chats.functions.record import CallRecord, Round, as_extras
from plimsoll.chats.message import Message
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.prompts.thinking import thinking_style
from plimsoll.textgen.importing.loose_json import as_mapping, as_mappings, as_text

_NO_RESULT = "textgen's log has no result for this call."


def in_our_form(reply: Message, tool_sequence: object) -> Message:
    reasoning, text = _reasoning_apart(reply.content)
    if not (rounds := _rounds(as_mappings(tool_sequence))):
        return replace(reply, reasoning=reasoning, content=text)
    return replace(
        reply,
        reasoning=paragraphs(*(each.reasoning for each in rounds), reasoning),
        content=paragraphs(*(each.text for each in rounds), text),
        extras={**reply.extras, **as_extras(rounds)},
    )


def _rounds(steps: Sequence[Mapping[str, Any]]) -> list[Round]:
    rounds: list[Round] = []
    for place, step in enumerate(steps):
        if made := as_mappings(step.get("tool_calls")):
            results = [each for each in steps[place + 1 :] if each.get("role") == "tool"]
            reasoning, text = _reasoning_apart(as_text(step.get("content")))
            calls = tuple(_call(each, results) for each in made)
            rounds.append(Round(calls=calls, text=text.strip(), reasoning=reasoning))
    return rounds


def _call(made: Mapping[str, Any], results: list[Mapping[str, Any]]) -> CallRecord:
    """Takes its result out of `results`, since calls may share an id, or have none."""
    function = as_mapping(made.get("function"))
    call = CallRecord(
        name=as_text(function.get("name")), arguments=as_text(function.get("arguments")) or "{}"
    )
    for place, result in enumerate(results):
        if result.get("tool_call_id") == made.get("id"):
            return call.but(state="done", result=as_text(results.pop(place).get("content")))
    return call.but(state="stopped", result=_NO_RESULT)


def _reasoning_apart(text: str) -> tuple[str, str]:
    if not (style := thinking_style(TokenizerInfo(chat_template=text))):
        return "", text
    # A template may have written the opening, and Stop may have come before the close.
    opened = text.lstrip().startswith(style.opens)
    thought, closed, answer = text.lstrip().removeprefix(style.opens).partition(style.closes)
    is_quoted = thought[-1:] + answer[:1] in ("``", "  ")
    if not opened and (not closed or is_quoted or style.opens in thought):
        return "", text  # it only speaks of the tags
    answer = answer.lstrip().removeprefix(style.answer_opens).removesuffix(style.answer_closes)
    return thought.strip(), answer.lstrip()
