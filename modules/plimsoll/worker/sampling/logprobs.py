"""Reporting how likely the model found a token, and what else it had in mind."""

from plimsoll.core.events import TokenLogprob
from plimsoll.loaders.heavy import Scores, Tokenizer
from plimsoll.worker.sampling.candidates import Candidates


def describe(token: int, logprobs: Scores, alternatives: int, tokenizer: Tokenizer) -> TokenLogprob:
    def entry(token: int, others: tuple[TokenLogprob, ...] = ()) -> TokenLogprob:
        return TokenLogprob(token, tokenizer.piece(token), float(logprobs[token]), others)

    likeliest = Candidates(logprobs).best(alternatives).possible().tokens.tolist() if alternatives else []
    return entry(token, tuple(sorted(map(entry, likeliest), key=lambda other: -other.logprob)))
