"""The grammar of a reply that must be a call, or that must be either a call or an answer of a given form."""

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.prompts.calls.call_format import CallFormat, literal
from plimsoll.prompts.calls.tools import Offer

# A small model that is forced to call may otherwise never stop.
MOST_FORCED_CALLS = 16


def calls_grammar(
    offer: Offer, call_format: CallFormat, answer: Grammar | None, answer_opens: str
) -> Grammar:
    reply = call_format.reply_rule(1 if offer.one_call else MOST_FORCED_CALLS)
    rules = [
        "call: " + "\n    | ".join(call_format.call_rule(tool) for tool in offer.callable.values()),
        *call_format.shared_rules,
    ]
    if answer and not offer.forced:
        reply += f" | {literal(answer_opens)} {_nested(answer)}"
    return Grammar("lark", "\n".join([f"start: {reply}", *rules, ""]))


def _nested(grammar: Grammar) -> str:
    from llguidance.gbnf_to_lark import gbnf_to_lark

    if grammar.kind == "json_schema":
        return f"%json {grammar.source}"
    if grammar.kind == "regex":
        from llguidance import regex_to_lark

        return f"/{regex_to_lark(grammar.source, '')}/"
    try:
        source = gbnf_to_lark(grammar.source) if grammar.kind == "gbnf" else grammar.source
    except Exception as error:
        raise PlimsollError(f"The grammar cannot be read: {error}") from error
    return f"%lark {{\n{source}\n}}"
