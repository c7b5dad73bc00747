"""Reporting how likely the model found a token, and what else it had in mind."""

from plimsoll.core.events import TokenLogprob
from plimsoll.loaders.heavy import Scores
from plimsoll.worker.sampling.candidates import Candidates
from plimsoll.worker.spelling import Spelling


def describe(token: int, logprobs: Scores, alternatives: int, spell: Spelling) -> TokenLogprob:
    def entry(token: int, others: tuple[TokenLogprob, ...] = ()) -> TokenLogprob:
        return TokenLogprob(token, spell(token), float(logprobs[token]), others)

    likeliest = Candidates(logprobs).best(alternatives).possible().tokens.tolist() if alternatives else []
    return entry(token, tuple(sorted(map(entry, likeliest), key=lambda other: -other.logprob)))
