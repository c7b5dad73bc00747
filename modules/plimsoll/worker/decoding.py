"""How a reply grows by one token."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from plimsoll.core.events import FinishReason
from plimsoll.loaders.heavy import Logits, Model, Tokenizer
from plimsoll.worker.protocol import Generate
from plimsoll.worker.sampler import Sampler
from plimsoll.worker.text_stream import TextStream


@dataclass(frozen=True)
class Advance:
    text: str
    parents: Sequence[int]  # for each lane, the lane of the last round that it continues
    finish: FinishReason | None


class Decoder(Protocol):
    """A lane is a list of tokens, prompt included, with a sequence in the model. All are equally long."""

    @property
    def width(self) -> int:
        """The most lanes that it will have."""

    @property
    def lanes(self) -> Sequence[list[int]]: ...

    @property
    def reply(self) -> Sequence[int]:
        """Without the end token."""

    @property
    def stop_string(self) -> str | None: ...

    @property
    def notices(self) -> tuple[str, ...]: ...

    def advance(self, logits: Sequence[Logits], limit: FinishReason | None) -> Advance:
        """Takes each lane's logits, and adds a token to each. With a `limit`, this round must be the last."""

    def finish(self) -> str:
        """Text that it has held back."""


def make_decoder(request: Generate, opening: Sequence[int], model: Model) -> Decoder:
    """`opening` is what each lane starts with: the prompt, then any start of a decoder."""
    tokenizer = model.tokenizer
    banned = tokenizer.suppressed_ids | (tokenizer.end_ids if request.sampling.ban_eos_token else set())
    sampler = Sampler(request.sampling, request.seed, [t for t in banned if t < model.vocabulary_size])
    return SingleLane(request, opening, tokenizer, sampler)


class SingleLane:
    """Greedy decoding or sampling."""

    width = 1
    notices = ()

    def __init__(
        self, request: Generate, opening: Sequence[int], tokenizer: Tokenizer, sampler: Sampler
    ) -> None:
        self.lanes = [list(opening)]
        self.reply: list[int] = []
        self._tokenizer = tokenizer
        self._sampler = sampler
        self._stream = TextStream(request.sampling.stop)

    @property
    def stop_string(self) -> str | None:
        return self._stream.stopped_by

    def advance(self, logits: Sequence[Logits], limit: FinishReason | None) -> Advance:
        token = self._sampler.choose(logits[0], self.lanes[0])
        if token in self._tokenizer.end_ids:
            return Advance("", [0], "end")
        self.lanes[0].append(token)
        self.reply.append(token)
        text = self._stream.push(self._tokenizer.piece(token))
        return Advance(text, [0], "stop_string" if self.stop_string else limit)

    def finish(self) -> str:
        return self._stream.finish()
