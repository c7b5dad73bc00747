"""An answer as a Markdown file that stands alone, with the passages that it cites."""

import re
from collections.abc import Sequence

from plimsoll.documents.document import Document
from plimsoll.documents.results import Answer
from plimsoll.documents.task import DEFAULT_INSTRUCTION, Passage
from plimsoll.documents.terms import one_line

_LONGEST_EXCERPT = 500


def as_markdown(answer: Answer, documents: Sequence[Document], instruction: str) -> str:
    blocks = [f"# {_plain(instruction.strip() or DEFAULT_INSTRUCTION)}", answer.text]
    if answer.citations:
        blocks.append("## References")
    for citation in answer.citations:
        passage = citation.passage
        blocks.append(f"[{citation.number}] {_plain(passage.label)}\n> {_excerpt(passage, documents)}")
    blocks += ["## How it was read", _plain(how_it_was_read(answer, documents))]
    blocks += map(_plain, all_notices(answer, documents))
    for notes in answer.notes:
        if notes.text:
            lines = (f"> {_plain(line)}" for line in notes.text.splitlines() if line.strip())
            blocks += [f"### Notes on {_plain(answer.read[notes.part].label)}", "\n>\n".join(lines)]
    return "\n\n".join(blocks) + "\n"


def references(answer: Answer) -> str:
    """A line for each citation, as plain text."""
    return "\n".join(f"[{citation.number}] {citation.passage.label}" for citation in answer.citations)


def all_notices(answer: Answer, documents: Sequence[Document]) -> list[str]:
    """With what could not be read of the files."""
    return [*(notice for document in documents for notice in document.named_notices), *answer.notices]


def how_it_was_read(answer: Answer, documents: Sequence[Document]) -> str:
    names = ", ".join(document.name for document in documents)
    if answer.method == "whole":
        return f"The model read all of {names} in one pass."
    if answer.method == "parts":
        return f"The model read all of {names} in {len(answer.read):,} parts."
    return f"The model read only these passages: {'; '.join(passage.label for passage in answer.read)}."


def _excerpt(passage: Passage, documents: Sequence[Document]) -> str:
    text = one_line(documents[passage.document].text[passage.start : passage.end])
    half = _LONGEST_EXCERPT // 2
    return _plain(text if len(text) <= _LONGEST_EXCERPT else f"{text[:half]} … {text[-half:]}")


def _plain(text: str) -> str:
    """So that a document's text is never markup, a link or an image."""
    return re.sub(r"([\\`*_\[\]<>#|~&$])", r"\\\1", one_line(text))
