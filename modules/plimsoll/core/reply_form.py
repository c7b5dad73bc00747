"""The form that a reply must take, and the markers by which it is read."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Grammar:
    kind: Literal["json_schema", "regex", "gbnf", "lark"]  # lark is llguidance's dialect
    source: str


@dataclass(frozen=True)
class Reasoning:
    """The markers around a model's reasoning. No grammar applies between them."""

    opens: str
    closes: str
    is_open: bool = False  # the prompt has opened it; otherwise the reply may begin by doing so


@dataclass(frozen=True)
class ReplyForm:
    grammar: Grammar | None = None  # takes the place of one in the sampling options
    reasoning: Reasoning | None = None
    # Control tokens that are written into the reply's text for a parser, such as [TOOL_CALLS].
    # To a Lark grammar they are text too.
    shown_markers: frozenset[str] = frozenset()
    written: str = ""  # of a reply that is continued, the part that the prompt ends with
