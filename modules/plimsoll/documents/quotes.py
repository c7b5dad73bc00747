"""Checks what a model quotes against the source."""

import re
import unicodedata
from dataclasses import dataclass

from plimsoll.core.prompt import Span
from plimsoll.documents.splitting import sentences
from plimsoll.documents.terms import Rarity, one_line, term_set

_QUOTED = re.compile(r'"([^"\n]+)"|“([^“”]+)”|„([^„“”]+)[“”]|«([^«»]+)»|「([^「」]+)」')
_BULLET = re.compile(r"^\s*(?:[-*•>]|\d{1,3}[.)])\s+", re.MULTILINE)
_SHORTEST_QUOTE = 16  # bytes of letters; anything less is a name or a term
_NEAR = 0.7


@dataclass(frozen=True)
class Checked:
    text: str
    spans: tuple[Span, ...]  # in the source
    unverified: tuple[str, ...]


def check_copied(notes: str, source: str, instruction: str) -> Checked:
    """For notes that should be sentences of the source. A near copy is replaced by the source's words."""
    spans = sentences(source)
    held = [term_set(source[span.start : span.end]) for span in spans]
    letters, rarity, asked = _Letters(source), Rarity(held), term_set(instruction)
    found: set[Span] = set()
    unverified = []
    for line in _BULLET.sub("", notes).splitlines():
        for start, end in sentences(line):
            claim = line[start:end]
            # A model likes to repeat the instruction's words, which prove nothing.
            wanted = term_set(claim) - asked or term_set(claim)
            if exact := letters.find(claim):
                found.update(span for span in spans if span.start < exact.end and exact.start < span.end)
            elif wanted:
                scores = [
                    (rarity.share(wanted, terms), len(terms & asked)) if figures(wanted) <= terms else (0, 0)
                    for terms in held
                ]
                if scores and max(scores)[0] >= _NEAR:
                    found.add(spans[scores.index(max(scores))])
                else:
                    unverified.append(claim)
    ordered = tuple(sorted(found))
    return Checked(as_lines(source, ordered), ordered, tuple(dict.fromkeys(unverified)))


def check_quoted(notes: str, source: str) -> Checked:
    """For notes in the model's own words. What the source does not hold loses its quotation marks."""
    letters = _Letters(source)
    spans, unverified = [], []

    def check(match: re.Match[str]) -> str:
        quoted = next(filter(None, match.groups()))
        pieces = [piece for piece in re.split(r"\.\.\.|…", quoted) if _is_long_enough(piece)]
        found = [span for piece in pieces if (span := letters.find(piece))]
        if len(found) < len(pieces):
            unverified.append(quoted)
            return quoted
        spans.extend(found)
        return match[0]

    return Checked(_QUOTED.sub(check, notes), tuple(spans), tuple(unverified))


def as_lines(source: str, spans: tuple[Span, ...]) -> str:
    lines = (one_line(source[start:end]).removeprefix("- ") for start, end in spans)
    return "\n".join(f"- {line}" for line in dict.fromkeys(lines))


def figures(terms: frozenset[str]) -> frozenset[str]:
    return frozenset(term for term in terms if any(map(str.isdigit, term)))


class _Letters:
    """Finds a text whatever its case, spacing and punctuation."""

    def __init__(self, source: str) -> None:
        folded = [(at, _folded(character)) for at, character in enumerate(source)]
        self._letters = "".join(letters for _, letters in folded)
        self._places = [at for at, letters in folded for _ in letters]
        self._source = source

    def find(self, text: str) -> Span | None:
        wanted = _folded(text)
        at = self._letters.find(wanted) if _is_long_enough(text) else -1
        while at >= 0:
            start, end = self._places[at], self._places[at + len(wanted) - 1] + 1
            # 12.5 is not 125, and 48 is not the start of 4821.
            before = self._source[start - 1 : start] if wanted[0].isdigit() else ""
            after = self._source[end : end + 1] if wanted[-1].isdigit() else ""
            if _numbers(before + self._source[start:end] + after) == _numbers(text):
                return Span(start, end)
            at = self._letters.find(wanted, at + 1)
        return None


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", unicodedata.normalize("NFKC", text))


def _folded(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _is_long_enough(text: str) -> bool:
    return len(_folded(text).encode()) >= _SHORTEST_QUOTE
