"""The functions that the extensions offer just now, checked."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters
from plimsoll.extension.values import Function
from plimsoll.plugins.extension import Extension
from plimsoll.plugins.extensions import Extensions
from plimsoll.prompts.calls.tools import Tool, make_offer

HOOK = "functions"


@dataclass(frozen=True)
class Offered:
    extension: Extension
    function: Function
    tool: Tool
    key: str  # what an allowance is for: this function, of this extension, as it is declared now


@dataclass(frozen=True)
class OnOffer:
    functions: Mapping[str, Offered]  # by name
    notes: tuple[str, ...]

    @property
    def tools(self) -> list[dict[str, Any]]:
        return [each.tool.for_template for each in self.functions.values()]


def gather_functions(extensions: Extensions) -> OnOffer:
    """One that is unfit is left out with a note: it may be a server's, and not its extension's fault."""
    asked = extensions.having(HOOK)
    functions: dict[str, Offered] = {}
    notes = []
    for extension, function in extensions.gather(HOOK, Function):
        try:
            offered = _checked(extension, function)
            if (first := functions.setdefault(offered.tool.name, offered)) is not offered:
                raise PlimsollError(f"The extension {first.extension.name} already has one of that name.")
        except PlimsollError as error:
            note = f"The function {function.name} of the extension {extension.name} was left out. {error}"
            notes.append(whole_characters(note))
    return OnOffer(functions, (*notes, *(each.problem for each in asked if each.problem)))


def _checked(extension: Extension, function: Function) -> Offered:
    try:
        declared = [function.name, function.description, dict(function.parameters or {})]
        text = whole_characters(json.dumps(declared, ensure_ascii=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise PlimsollError(f"Its parameters must be a JSON schema, of JSON's types ({error}).") from None
    name, description, parameters = json.loads(text)
    parameters.pop("$comment", None)  # it is not for the model, but is part of the key
    given = {"function": {"name": name, "description": description, "parameters": parameters}}
    tool = make_offer([given], "auto", parallel_calls=True).shown[name]
    owner = json.dumps([extension.name, extension.found.source])
    return Offered(extension, function, tool, hashlib.sha256((owner + text).encode()).hexdigest())
