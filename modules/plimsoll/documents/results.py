"""What an analysis reports while it runs, and what it ends with."""

from dataclasses import dataclass, field
from typing import Self

import pydantic

from plimsoll.core.events import FinishReason, Usage
from plimsoll.documents.task import Method, Passage


@dataclass(frozen=True)
class Quote:
    text: str  # the source's own words, on one line
    start: int  # in the document
    end: int
    by_words: bool = False  # the model passed it over, but it holds the instruction's words


@dataclass(frozen=True)
class Notes:
    part: int  # its place among the plan's passages
    text: str  # what goes on towards the answer; empty if the part had nothing to add
    quotes: tuple[Quote, ...] = ()
    unverified: tuple[str, ...] = ()  # what the model gave as a quote, and the source does not hold


@dataclass(frozen=True)
class Citation:
    number: int  # as in the answer's [3]
    passage: Passage


@dataclass(frozen=True)
class Answer:
    text: str  # with a mark such as [3] for each citation
    method: Method
    read: tuple[Passage, ...]
    citations: tuple[Citation, ...] = ()
    notes: tuple[Notes, ...] = ()  # one for each of `read`, if it was read in parts
    notices: tuple[str, ...] = ()
    reasoning: str = ""
    usage: Usage = field(default_factory=Usage)  # of the last prompt
    seed: int | None = None
    finish_reason: FinishReason = "end"

    def to_json(self) -> str:
        return pydantic.TypeAdapter(type(self)).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return pydantic.TypeAdapter(cls).validate_json(text)


@dataclass(frozen=True)
class Working:
    label: str  # such as "Reading part 3 of 9"
    fraction: float | None = None  # of the whole job
    seconds_left: float | None = None


@dataclass(frozen=True)
class Noted:
    notes: Notes
    kept: bool  # from an earlier run


@dataclass(frozen=True)
class Merged:
    level: int  # from 1
    text: str


@dataclass(frozen=True)
class Thinking:
    text: str  # the next piece of the reasoning before the answer


@dataclass(frozen=True)
class Writing:
    text: str  # the next piece of the answer, without its citations


AnalysisEvent = Working | Noted | Merged | Thinking | Writing
