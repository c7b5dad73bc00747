"""Choosing the next token."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from plimsoll.loaders.heavy import Head, Logits, Model, Scores
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.constraints.constraint import Constraint
from plimsoll.worker.sampling import penalties
from plimsoll.worker.sampling.candidates import LARGEST_LOGIT, Candidates, Indexes, NothingLeft, require_sound
from plimsoll.worker.sampling.chain import PENALTIES, Link, build_chain
from plimsoll.worker.sampling.head import HeadRoute
from plimsoll.worker.sampling.randomness import uniform
from plimsoll.worker.sampling.stage import Remembering


class _FixedRules:
    """Logit bias, the grammar and bans, which come before every sampler."""

    def __init__(self, options: SamplingOptions, model: Model) -> None:
        def known(tokens: Iterable[int]) -> Indexes:
            return np.array(sorted({t for t in tokens if 0 <= t < model.vocabulary_size}), dtype=np.intp)

        tokenizer = model.tokenizer
        banned = [*tokenizer.suppressed_ids, *options.banned_tokens]
        self._banned_at_first = known([*banned, *tokenizer.end_ids])
        self._banned_later = self._banned_at_first if options.ban_eos_token else known(banned)
        self._min_length = options.min_length
        self.biased = known(options.logit_bias)
        self._biases = np.array([options.logit_bias[token] for token in self.biased], dtype=np.float32)

    def banned(self, position: int) -> Indexes:
        return self._banned_at_first if position < self._min_length else self._banned_later

    def apply(self, candidates: Candidates, position: int, constraint: Constraint | None) -> Candidates:
        """With a constraint, the candidates are the whole vocabulary."""
        banned = self.banned(position)
        if len(self.biased):
            penalties.add(candidates, self.biased, self._biases)
        if constraint:
            allowed = constraint.allowed
            np.putmask(candidates.scores, ~allowed, -np.inf)
            if np.count_nonzero(allowed[banned]) == np.count_nonzero(allowed):
                return candidates  # the grammar outranks bans that would leave it nothing
        return penalties.forbid(candidates, banned)


@dataclass(frozen=True)
class Sampler:
    """For one place in one reply; `after` gives the next. What it draws depends on the seed and the place."""

    greedy: bool
    seed: int
    rules: _FixedRules
    chain: Sequence[Link]
    constraint: Constraint | None = None
    route: HeadRoute | None = None
    position: int = 0

    @classmethod
    def start(
        cls,
        options: SamplingOptions,
        seed: int,
        opening: Sequence[int],
        model: Model,
        constraint: Constraint | None = None,
    ) -> "Sampler":
        chain = build_chain(options, seed, opening, model)
        route = None if constraint else HeadRoute.of(options, chain)
        return cls(options.greedy, seed, _FixedRules(options, model), chain, constraint, route)

    @property
    def is_finished(self) -> bool:
        """The grammar allows nothing more, so the model need not be asked."""
        return bool(self.constraint and self.constraint.is_finished)

    def after(self, token: int) -> "Sampler":
        """`token` is one of the candidates that this sampler last had."""
        chain = [
            (name, stage.after(token) if isinstance(stage, Remembering) else stage)
            for name, stage in self.chain
        ]
        constraint = self.constraint and self.constraint.after(token)
        return Sampler(self.greedy, self.seed, self.rules, chain, constraint, self.route, self.position + 1)

    def expect(self, logits: Logits) -> None:
        """Says what `choose` will ask of them."""
        if self.route and self.route.is_open(self.position) and not self._takes_the_best:
            logits.expect_head(self.route.temperature)

    def choose(self, logits: Logits) -> int:
        if self._takes_the_best:
            token, logit = logits.best()
            require_sound(logit)
            fits = not self.constraint or self.constraint.allowed[token]
            if fits and token not in self.rules.banned(self.position):
                return token

        def read() -> Scores:
            scores = logits.all()
            require_sound(float(scores.max()))
            return scores

        candidates = self.by_head(logits) or self.candidates(read)
        if self.greedy:
            return candidates.token_at(int(candidates.scores.argmax()))
        return candidates.draw(uniform(self.seed, self.position, "token"))

    def by_head(self, logits: Logits) -> Candidates | None:
        """What `candidates` would give, if the head of the logits tells."""
        route = self.route
        if not (route and route.is_open(self.position) and (head := logits.head(route.temperature))):
            return None
        left = self._left_of(head, route)
        route.note(self.position, told=left is not None)
        return left

    def candidates(self, read: Callable[[], Scores]) -> Candidates:
        """What the whole chain leaves, of which one at least is possible. `read` gives a fresh copy."""
        with suppress(NothingLeft):
            return self._run(self.chain, read())
        try:
            # The cut-offs may have left only tokens that would repeat an n-gram. The ban outranks them.
            return self._run(sorted(self.chain, key=lambda link: link[0] != "no_repeat_ngram"), read())
        except NothingLeft:
            if not self.constraint:
                raise
            return self._run(self._allowing_repeats(), read())

    def penalised(self, scores: Scores) -> Scores:
        """With bias, bans and penalties, but no temperature and no cut-off. In place."""
        spare = scores.copy() if self.constraint else None
        self._penalise(self.chain, scores)
        if spare is not None and scores.max() == -np.inf:
            scores[:] = spare
            self._penalise(self._allowing_repeats(), scores)
        return scores

    @property
    def _takes_the_best(self) -> bool:
        return self.greedy and not self.chain and not len(self.rules.biased)

    def _left_of(self, head: Head, route: HeadRoute) -> Candidates | None:
        """Faults are left to the whole row, which has the messages and the ways out."""
        if not (len(head.tokens) and math.isfinite(head.rest) and abs(head.values.max()) < LARGEST_LOGIT):
            return None
        candidates = self.rules.apply(Candidates(head.values, head.tokens), self.position, None)
        ruled = len(self.rules.biased) + len(self.rules.banned(self.position))
        with suppress(NothingLeft), np.errstate(over="ignore", divide="ignore"):
            if left := route.run(self.chain, head, candidates, ruled):
                left.top_score()
                return left
        return None

    def _allowing_repeats(self) -> list[Link]:
        """For where a grammar demands one."""
        return [link for link in self.chain if link[0] != "no_repeat_ngram"]

    def _penalise(self, chain: Sequence[Link], scores: Scores) -> None:
        candidates = self.rules.apply(Candidates(scores), self.position, self.constraint)
        for name, stage in chain:
            if name in PENALTIES:
                with np.errstate(over="ignore"):
                    stage(candidates)

    def _run(self, chain: Sequence[Link], scores: Scores) -> Candidates:
        candidates = self.rules.apply(Candidates(scores), self.position, self.constraint)
        if self.constraint:
            candidates = candidates.possible()  # often a handful, which the chain is quick with
        # Both lead to minus infinity, which rightly stands for a token that cannot be drawn.
        with np.errstate(over="ignore", divide="ignore"):
            for _, stage in chain:
                candidates = stage(candidates)
        candidates.top_score()
        return candidates


def left_out(options: SamplingOptions, vocabulary_size: int) -> tuple[str, ...]:
    """A notice for each option that has no effect."""
    notices = []
    if options.penalty_alpha:
        notices.append("Plimsoll has no contrastive search, so penalty_alpha was left out.")
    if options.guidance_scale != 1:
        notices.append("Plimsoll has no classifier-free guidance, so guidance_scale was left out.")
    for name, tokens in (("logit_bias", options.logit_bias), ("custom_token_bans", options.banned_tokens)):
        if stray := [token for token in tokens if token >= vocabulary_size]:
            notices.append(
                f"{name} names the token {stray[0]}, but this model has only {vocabulary_size:,} tokens. "
                "Ids beyond those were left out."
            )
    return tuple(notices)
