"""How often a kind of guess has lately been right."""

_PRIOR_WEIGHT = 4.0
_MEMORY = 0.98


class Odds:
    def __init__(self) -> None:
        self._right = 0.0
        self._tried = 0.0

    def chance(self, prior: float) -> float:
        return (self._right + prior * _PRIOR_WEIGHT) / (self._tried + _PRIOR_WEIGHT)

    def record(self, was_right: bool) -> None:
        self.fade()
        self._right += was_right
        self._tried += 1

    def fade(self) -> None:
        """Back towards the prior, since a reply may turn from quoting to prose and back."""
        self._right *= _MEMORY
        self._tried *= _MEMORY
