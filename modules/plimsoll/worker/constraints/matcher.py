"""What a grammar allows after any tokens."""

import numpy as np
from llguidance import LLMatcher, LLParserLimits
from numpy.typing import NDArray

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.grammars.checking import refusal
from plimsoll.grammars.lark import to_lark
from plimsoll.worker.constraints.vocabulary import Vocabulary

Mask = NDArray[np.bool_]  # true for each token that is allowed
Tokens = tuple[int, ...]


class Matcher:
    """llguidance's matcher is at one place at a time. This moves it, so that beams can share one."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary) -> None:
        lark = to_lark(grammar)
        self.notices = lark.notices
        self._grammar = grammar
        self._vocabulary = vocabulary
        self._compiled = LLMatcher.grammar_from_lark(lark.text)
        self._at: Tokens = ()
        self._restart()
        self.allowed(())

    def fits(self, tokens: Tokens) -> bool:
        """Whether a valid text can begin with them."""
        at = self._at
        if tokens[: len(at)] != at:
            pairs = enumerate(zip(at, tokens, strict=False))
            shared = next((index for index, (old, new) in pairs if old != new), len(tokens))
            self._at = at[:shared]
            if not self._native.rollback(len(at) - shared):  # some of Lark's options cannot go back
                self._restart()
        if new := list(tokens[len(self._at) :]):
            self._at = tokens[: len(self._at) + self._native.try_consume_tokens(new)]
            self._require_sound()
        return len(self._at) == len(tokens)

    def is_valid(self, tokens: Tokens) -> bool:
        return self.fits(tokens) and self._native.is_accepting()

    def is_finished(self, tokens: Tokens) -> bool:
        """Valid, and nothing more may follow."""
        return self.fits(tokens) and self._native.is_stopped() and self._native.is_accepting()

    def allowed(self, tokens: Tokens) -> Mask:
        if not self.fits(tokens):
            raise self._dead_end()
        bits = np.frombuffer(self._native.compute_bitmask(), dtype=np.uint8)
        self._require_sound()
        # At a dead end llguidance offers the end token, as if the text were valid.
        if self._native.is_stopped() and not self._native.is_accepting():
            raise self._dead_end()
        return np.unpackbits(bits, count=self._vocabulary.size, bitorder="little").view(np.bool_)

    def _restart(self) -> None:
        # A grammar that is read a character at a time needs more than the default: slow, but not refused.
        limits = LLParserLimits(step_max_items=500_000, step_lexer_fuel=2_000_000, verbose_errors=False)
        self._native = LLMatcher(self._vocabulary.native, self._compiled, log_level=0, limits=limits)
        self._at = ()
        self._require_sound()

    def _require_sound(self) -> None:
        if self._native.is_error():
            report = self._native.get_error()
            raise self._dead_end() if "NoExtension" in report else refusal(self._grammar, report)

    def _dead_end(self) -> PlimsollError:
        cause = "no token of this model can come next. Look for a rule that never ends or matches nothing"
        return refusal(self._grammar, cause)
