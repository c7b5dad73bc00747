"""A reply's calls and their results, as they are kept in its extras."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import pydantic

_KEY = "rounds"
_OPEN = ("waiting", "asking", "running")
_INTERRUPTED = "Plimsoll ended before this call had a result."


class _Record(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class CallRecord(_Record):
    name: str
    arguments: str = "{}"  # JSON
    extension: str = ""  # none if there is no such function
    state: Literal["waiting", "asking", "running", "done", "failed", "denied", "stopped"] = "waiting"
    result: str = ""  # as the model reads it
    is_cut: bool = False
    ticket: str = ""  # while it is asking: what the user's answer must name


class Round(_Record):
    """The calls that the model made at one go, with the part of the reply that came before them."""

    calls: tuple[CallRecord, ...]
    text: str = ""
    reasoning: str = ""


@dataclass(frozen=True)
class Divided:
    """A reply's rounds, and what follows the last of them."""

    rounds: tuple[Round, ...]
    text: str = ""
    reasoning: str = ""


def as_extras(rounds: Sequence[Round]) -> dict[str, Any]:
    return {_KEY: [each.model_dump(mode="json", exclude_defaults=True) for each in rounds]}


def rounds_in(extras: Mapping[str, Any], is_live: bool = False) -> tuple[Round, ...]:
    """Unless the reply is being written, no call is still open."""
    if not isinstance(stored := extras.get(_KEY), list):
        return ()
    try:
        rounds = tuple(each for each in map(Round.model_validate, stored) if each.calls)
    except pydantic.ValidationError:  # an imported chat may hold anything
        return ()
    return rounds if is_live else tuple(ended(each, _INTERRUPTED) for each in rounds)


def ended(round_: Round, why: str) -> Round:
    calls = (
        call.but(state="stopped", result=why, ticket="") if call.state in _OPEN else call
        for call in round_.calls
    )
    return round_.but(calls=tuple(calls))


def with_calls_ended(extras: Mapping[str, Any]) -> Mapping[str, Any]:
    return {**extras, **as_extras(rounds)} if (rounds := rounds_in(extras)) else extras


def without_calls(extras: Mapping[str, Any]) -> Mapping[str, Any]:
    return {name: value for name, value in extras.items() if name != _KEY}


def divide(text: str, reasoning: str, rounds: Sequence[Round]) -> Divided:
    """The reply's own text is the truth: from where it has been edited, all of it follows the calls."""
    placed = []
    for each in rounds:
        said, text = _take(each.text, text)
        thought, reasoning = _take(each.reasoning, reasoning)
        placed.append(each.but(text=said, reasoning=thought))
    return Divided(tuple(placed), text, reasoning)


def _take(start: str, text: str) -> tuple[str, str]:
    text = text.lstrip()
    rest = text.removeprefix(start)
    return (start, rest.lstrip()) if text.startswith(start) and not rest[:1].strip() else ("", text)
