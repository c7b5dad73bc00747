"""How an option is declared, and how the surfaces read the declaration."""

import difflib
import functools
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pydantic

from plimsoll import __version__
from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation


@dataclass(frozen=True)
class About:
    """The part of a declaration that pydantic's Field has no place for. Put it in `Annotated`."""

    label: str
    help: str
    aliases: tuple[str, ...] = ()  # older and neighbouring names
    spellings: Mapping[Any, Any] = field(default_factory=dict, hash=False)  # other ways to write a value
    switches: Mapping[str, Any] = field(default_factory=dict, hash=False)  # names that stand for a value
    slider: tuple[float, float, float] | None = None  # the usual range and a step; limits may be wider
    code: str = ""  # for one that is written in a formal language: an example
    names: bool = False  # for a tuple of names, which follow one flag as words
    advanced: bool = False  # kept out of a newcomer's way
    has_effect: bool = True  # False for one that is only accepted, so that other programs' files load


@dataclass(frozen=True)
class Option:
    name: str
    about: About
    kind: type  # bool, int, float, str, tuple (of strings) or dict
    choices: tuple[str, ...]
    default: Any  # None means automatic
    minimum: float | None
    maximum: float | None


class Options(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return dict(_declared(cls))

    @classmethod
    def knows(cls, name: str) -> bool:
        return any(name in (option.name, *option.about.aliases) for option in _declared(cls).values())

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, which may use any spelling. Bad ones raise PlimsollError."""
        declared = self.declared()
        by_name = {
            name: option for option in declared.values() for name in (option.name, *option.about.aliases)
        }
        by_switch = {name: option for option in declared.values() for name in option.about.switches}
        values = self.given()
        for key, value in changes.items():
            name = str(key).replace("-", "_")
            if name in by_name:
                values[by_name[name].name] = _respell(by_name[name], value)
            elif name not in by_switch:
                raise PlimsollError(unknown_name("option", str(key), [*by_name, *by_switch]))
            elif value:
                values[by_switch[name].name] = by_switch[name].about.switches[name]
        try:
            return self.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
            raise PlimsollError(f"{first['loc'][0]} cannot be {first['input']!r}: {reason}.") from None

    def given(self) -> dict[str, Any]:
        """The options that were set, as plain values."""
        return self.model_dump(mode="json", exclude_unset=True)


@functools.cache
def _declared(kind: type[Options]) -> Mapping[str, Option]:
    return {name: _describe(name, info) for name, info in kind.model_fields.items()}


def unknown_name(kind: str, name: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
    listing = Installation.locate().command("--help")
    advice = f"Did you mean {nearest[0]}?" if nearest else f"`{listing}` lists them."
    return f"Plimsoll {__version__} has no {kind} {name}. {advice}"


def _respell(option: Option, value: Any) -> Any:
    if option.kind is tuple and isinstance(value, str):
        return (value,)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    word = str(value).strip().lower().removesuffix(".0")
    if word == "auto" and option.default is None:
        return None
    if word in option.choices:
        return word
    return {str(key): meant for key, meant in option.about.spellings.items()}.get(word, value)


def _describe(name: str, info: pydantic.fields.FieldInfo) -> Option:
    annotation: Any = info.annotation
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        annotation = next(part for part in typing.get_args(annotation) if part is not type(None))
    choices = typing.get_args(annotation) if typing.get_origin(annotation) is Literal else ()

    def limit(*names: str) -> float | None:
        return next(
            (getattr(item, name) for item in info.metadata for name in names if hasattr(item, name)), None
        )

    return Option(
        name=name,
        about=next(item for item in info.metadata if isinstance(item, About)),
        kind=str if choices else typing.get_origin(annotation) or annotation,
        choices=choices,
        default=info.get_default(call_default_factory=True),
        minimum=limit("ge", "gt"),
        maximum=limit("le", "lt"),
    )
