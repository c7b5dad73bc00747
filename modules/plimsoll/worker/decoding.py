"""How a reply grows by one token."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from plimsoll.core.events import FinishReason
from plimsoll.loaders.heavy import Logits, Tokenizer
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.processors import Processors
from plimsoll.worker.reply import Reply
from plimsoll.worker.sampling.candidates import to_logprobs
from plimsoll.worker.sampling.logprobs import describe
from plimsoll.worker.sampling.sampler import Sampler


@dataclass(frozen=True)
class Advance:
    parents: Sequence[int]  # for each lane, the lane of the last round that it continues
    finish: FinishReason | None


class Decoder(Protocol):
    """A lane is a list of tokens, prompt included, with a sequence in the model. All are equally long.

    A decoder adds each token to its Reply once that token is certain.
    """

    @property
    def width(self) -> int:
        """The most lanes that it will have from now on."""

    @property
    def lanes(self) -> Sequence[list[int]]: ...

    def narrow(self, width: int) -> None:
        """From the next `advance` on it keeps no more lanes than this."""

    def advance(self, logits: Sequence[Logits], limit: FinishReason | None) -> Advance:
        """Takes each lane's logits, and adds a token to each. With a `limit`, this round must be the last."""

    def settle(self) -> None:
        """No round follows: completes the Reply with the best that it has."""


class SingleLane:
    """Greedy decoding or sampling."""

    width = 1

    def __init__(
        self,
        options: SamplingOptions,
        opening: Sequence[int],
        tokenizer: Tokenizer,
        processors: Processors,
        sampler: Sampler,
        reply: Reply,
    ) -> None:
        self.lanes = [list(opening)]
        self._alternatives = options.logprobs
        self._tokenizer = tokenizer
        self._processors = processors
        self._sampler = sampler
        self._reply = reply

    def narrow(self, width: int) -> None:
        """It is as narrow as can be."""

    def expect(self, logits: Logits) -> None:
        if not self._processors.are_running:
            self._sampler.expect(logits)

    def advance(self, logits: Sequence[Logits], limit: FinishReason | None) -> Advance:
        token = self._sampler.choose(self._processors.apply(logits[0], self.lanes[0], self._sampler))
        if token in self._tokenizer.end_ids:
            return Advance([0], "end")
        self._sampler = self._sampler.after(token)
        self.lanes[0].append(token)
        logprob = None
        if self._alternatives is not None:
            logprob = describe(token, to_logprobs(logits[0].all()), self._alternatives, self._reply.spell)
        self._reply.add(token, logprob)
        if self._reply.stop_string:
            return Advance([0], "stop_string")
        return Advance([0], "end" if self._sampler.is_finished else limit)

    def settle(self) -> None:
        """Each token was certain at once."""
