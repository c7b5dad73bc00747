"""The grammar of a reply that must be a call, or that must be either a call or an answer of a given form."""

from collections.abc import Iterable

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.grammars.checking import check_grammar
from plimsoll.grammars.lark import LONGEST_SOURCE, json_rule, to_lark
from plimsoll.prompts.calls.call_format import CallFormat, arguments_rule, literal
from plimsoll.prompts.calls.tools import Offer, Tool

# A small model that is forced to call may otherwise never stop.
MOST_FORCED_CALLS = 16


def calls_grammar(
    offer: Offer, call_format: CallFormat, answer: Grammar | None, answer_opens: str
) -> Grammar:
    """Raises a PlimsollError, which names the tool if one is the cause."""
    reply = call_format.reply_rule(1 if offer.one_call else MOST_FORCED_CALLS)
    if answer:
        check_grammar(answer)
        reply += f" | {literal(answer_opens)} %lark {{\n{to_lark(answer).text}\n}}"
    try:
        calls = " | ".join(map(call_format.call_rule, offer.callable.values()))
        grammar = Grammar("lark", "\n".join([f"start: {reply}", f"call: {calls}", *call_format.shared_rules]))
        if len(grammar.source) <= LONGEST_SOURCE:
            check_grammar(grammar)
            return grammar
    except PlimsollError:
        _blame(offer.callable.values())
        raise
    raise PlimsollError(
        f"Forcing a call to these {len(offer.callable):,} tools takes a grammar of {len(grammar.source):,} "
        f"characters, and the limit is {LONGEST_SOURCE:,}. Offer fewer, or name one in tool_choice."
    )


def unenforced(offer: Offer) -> tuple[str, ...]:
    """Notes on the keywords that were left out for the tools that are not strict."""
    return tuple(
        f"In the parameters of {tool.name}: {notice}"
        for tool in offer.callable.values()
        for notice in json_rule(dict(tool.parameters), tool.strict).notices
    )


def not_held(offer: Offer) -> tuple[str, ...]:
    """A note for a reply without a grammar, if a tool asked for one."""
    note = 'Strict tools are held to their schemas only when tool_choice is "required" or names one.'
    return (note,) if any(tool.strict for tool in offer.callable.values()) else ()


def _blame(tools: Iterable[Tool]) -> None:
    for tool in tools:
        try:
            check_grammar(Grammar("lark", f"start: {arguments_rule(tool)}"))
        except PlimsollError as error:
            raise PlimsollError(f"In the parameters of {tool.name}: {error}") from None
