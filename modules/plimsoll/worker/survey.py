"""Looking at which tokens could come next, in place of writing one."""

from collections.abc import Sequence

from plimsoll.core.events import FinishReason, TokenLogprob
from plimsoll.loaders.heavy import Logits
from plimsoll.worker.decoding import Advance
from plimsoll.worker.protocol import Survey
from plimsoll.worker.reply import Reply
from plimsoll.worker.sampling.candidates import Candidates, require_sound, to_logprobs
from plimsoll.worker.sampling.sampler import Sampler
from plimsoll.worker.spelling import Spelling


class Surveyor:
    """A decoder of one round. The likeliest tokens become the Reply's log-probabilities, best first."""

    width = 1

    def __init__(
        self, survey: Survey, opening: Sequence[int], spell: Spelling, sampler: Sampler, reply: Reply
    ) -> None:
        self.lanes = [list(opening)]
        self._survey = survey
        self._spell = spell
        self._sampler = sampler
        self._reply = reply

    def narrow(self, width: int) -> None:
        """It is as narrow as can be."""

    def advance(self, logits: Sequence[Logits], limit: FinishReason | None) -> Advance:
        require_sound(logits[0].best()[1])
        if self._survey.after_samplers:
            left = self._sampler.candidates(logits[0].all)
            left = left.best(1) if self._sampler.greedy else left
        else:
            left = Candidates(logits[0].all())
        # The samplers may leave scores far beyond those of a sound model.
        logprobs = to_logprobs(left.scores - left.top_score())
        best = Candidates(logprobs, left.ids).best(self._survey.count).possible()
        ranked = sorted(
            zip(best.tokens.tolist(), best.scores.tolist(), strict=True), key=lambda each: -each[1]
        )
        self._reply.logprobs += [
            TokenLogprob(token, self._spell(token), logprob) for token, logprob in ranked
        ]
        return Advance([0], "end")

    def settle(self) -> None:
        """It writes nothing."""
