"""Which guesses, if any, to add to a reply's next step."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from plimsoll.loaders.heavy import MOST_DRAFTED
from plimsoll.loaders.sight import is_cell
from plimsoll.worker.drafting.costs import Costs
from plimsoll.worker.drafting.draft_model import DraftModel
from plimsoll.worker.drafting.lookup import Lookup
from plimsoll.worker.drafting.odds import Odds

_DRAFT_MODEL_PRIOR = 0.7


@dataclass(frozen=True)
class Drafting:
    costs: Costs
    draft_model: DraftModel | None = None

    @property
    def draft_model_pays(self) -> bool:
        return bool(self.costs.best_draft([_DRAFT_MODEL_PRIOR] * MOST_DRAFTED, self.costs.draft_model).count)


class Guesser:
    """For one reply. It reads no clock, so that the same reply always gets the same steps."""

    def __init__(self, drafting: Drafting, vocabulary_size: int) -> None:
        self._costs = drafting.costs
        self._model = drafting.draft_model
        self._vocabulary_size = vocabulary_size
        self._lookup = Lookup()
        self._model_odds = Odds()
        self._unscored: tuple[int, list[int]] = (0, [])  # the draft model's last guesses, and their place

    def guesses(self, lane: Sequence[int], most: int) -> list[int]:
        self._lookup.follow(lane)
        if not (self._lookup.has_match or self._model):
            return []
        costs = self._costs.at(len(lane))
        looked_up = costs.best_draft(self._lookup.chances(most))
        if self._model:
            self._score_model(lane)
            drafted = costs.best_draft(
                [self._model_odds.chance(_DRAFT_MODEL_PRIOR)] * most, costs.draft_model
            )
            if drafted.gain > looked_up.gain and (guesses := self._model.guesses(lane, drafted.count)):
                self._unscored = (len(lane), guesses)
                return list(itertools.takewhile(lambda token: token < self._vocabulary_size, guesses))
        guesses = self._lookup.guesses(lane, looked_up.count)
        return list(itertools.takewhile(lambda token: not is_cell(token), guesses))

    def _score_model(self, lane: Sequence[int]) -> None:
        (place, guesses), self._unscored = self._unscored, (0, [])
        if not guesses:
            self._model_odds.fade()  # so that a model that was given up gets another try
        for guess, token in zip(guesses, lane[place : place + len(guesses)], strict=False):
            self._model_odds.record(guess == token)
            if guess != token:
                break
