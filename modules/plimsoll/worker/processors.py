"""Extensions' logits processors. One that fails is dropped, and the reply goes on without it."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import ProcessorFailed
from plimsoll.core.extension_code import forget_modules, place_of
from plimsoll.extension.logits import Tokenizer, Tokens
from plimsoll.loaders.heavy import ArrayLogits, Logits, Model, Scores
from plimsoll.worker.protocol import Processor
from plimsoll.worker.sampling.candidates import LARGEST_LOGIT, require_sound
from plimsoll.worker.sampling.sampler import Sampler


class ProcessorImports:
    """Modules stay imported from one reply to the next, until an extension is switched on or off."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._revisions: dict[Path, int] = {}

    def start(self, processor: Processor) -> Callable[[Tokens, Scores], Any]:
        if folder := processor.code.folder:
            if self._revisions.get(folder, processor.revision) != processor.revision:
                forget_modules(folder)
            self._revisions[folder] = processor.revision
        tokenizer: Tokenizer = _PublicTokenizer(self._model)
        function: object = processor.code.load()(json.loads(processor.settings), tokenizer)
        if not callable(function):
            raise PlimsollError(f"It gave {type(function).__name__} where a function was wanted.")
        return function


class Processors:
    """Those of one reply."""

    def __init__(
        self,
        wanted: Sequence[Processor],
        imports: ProcessorImports,
        prompt: Sequence[int],
        report: Callable[[ProcessorFailed], None],
    ) -> None:
        self.notices: tuple[str, ...] = ()
        self._prompt = prompt
        self._report = report
        self._failed: set[str] = set()
        self._started: list[tuple[Processor, Callable[[Tokens, Scores], Any]]] = []
        for processor in wanted:
            if processor.code.extension not in self._failed:
                with self._guard(processor):
                    self._started.append((processor, imports.start(processor)))

    @property
    def are_running(self) -> bool:
        return bool(self._started)

    def apply(self, logits: Logits, lane: Sequence[int], sampler: Sampler) -> Logits:
        """`logits` stay as they are: they may be kept for the next reply, or be reported."""
        if not self._started:
            return logits
        scores = logits.all()
        require_sound(float(scores.max()))  # or an extension would be blamed for the model's NaN
        # An encoder-decoder's lane has more than the prompt before the reply.
        tokens = Tokens([*self._prompt, *lane[len(lane) - sampler.position :]], len(self._prompt))
        for processor, function in self._started:
            if processor.code.extension not in self._failed:
                with self._guard(processor):
                    result = function(tokens, row := scores.copy())
                    scores = _checked(row if result is None else result, len(scores))
        if scores.min() == -np.inf and sampler.penalised(scores.copy()).max() == -np.inf:
            names = ", ".join(dict.fromkeys(processor.code.extension for processor, _ in self._started))
            self.notices = (
                f"The logits processors of {names} were passed over where they allowed only tokens "
                "that the options or the grammar forbid.",
            )
            return logits
        return ArrayLogits(scores)

    @contextmanager
    def _guard(self, processor: Processor) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # such as SystemExit; a child gets no KeyboardInterrupt from outside
            code = processor.code
            self._failed.add(code.extension)
            self._started = [each for each in self._started if each[0].code.extension != code.extension]
            lacks_module = isinstance(error, ModuleNotFoundError)
            self._report(
                ProcessorFailed(code.extension, code.target, _words(error, code.folder), lacks_module)
            )


class _PublicTokenizer:
    def __init__(self, model: Model) -> None:
        self.size = model.vocabulary_size
        self.end_ids = model.tokenizer.end_ids
        self._tokenizer = model.tokenizer
        self._spelled = model.tokenizer.size  # a vocabulary may be padded beyond it

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, False)

    def decode(self, tokens: Iterable[int]) -> str:
        return b"".join(map(self.piece, tokens)).decode(errors="replace")

    def piece(self, token: int) -> bytes:
        if not 0 <= token < self.size:  # llama.cpp would end the process
            raise IndexError(f"this model has no token {token}: its ids run from 0 to {self.size - 1:,}")
        return self._tokenizer.piece(int(token)) if token < self._spelled else b""


def _checked(result: object, size: int) -> Scores:
    """A copy, within the range that the samplers can take."""
    if not isinstance(result, np.ndarray):
        raise PlimsollError(f"It gave {type(result).__name__} where a NumPy array or None was wanted.")
    if result.shape != (size,) or result.dtype.kind not in "fiu":
        raise PlimsollError(
            f"It gave {result.dtype} of shape {result.shape} where numbers of shape ({size},) were wanted."
        )
    with np.errstate(over="ignore"):
        scores = np.array(result, dtype=np.float32)
    top = scores.max()
    if np.isnan(top):
        raise PlimsollError("It left NaN among the logits.")
    if top <= -LARGEST_LOGIT:
        raise PlimsollError("It forbade every token.")
    if top >= LARGEST_LOGIT:  # such as infinity, to force a token
        return np.where(scores == top, np.float32(0), np.float32(-np.inf))
    scores[scores <= -LARGEST_LOGIT] = -np.inf
    return scores


def _words(error: BaseException, folder: Path | None) -> str:
    """The error itself cannot go to the app: it may not pickle, and its traceback never does."""
    words = ""
    with suppress(Exception):
        words = str(error).strip()
    if isinstance(error, PlimsollError):
        return words
    if not isinstance(error, ModuleNotFoundError):
        words = f"{type(error).__name__}: {words}".strip(": ").rstrip(".")
    return words + place_of(error, folder)
