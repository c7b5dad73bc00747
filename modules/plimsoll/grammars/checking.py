"""Whether a grammar can be enforced, as far as can be told without a model."""

import functools
import re
from contextlib import closing

from plimsoll.core.errors import PlimsollError
from plimsoll.core.reply_form import Grammar
from plimsoll.grammars.lark import NOUNS, check_length, to_lark
from plimsoll.processes.child import ChildDied
from plimsoll.processes.service import Service

# llguidance recurses once for each level of rules and brackets, and some thousands overflow its stack.
# A grammar with more of them than this, or a long one, is tried in a process of its own.
_SAFE_PARTS = 500
_SAFE_LENGTH = 20_000
_TIME_LIMIT_SECONDS = 20


@functools.lru_cache(maxsize=64)
def check_grammar(grammar: Grammar) -> tuple[str, ...]:
    """Raises a PlimsollError that names the keyword or line. Returns notices of hints left out."""
    check_length(grammar)  # before a process is started for it
    if len(grammar.source) <= _SAFE_LENGTH and sum(map(grammar.source.count, "{[(:")) <= _SAFE_PARTS:
        return _Trial().run(grammar)
    trial = Service(f"{__name__}:_Trial", role="The grammar's trial")
    try:
        with closing(trial):
            notices: tuple[str, ...] = trial.call("run", grammar, timeout=_TIME_LIMIT_SECONDS)
    except TimeoutError:
        raise PlimsollError(
            f"The {NOUNS[grammar.kind]} takes over {_TIME_LIMIT_SECONDS} seconds to check. Simplify it."
        ) from None
    except ChildDied:
        raise PlimsollError(
            f"The {NOUNS[grammar.kind]} is too large or too deeply nested to enforce. Simplify it."
        ) from None
    return notices


def refusal(grammar: Grammar, report: str) -> PlimsollError:
    """From llguidance's report, which speaks of the Lark that it was given and quotes all of it."""
    place = re.match(r"(?:at )?(\d+)\(\d+\): ", report)
    cause = re.split(r"\n +\d+ \| |\n<non-verbose", report[place.end() if place else 0 :])[0]
    cause = cause.removeprefix("failed to compile JSON schema: ")
    if pattern := re.search(r"regex parse error:\n *(.*)\n(?s:.*)error: (.*)", cause):
        cause = pattern[2] if grammar.kind == "regex" else f"in the pattern {pattern[1][:80]}, {pattern[2]}"
    elif "coerce_one_of" in cause:
        cause = "the choices of a oneOf may overlap. Use anyOf, or give each a const that tells it apart"
    elif "lookarounds not supported" in cause:
        cause = r"\b, and anchors inside a pattern, are not supported"
    elif "ff_tokens" in cause:
        cause = "it dictates text without end. Look for a rule that has no way out"
    cause = cause.partition("; following special tokens")[0]
    line = f" (line {place[1]})" if place and grammar.kind == "lark" else ""
    cause = " ".join(cause.split())[:300].rstrip(".")
    return PlimsollError(f"The {NOUNS[grammar.kind]} cannot be enforced{line}: {cause}.")


class _Trial:
    def run(self, grammar: Grammar) -> tuple[str, ...]:
        from llguidance import LLMatcher

        lark = to_lark(grammar)
        failed, reports = LLMatcher.validate_grammar_with_warnings(LLMatcher.grammar_from_lark(lark.text))
        if failed:
            raise refusal(grammar, reports[0])
        return lark.notices
