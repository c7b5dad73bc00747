"""Keeping a marker that a user typed plain text, when an extension has reworded the prompt around it."""

import difflib
import itertools
import re
from dataclasses import replace

from plimsoll.core.prompt import Prompt, Span

_MOST_COMPARED = 2000  # pieces; the comparison is quadratic


def reworded(prompt: Prompt, text: str) -> Prompt:
    if text == prompt.text or not prompt.literal:
        return replace(prompt, text=text)
    if prompt.literal == (Span(0, len(prompt.text)),):
        return replace(prompt, text=text, literal=(Span(0, len(text)),))
    if (shift := text.find(prompt.text)) >= 0:
        spans = tuple(Span(start + shift, end + shift) for start, end in prompt.literal)
        return replace(prompt, text=text, literal=spans)
    markers = sorted({prompt.text[start:end] for start, end in prompt.literal}, key=len, reverse=True)
    splitter = re.compile(f"({'|'.join(map(re.escape, markers))})")
    old, new = splitter.split(prompt.text), splitter.split(text)  # markers are at the odd places
    typed = set(prompt.literal)
    was_typed = {place for place, span in enumerate(_spans(old)) if span in typed}
    is_typed = _followed(old, new, was_typed)
    return replace(prompt, text=text, literal=tuple(map(_spans(new).__getitem__, sorted(is_typed))))


def _followed(old: list[str], new: list[str], typed: set[int]) -> set[int]:
    """Where in doubt, a marker counts as typed."""
    if old[1::2] == new[1::2]:
        return typed
    moved: dict[int, int] = {}
    if len(old) + len(new) <= _MOST_COMPARED:
        for start, new_start, size in difflib.SequenceMatcher(None, old, new, False).get_matching_blocks():
            if size > 1:  # a marker alone could be any of its kind
                moved |= {start + step: new_start + step for step in range(size)}
    lost, matched = {old[place] for place in typed - moved.keys()}, set(moved.values())
    doubtful = {place for place in range(1, len(new), 2) if place not in matched and new[place] in lost}
    return {moved[place] for place in typed & moved.keys()} | doubtful


def _spans(pieces: list[str]) -> list[Span]:
    return [Span(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(map(len, pieces))])]
