"""Puts citations into an answer. A small model's own are unreliable, so they go by the words they share."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from plimsoll.documents.document import Document
from plimsoll.documents.places import passage_at
from plimsoll.documents.results import Citation
from plimsoll.documents.retrieval import stretches
from plimsoll.documents.splitting import sentences
from plimsoll.documents.task import Passage
from plimsoll.documents.terms import Rarity, term_set

_SUPPORTED = 0.5  # of a sentence's words, weighed by rarity, must be in what it cites
_LEAST_GAIN = 0.15
_MOST_FOR_A_SENTENCE = 3
_NUMBERING = re.compile(r"^\s*\d{1,3}[.)]\s")


@dataclass(frozen=True)
class Evidence:
    passage: Passage
    text: str  # what the model saw of it


def cite_whole(
    documents: Sequence[Document], instruction: str, answer: str
) -> tuple[str, tuple[Citation, ...]]:
    """For an answer whose prompt held all of the documents: its text with marks, and their citations."""
    citer = Citer(all_passages(documents), instruction, answer)
    return citer.marked_answer(), citer.citations


def all_passages(documents: Sequence[Document]) -> list[Evidence]:
    return [
        Evidence(passage_at(documents, index, start, end), documents[index].text[start:end])
        for index, start, end in stretches(documents)
    ]


class Citer:
    def __init__(self, evidence: Sequence[Evidence], instruction: str, answer: str) -> None:
        self._evidence = evidence
        self._held = [term_set(one.text) for one in evidence]
        self._rarity = Rarity(self._held)
        self._asked = term_set(instruction)
        self._answer = answer
        # A number that the text already has in brackets would be taken for a citation.
        taken = set(re.findall(r"\[(\d+)\]", answer))
        self._free = (number for number in itertools.count(1) if str(number) not in taken)
        self._numbers: dict[Passage, int] = {}

    @property
    def citations(self) -> tuple[Citation, ...]:
        return tuple(Citation(number, passage) for passage, number in self._numbers.items())

    def has_cited(self, passage: Passage) -> bool:
        return passage in self._numbers

    def mark(self, passage: Passage) -> str:
        if passage not in self._numbers:
            self._numbers[passage] = next(self._free)
        return f"[{self._numbers[passage]}]"

    def marked_answer(self) -> str:
        return "".join(self._marked_lines())

    def _marked_lines(self) -> Iterator[str]:
        in_code = False
        for line in self._answer.splitlines(keepends=True):
            is_fence = line.lstrip().startswith(("```", "~~~"))
            in_code ^= is_fence
            if in_code or is_fence or line.startswith("#") or line.rstrip().endswith(":"):
                yield line
                continue
            at = 0
            # A mark after a table row's last bar would not be shown.
            for _, end in sentences(line.rstrip().removesuffix("|")):
                marks = " ".join(map(self.mark, self._support(line[at:end])))
                yield f"{line[at:end]} {marks}" if marks else line[at:end]
                at = end
            yield line[at:]

    def _support(self, sentence: str) -> list[Passage]:
        said = term_set(_NUMBERING.sub("", sentence + " "))
        wanted = missing = said - self._asked
        chosen: list[int] = []
        while missing and self._held and len(chosen) < _MOST_FOR_A_SENTENCE:
            gains = [(self._rarity.share(wanted, missing & held), len(said & held)) for held in self._held]
            if max(gains)[0] < _LEAST_GAIN:
                break
            chosen.append(gains.index(max(gains)))
            missing -= self._held[chosen[-1]]
        is_supported = self._rarity.share(wanted, wanted - missing) >= _SUPPORTED
        return [self._evidence[index].passage for index in sorted(chosen)] if is_supported else []
