"""Options that hold a reply to a JSON schema, a regular expression or a grammar."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.grammars.checking import check_grammar
from plimsoll.grammars.lark import gbnf_or_lark
from plimsoll.options.declare import About, Options


def _source(value: Any) -> Any:
    return "" if value is None or (isinstance(value, str) and not value.strip()) else value


def _schema_source(value: Any) -> Any:
    try:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else _source(value)
    except (TypeError, RecursionError):
        raise PlimsollError("The JSON schema is nested too deeply, or holds what JSON cannot.") from None


class StructureOptions(Options):
    """At most one is set, and it has passed `check_grammar`."""

    json_schema: Annotated[
        str,
        BeforeValidator(_schema_source),
        About(
            "JSON schema",
            'The reply is JSON that fits this schema; {"type": "object"} allows any object.',
            code='{"type": "array", "items": {"type": "string"}}',
            advanced=True,
        ),
    ] = ""
    regex: Annotated[
        str,
        BeforeValidator(_source),
        About(
            "Regular expression",
            "The whole reply matches this regular expression.",
            code="[0-9]{4}-[0-9]{2}-[0-9]{2}",
            advanced=True,
        ),
    ] = ""
    grammar: Annotated[
        str,
        BeforeValidator(_source),
        About(
            "Grammar",
            "The reply follows this grammar, in GBNF or Lark.",
            aliases=("grammar_string",),
            code='root ::= "Yes" | "No"',
            advanced=True,
        ),
    ] = ""

    @property
    def structure(self) -> Grammar | None:
        if self.json_schema:
            return Grammar("json_schema", self.json_schema)
        if self.regex:
            return Grammar("regex", self.regex)
        return gbnf_or_lark(self.grammar) if self.grammar else None

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """One that is set takes the others' place, as a request's schema does that of a saved grammar."""
        names = {str(key).replace("-", "_"): value for key, value in changes.items()}
        if any(StructureOptions.knows(name) and _source(value) != "" for name, value in names.items()):
            cleared = {name: "" for name in StructureOptions.model_fields if name not in names}
            changes = {**cleared, **changes}
        return super().updated(changes)

    @model_validator(mode="after")
    def _enforceable(self) -> Self:
        # Not ValueErrors, whose message would quote the whole source.
        if len(named := [name for name in StructureOptions.model_fields if getattr(self, name)]) > 1:
            raise PlimsollError(f"A reply can follow only one of {' and '.join(named)}. Leave the rest out.")
        if self.structure:
            check_grammar(self.structure)
        return self
