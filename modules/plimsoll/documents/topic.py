"""Tells by words alone that a sentence bears on an instruction: a net under what a model overlooks."""

import math

from plimsoll.core.prompt import Span
from plimsoll.documents.splitting import sentences
from plimsoll.documents.terms import term_set, terms

_SAMPLE = 200_000  # characters
_COMMON_FROM = 40  # times in the sample


class Topic:
    def __init__(self, subject: str, text: str) -> None:
        self._terms = term_set(subject)
        # One word that is all over the text, such as the heroine's name, singles nothing out.
        if len(self._terms) == 1 and terms(text[:_SAMPLE]).count(min(self._terms)) >= _COMMON_FROM:
            self._terms = frozenset()
        self._needed = max(min(len(self._terms), 2), math.ceil(len(self._terms) / 4), 1)

    def is_in(self, sentence: str) -> bool:
        return len(self._terms & term_set(sentence)) >= self._needed

    def sentences_of(self, text: str) -> list[Span]:
        return [span for span in sentences(text) if self.is_in(text[span.start : span.end])]
