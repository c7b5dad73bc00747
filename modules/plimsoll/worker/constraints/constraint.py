"""Where a reply stands with its grammar, which applies to the answer and never to the reasoning."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar, Reasoning, ReplyForm
from plimsoll.loaders.heavy import Model
from plimsoll.worker.constraints.matcher import Mask, Matcher, Tokens
from plimsoll.worker.constraints.vocabulary import Vocabulary

_LONGEST_GAP = 2  # line breaks between the reasoning and the answer


class _Markers:
    """They are found in the text, since a model may spell one in several ways."""

    def __init__(self, reasoning: Reasoning, vocabulary: Vocabulary) -> None:
        self.opens, self.closes = reasoning.opens.encode(), reasoning.closes.encode()
        self._vocabulary = vocabulary
        self._last_byte_inside = [
            token for token, text in enumerate(vocabulary.spellings) if self.closes[-1:] in text[:-1]
        ]
        self.towards_opening = functools.cache(self._towards_opening)
        self.within = functools.cache(self._within)

    def begun_closing(self, text: bytes) -> bytes:
        lengths = range(len(self.closes) - 1, -1, -1)
        return next(self.closes[:length] for length in lengths if text.endswith(self.closes[:length]))

    def _towards_opening(self, begun: bytes) -> list[int]:
        """Not every piece of the marker: a model that began "<html>" would be made to finish "<think>"."""
        rest, vocabulary = self.opens[len(begun) :], self._vocabulary
        tokens = [token for token, text in enumerate(vocabulary.spellings) if text.startswith(rest)]
        usual = vocabulary.encode_with_markers(rest)[:1]
        fits = (
            usual and usual[0] < vocabulary.size and rest.startswith(vocabulary.spellings[usual[0]] or b"\0")
        )
        return tokens + (usual if fits else vocabulary.spell_out(rest)[:1])

    def _within(self, begun: bytes) -> Mask:
        """All but a token that would end the reply with no answer, or run past the marker into the answer."""
        mask = np.ones(self._vocabulary.size, dtype=np.bool_)
        mask[self._vocabulary.end_ids] = False
        for token in self._last_byte_inside:
            if (begun + self._vocabulary.spellings[token]).partition(self.closes)[2].strip(b"\n"):
                mask[token] = False
        return mask


@dataclass(frozen=True)
class Constraint:
    """For one place in one reply; `after` gives the next."""

    vocabulary: Vocabulary
    matcher: Matcher
    markers: _Markers | None
    phase: Literal["opening", "reasoning", "gap", "answer"]
    seen: bytes = b""  # of the marker or the gap that this phase is about
    answer: Tokens = ()  # while "opening", the same text taken as the answer's start

    @functools.cached_property
    def allowed(self) -> Mask:
        if self.markers and self.phase == "reasoning":
            return self.markers.within(self.seen)
        if self.phase == "answer" or self.matcher.fits(self.answer):
            mask = self.matcher.allowed(self.answer)
        else:
            mask = np.zeros(self.vocabulary.size, dtype=np.bool_)
        if self.markers and self.phase == "opening":
            mask[self.markers.towards_opening(self.seen)] = True
        elif self.phase == "gap" and len(self.seen) < _LONGEST_GAP:
            mask[self.vocabulary.line_breaks] = True
        return mask

    @property
    def is_finished(self) -> bool:
        return self.phase == "answer" and self.matcher.is_finished(self.answer)

    def after(self, token: int) -> "Constraint":
        return self._after((token,), self.vocabulary.spellings[token])

    def after_text(self, text: str) -> "Constraint":
        place, tokens = self, tuple(self.vocabulary.spell_out(text.encode(errors="replace")))
        for index, token in enumerate(tokens):
            if place.phase == "answer":
                return replace(place, answer=place.answer + tokens[index:])
            place = place.after(token)
        return place

    def may_end_after(self, text: str) -> bool:
        place = self.after_text(text)
        return place.phase != "reasoning" and self.matcher.is_valid(place.answer)

    def _after(self, tokens: Tokens, text: bytes) -> "Constraint":
        seen, markers = self.seen + text, self.markers
        if markers and self.phase == "opening":
            if seen.startswith(markers.opens):
                return self._begin("reasoning", seen.removeprefix(markers.opens))
            if markers.opens.startswith(seen):
                return replace(self, seen=seen, answer=self.answer + tokens)
        elif markers and self.phase == "reasoning":
            if markers.closes in seen:
                return self._begin("gap", seen.partition(markers.closes)[2])
            return replace(self, seen=markers.begun_closing(seen))
        elif self.phase == "gap" and not text.strip(b"\n") and not self.matcher.fits(tokens):
            return replace(self, seen=seen)
        return replace(self, phase="answer", seen=b"", answer=self.answer + tokens)

    def _begin(self, phase: Literal["reasoning", "gap"], rest: bytes) -> "Constraint":
        place = replace(self, phase=phase, seen=b"", answer=())
        return place._after(tuple(self.vocabulary.spell_out(rest)), rest) if rest else place


class Constraints:
    """Keeps what is slow to build for a model. Nothing is built until a request has a grammar."""

    def __init__(self, model: Model) -> None:
        self._vocabulary = functools.lru_cache(maxsize=2)(functools.partial(Vocabulary, model))
        self._markers = functools.lru_cache(maxsize=2)(_Markers)

    def start(self, grammar: Grammar, form: ReplyForm) -> Constraint:
        # Only Lark has a use for markers; inside JSON they would mislead whoever parses the reply.
        vocabulary = self._vocabulary(form.shown_markers if grammar.kind == "lark" else frozenset())
        place = Constraint(vocabulary, Matcher(grammar, vocabulary), None, "answer")
        if reasoning := form.reasoning:
            markers = self._markers(replace(reasoning, is_open=False), vocabulary)
            place = replace(place, markers=markers, phase="reasoning" if reasoning.is_open else "opening")
        place = place.after_text(form.written)
        if place.phase == "answer" and not place.matcher.fits(place.answer):
            raise PlimsollError(
                "The reply so far does not fit the schema or grammar, so it cannot be continued under it. "
                "Write the reply again, or turn structured output off."
            )
        return place
