"""Guessing with a small model that has the same vocabulary."""

from collections.abc import Sequence

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.heavy import Logits, Model, Step
from plimsoll.worker.prefix_cache import shared_length

_COMPARED_TOKENS = 2000


class DraftModel:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._tokens: list[int] = []  # what it has evaluated

    def guesses(self, lane: Sequence[int], count: int) -> list[int]:
        """There are none while it is still catching up with `lane`."""
        report = self._model.report
        if len(lane) + count > (report.max_positions or report.options.n_ctx or 0):
            return []
        self._cut(shared_length(self._tokens, lane[:-1]))
        unread = list(lane[len(self._tokens) :])
        if max(unread) >= self._model.vocabulary_size:
            return []
        if len(unread) > (most := report.options.n_batch):
            self._run(Step(0, unread[:most], False))
            return []
        guesses: list[int] = []
        while len(guesses) < count:
            guesses.append(self._run(Step(0, unread, True))[0].best()[0])
            unread = guesses[-1:]
        return guesses

    def _run(self, step: Step) -> list[Logits]:
        try:
            logits = self._model.forward([step])
        except Exception:
            self._forget()
            raise
        self._tokens += step.tokens
        return logits

    def _forget(self) -> None:
        self._model.drop(0)
        self._tokens = []

    def _cut(self, keep: int) -> None:
        if keep == len(self._tokens) or (keep and self._model.rewind(0, keep)):
            del self._tokens[keep:]
        else:
            self._forget()


def require_suitable(draft: Model, name: str, target: Model) -> None:
    way_out = "Choose a small model of the same family, or leave the draft model out."
    if not draft.report.checks_drafts:
        raise PlimsollError(f"{name} cannot be a draft model, as its cache cannot go back. {way_out}")
    ours, theirs = target.tokenizer, draft.tokenizer
    shared = min(ours.size, theirs.size)
    compared = range(0, shared, max(1, shared // _COMPARED_TOKENS))
    # A few control tokens may differ within a family.
    if sum(ours.piece(token) != theirs.piece(token) for token in compared) > len(compared) / 20:
        raise PlimsollError(
            f"{name} cannot be this model's draft model, as its vocabulary differs. {way_out}"
        )
