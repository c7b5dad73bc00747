"""Checks the model's answer against what it read: cites it, and says what it got wrong or left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.documents.citing import Citer, Evidence, all_passages
from plimsoll.documents.desk import Desk
from plimsoll.documents.places import passage_at
from plimsoll.documents.quotes import check_quoted, figures
from plimsoll.documents.results import Citation, Notes
from plimsoll.documents.survey import name_parts
from plimsoll.documents.task import Plan
from plimsoll.documents.terms import term_set

_LONGEST_NAMED_QUOTE = 80


@dataclass(frozen=True)
class Conclusion:
    text: str
    citations: tuple[Citation, ...]
    notices: tuple[str, ...]


def conclude(desk: Desk, plan: Plan, notes: Sequence[Notes], written: str, is_complete: bool) -> Conclusion:
    if plan.task.has_fixed_form:  # which marks and additions would break
        return Conclusion(written, (), ())
    quotes = _quotes(plan, notes)
    citer = Citer(_evidence(desk, plan, notes) or quotes, plan.task.request, written)
    text = citer.marked_answer()
    notices = _false_quotes(plan, written)
    if not is_complete:
        return Conclusion(text, citer.citations, tuple(notices))
    said = term_set(written)

    def is_used(quote: Evidence) -> bool:
        held = term_set(quote.text)
        is_reflected = citer.has_cited(quote.passage) or 2 * len(held & said) > len(held)
        return is_reflected and figures(held) <= said

    unused = [quote for quote in quotes if not is_used(quote)]
    if desk.wording.searches:
        if others := sum(not desk.topic.is_in(quote.text) for quote in unused):
            notices.append(f"The answer does not use {others:,} of the {len(quotes):,} quotes in the notes.")
    elif citer.citations and (
        silent := [one.part for one in notes if one.text and not citer.has_cited(plan.passages[one.part])]
    ):
        notices.append(f"The answer cites nothing from the notes on {name_parts(silent)}.")
    if dropped := [quote for quote in unused if desk.topic.is_in(quote.text)]:
        lines = [f"- {_inert(quote.text)} {citer.mark(quote.passage)}" for quote in dropped]
        text = "\n".join([f"{text}\n\nAlso found in the text:\n", *lines]).lstrip()
    return Conclusion(text, citer.citations, tuple(notices))


def _evidence(desk: Desk, plan: Plan, notes: Sequence[Notes]) -> list[Evidence]:
    """Nothing for a search, which cites its quotes."""
    task = plan.task
    if plan.method == "parts":
        return [Evidence(plan.passages[one.part], one.text) for one in notes if not desk.wording.searches]
    if plan.method == "whole":
        return all_passages(task.documents)
    return [Evidence(passage, task.source(passage)) for passage in plan.passages]


def _quotes(plan: Plan, notes: Sequence[Notes]) -> list[Evidence]:
    """Each once, although it may lie in the overlap of two parts."""
    found: dict[tuple[int, int], Evidence] = {}
    for one in notes:
        document = plan.passages[one.part].document
        for quote in one.quotes:
            passage = passage_at(plan.task.documents, document, quote.start, quote.end, one.part)
            found.setdefault((document, quote.end), Evidence(passage, quote.text))
    return list(found.values())


def _false_quotes(plan: Plan, written: str) -> list[str]:
    missing = check_quoted(written, plan.task.request).unverified
    for passage in plan.passages:
        if missing:
            missing = check_quoted(
                "\n".join(f"“{quote}”" for quote in missing), plan.task.source(passage)
            ).unverified
    named = [
        quote if len(quote) <= _LONGEST_NAMED_QUOTE else f"{quote[:_LONGEST_NAMED_QUOTE]}…"
        for quote in missing
    ]
    return [f"The answer quotes “{quote}”, which is not in the text that was read." for quote in named]


def _inert(quote: str) -> str:
    """The answer is Markdown, and a document's words must not become a link, an image or a citation."""
    return re.sub(r"([\\\[\]<`])", r"\\\1", quote)
