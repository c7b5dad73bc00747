"""Every kind of grammar as Lark, which is what llguidance is given."""

import json
import re
from dataclasses import dataclass
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.grammars.gbnf import gbnf_to_lark
from plimsoll.grammars.schema import ReadySchema, read_schema

NOUNS = {"json_schema": "JSON schema", "regex": "regular expression", "gbnf": "grammar", "lark": "grammar"}
LONGEST_SOURCE = 2_000_000  # a forced call to one of 100 large tools can take a million


@dataclass(frozen=True)
class Lark:
    text: str
    notices: tuple[str, ...] = ()  # what the source asked for and this does not enforce


def gbnf_or_lark(source: str) -> Grammar:
    is_lark = re.search(r"^[ \t]*(%llguidance\b|\??start[ \t]*:(?!:=))", source, re.MULTILINE)
    return Grammar("lark" if is_lark else "gbnf", source)


def check_length(grammar: Grammar) -> None:
    if (length := len(grammar.source)) > LONGEST_SOURCE:
        raise PlimsollError(
            f"The {NOUNS[grammar.kind]} has {length:,} characters. Shorten it to {LONGEST_SOURCE:,}."
        )


def to_lark(grammar: Grammar) -> Lark:
    source, noun = grammar.source, NOUNS[grammar.kind]
    check_length(grammar)
    if re.search("[\ud800-\udfff]", source):
        raise PlimsollError(f"The {noun} has half of a surrogate pair, which is not a character.")
    match grammar.kind:
        case "json_schema":
            schema = ReadySchema(read_schema(source))
            return Lark(f"start: %json {schema.text}", schema.notices)
        case "regex":
            from llguidance import regex_to_lark

            # Or a model could write digits of any script where the reader expects 0 to 9.
            return Lark(f"start: /{regex_to_lark(source or '()', use_ascii='d')}/")
        case "gbnf":
            try:
                return Lark(gbnf_to_lark(source))
            except RecursionError:
                raise PlimsollError("The grammar is nested too deeply. Split it into more rules.") from None
        case "lark":
            return Lark(source)


def json_rule(schema: Any, strict: bool = True) -> Lark:
    """The body of a Lark rule for JSON that fits `schema`. Unless `strict`, it enforces what it can."""
    ready = ReadySchema(schema, strict)
    return Lark(f"%json {ready.text}", ready.notices)


def literal(text: str) -> str:
    """`text` as a string in Lark."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
