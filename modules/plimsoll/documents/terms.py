"""The words by which two texts are compared, in scripts with and without spaces."""

import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Korean has spaces, but its particles cling to the word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # whose vowel signs are no letters to `\w`
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$")
_COMMON = (
    "a about all also an and any are as at be been but by can could did do does each every for from give had "
    "has have he her him his how i if in into is it its list me mention mentioned my no not of on or our "
    "passage please s said say says she so t tell text document than that the their them then there these "
    "they this those to was we were what when where which who whom why will with would you your"
)
_COMMON_WORDS = frozenset(_COMMON.split())


def terms(text: str) -> list[str]:
    """Words without case, accents and English endings; pairs of characters where there are no spaces."""
    found = []
    for unspaced, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        if unspaced:
            found += [first + second for first, second in itertools.pairwise(unspaced)]
            # One Han character or Korean syllable is often a word.
            found += [one for one in unspaced if "\u3400" <= one <= "\u9fff"]
            found += [unspaced[0]] if unspaced[0] >= "\uac00" else []
        elif word not in _COMMON_WORDS:
            plain = word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))
            found.append(_ENDING.sub("", plain))
    return found


class Rarity:
    """Weighs each term by how few of some texts hold it."""

    def __init__(self, texts: Iterable[frozenset[str]]) -> None:
        self._holders: Counter[str] = Counter()
        self._texts = 0
        for text in texts:
            self._holders.update(text)
            self._texts += 1

    def share(self, wanted: frozenset[str], held: frozenset[str]) -> float:
        """How much of `wanted` is in `held`, from 0 to 1."""
        return self._weight(wanted & held) / self._weight(wanted) if wanted else 0.0

    def _weight(self, some: frozenset[str]) -> float:
        return math.fsum(math.log(1 + (self._texts + 1) / max(self._holders[term], 1)) for term in some)


def term_set(text: str) -> frozenset[str]:
    return frozenset(terms(text))


def one_line(text: str) -> str:
    return " ".join(text.split())
