"""Looking at which tokens could come next, in place of writing one."""

from collections.abc import Sequence

from plimsoll.core.events import FinishReason, TokenLogprob
from plimsoll.loaders.heavy import Logits
from plimsoll.worker.decoding import Advance
from plimsoll.worker.processors import Processors
from plimsoll.worker.protocol import Survey
from plimsoll.worker.reply import Reply
from plimsoll.worker.sampling.candidates import Candidates, require_sound, to_logprobs
from plimsoll.worker.sampling.logprobs import describe
from plimsoll.worker.sampling.sampler import Sampler
from plimsoll.worker.spelling import Spelling


class Surveyor:
    """A decoder that chooses nothing. What it finds becomes the Reply's log-probabilities."""

    width = 1

    def __init__(
        self,
        survey: Survey,
        opening: Sequence[int],
        spell: Spelling,
        processors: Processors,
        sampler: Sampler,
        reply: Reply,
    ) -> None:
        self.lanes = [list(opening)]
        self._survey = survey
        self._spell = spell
        self._processors = processors
        self._sampler = sampler
        self._reply = reply

    def narrow(self, width: int) -> None:
        """It is as narrow as can be."""

    def advance(self, logits: Sequence[Logits], limit: FinishReason | None) -> Advance:
        if not (along := self._survey.along):
            self._list_likeliest(logits[0])
            return Advance([0], "end")
        found = self._reply.logprobs
        token = along[len(found)]
        found.append(describe(token, to_logprobs(logits[0].all()), self._survey.count, self._spell))
        self.lanes[0].append(token)
        return Advance([0], "end" if len(found) == len(along) else limit)

    def settle(self) -> None:
        """It writes nothing."""

    def _list_likeliest(self, logits: Logits) -> None:
        require_sound(logits.best()[1])
        if self._survey.after_samplers:
            left = self._sampler.candidates(self._processors.apply(logits, self.lanes[0], self._sampler).all)
            left = left.best(1) if self._sampler.greedy else left
        else:
            left = Candidates(logits.all())
        # The samplers may leave scores far beyond those of a sound model.
        logprobs = to_logprobs(left.scores - left.top_score())
        best = Candidates(logprobs, left.ids).best(self._survey.count).possible()
        ranked = sorted(
            zip(best.tokens.tolist(), best.scores.tolist(), strict=True), key=lambda each: -each[1]
        )
        self._reply.logprobs += [
            TokenLogprob(token, self._spell(token), logprob) for token, logprob in ranked
        ]
