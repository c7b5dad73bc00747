"""Tells by words alone that a sentence bears on an instruction: a net under what a model overlooks."""

import math

from plimsoll.core.prompt import Span
from plimsoll.documents.intent import Intent, subject_of
from plimsoll.documents.splitting import sentences
from plimsoll.documents.terms import term_set


class Topic:
    def __init__(self, instruction: str, intent: Intent) -> None:
        self._terms = term_set(subject_of(instruction, intent))
        self._needed = max(min(len(self._terms), 2), math.ceil(len(self._terms) / 4), 1)

    def is_in(self, sentence: str) -> bool:
        return len(self._terms & term_set(sentence)) >= self._needed

    def sentences_of(self, text: str) -> list[Span]:
        return [span for span in sentences(text) if self.is_in(text[span.start : span.end])]
