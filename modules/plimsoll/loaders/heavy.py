"""The half of a loader that runs in a child process. It holds weights and caches, and no more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.core.work import Work
from plimsoll.options.load import LoadOptions

Scores = NDArray[np.float32]

# A sequence of an encoder-decoder model is its source, this token, and then the decoder's tokens.
END_OF_SOURCE = -1
# The most guessed tokens in one `forward`.
MOST_DRAFTED = 15

State = NDArray[np.uint8]


class Tokenizer(Protocol):
    @property
    def info(self) -> TokenizerInfo: ...

    @property
    def size(self) -> int:
        """One more than its highest token. A model's vocabulary may be padded beyond that."""

    @property
    def bos_id(self) -> int | None: ...

    @property
    def end_ids(self) -> frozenset[int]:
        """Every token that ends a reply, from whichever of the model's files."""

    @property
    def suppressed_ids(self) -> frozenset[int]:
        """Tokens that the model's files say it must never write."""

    @property
    def control_tokens(self) -> Mapping[int, str]:
        """The text of each, such as <|im_end|>."""

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        """Markers in the text become their tokens."""

    def piece(self, token: int) -> bytes:
        """What it adds in the middle of a text: perhaps part of a character; nothing if a control token."""


@dataclass(frozen=True)
class Step:
    """Tokens to append to a sequence. A sequence has at most one step in a call."""

    seq: int
    tokens: Sequence[int]
    wants_logits: bool  # those after its last token
    # How many of its last tokens are guesses. The logits before each of them are wanted too.
    drafted: int = 0

    @property
    def outputs(self) -> int:
        """How many of its last tokens give logits."""
        return self.drafted + 1 if self.wants_logits else 0


@dataclass(frozen=True)
class Head:
    """All the logits of a row that are above a floor, and what the others come to."""

    tokens: NDArray[np.intp]  # ascending
    values: Scores  # the caller may change them
    floor: float
    rest: float  # the sum of exp((logit - floor) / temperature) over the others; NaN if any logit is


class Logits(Protocol):
    """Valid until the next `forward`. Lazy, so that a GPU need not copy a vocabulary for each token."""

    def best(self) -> tuple[int, float]:
        """The likeliest token and its logit, which is NaN if any logit is."""

    def head(self, temperature: float) -> Head | None:
        """The few hundred highest. None where the whole row is at hand anyway."""

    def expect_head(self, temperature: float) -> None:
        """Says that `head` will be asked, so that rows at different temperatures still share one wait."""

    def all(self) -> Scores:
        """A copy that the caller may change."""


class ArrayLogits:
    """Logits that are already in main memory."""

    def __init__(self, values: Scores) -> None:
        self._values = values

    def best(self) -> tuple[int, float]:
        token = int(self._values.argmax())
        return token, float(self._values[token])

    def head(self, temperature: float) -> Head | None:
        return None

    def expect_head(self, temperature: float) -> None:
        """There is nothing to wait for."""

    def all(self) -> Scores:
        return self._values.copy()


@dataclass(frozen=True)
class LoadReport:
    options: LoadOptions  # as they really are, with nothing that the loader takes left automatic
    device: str
    notices: tuple[str, ...] = ()
    # For an encoder-decoder model, the tokens that the decoder starts from. Otherwise empty.
    decoder_start: tuple[int, ...] = ()
    # Where positions are a learned table, its size: the limit of one sequence (or source, or decoder's part).
    max_positions: int | None = None
    # Of a prompt. Larger where a step has a high fixed cost, such as sending weights to the GPU.
    smallest_chunk: int = 2
    # Whether a step may have drafted tokens, and `rewind` can always take those back.
    checks_drafts: bool = False
    # Where a step's rows attend apart: the length of context at which one more row costs twice as much.
    rows_double_at: int | None = None
    # The context is so long that positions turn otherwise than in a short one (LongRoPE).
    long_positions: bool = False
    # A fork soon holds its own copy of the keys and values, so that beams do not share their prompt's.
    forks_copy: bool = False
    sees: bool = False
    why_blind: str = ""  # where its files promise that it sees


class Model(Protocol):
    """Holds sequences numbered from 0 to n_seq - 1.

    The caller keeps their tokens within n_ctx in all, counting once a prompt that beams share, and the
    tokens of one `forward` within n_batch.
    """

    @property
    def report(self) -> LoadReport: ...

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def vocabulary_size(self) -> int: ...

    def forward(self, steps: Sequence[Step]) -> list[Logits]:
        """Each step's `outputs`, in order. After an exception the steps' sequences are dropped."""

    def rewind(self, seq: int, keep: int) -> bool:
        """Forgets all after the first `keep` tokens (some, not all). False, with no change, if it cannot."""

    @property
    def always_rewinds(self) -> bool:
        """False for recurrent and sliding-window caches. Only those are asked for snapshots."""

    def snapshot(self, seq: int) -> object:
        """What `rewind` could not bring back. It must stay as it is, however often it is restored."""

    def restore(self, seq: int, keep: int, snapshot: object) -> None:
        """Cuts a sequence back to `keep` tokens, given a snapshot of any sequence that held just those."""

    def export(self, seq: int) -> State | None:
        """A copy of a sequence's whole state, for a file. None if this kind of cache has no such form."""

    def adopt(self, seq: int, length: int, state: State) -> None:
        """Gives an empty sequence the `length` tokens of an export by a model of the same identity.

        The context must have room for them. After an exception the sequence is dropped.
        """

    def fork(self, source: int, target: int) -> None:
        """Makes the empty sequence `target` a copy of `source`."""

    def drop(self, seq: int) -> None:
        """Empties a sequence. Never fails."""


@runtime_checkable
class Tiling(Protocol):
    """A model that reads much faster in chunks too long to wait for, and can drop one halfway."""

    @property
    def tile(self) -> int:
        """The length from which chunks are faster, or 0."""

    def read_unless(self, step: Step, is_wanted_elsewhere: Callable[[], bool]) -> bool:
        """A `forward` without logits. False, with no change, if it gave way."""


LoadModel = Callable[[ModelFacts, LoadOptions, Hardware, Work], Model]
