"""Prompts, and what one must know of a tokenizer to write them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from plimsoll.core.picture import Picture


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Prompt:
    text: str
    # Characters that came from users or documents. A marker that touches one is tokenised as plain text.
    literal: tuple[Span, ...] = ()
    # True for raw text, which gets BOS and the like as the tokenizer sees fit. A template writes its own.
    add_special_tokens: bool = True
    pictures: tuple[Picture, ...] = ()  # each belongs wherever the text has its mark


@dataclass(frozen=True)
class InfillMarkers:
    """A code model's tokens for filling in the middle."""

    prefix: str
    suffix: str
    middle: str  # empty for a model that takes the suffix first, and then continues the prefix
    ends: tuple[str, ...]  # besides its end tokens, those by which it leaves the gap


@dataclass(frozen=True)
class TokenizerInfo:
    chat_template: str | None = None
    # Template variables such as bos_token and eos_token.
    special_tokens: Mapping[str, str] = field(default_factory=dict)
    # Texts of control tokens, such as <|im_end|>. They never show in a reply.
    control_markers: frozenset[str] = frozenset()
    # Texts of added tokens that the template uses and that do show in a reply, such as <think>.
    visible_markers: frozenset[str] = frozenset()
    infill: InfillMarkers | None = None
    stop: tuple[str, ...] = ()  # what ends a reply in a template that is not the model's own
