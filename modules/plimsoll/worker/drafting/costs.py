"""What a wider step costs on this computer, and so how many guesses are worth checking."""

import contextlib
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import psutil

from plimsoll.core.errors import PlimsollError
from plimsoll.core.files import write_atomically
from plimsoll.loaders.heavy import MOST_DRAFTED, Model, Step

_GUESSES = (1, 3, 7, MOST_DRAFTED)  # kernels are best at steps of 2, 4, 8 and 16 rows
_LEAST_GAIN = 1.1  # since costs and odds are only estimates
_OPENING = tuple(range(8))
_GLANCE_SECONDS, _BUSY_PERCENT = 0.05, 25
_MOST_TRIES = 5
_SECONDS_PER_WIDTH = 0.25
_SLOWEST_STEP = 2.0  # beyond this the model is being swapped, and timing it would take minutes


@dataclass(frozen=True)
class Draft:
    count: int = 0
    gain: float = _LEAST_GAIN  # the expected speed, over that without it


@dataclass(frozen=True)
class Costs:
    """In plain steps of the model."""

    checking: Mapping[int, float]  # by the number of guesses
    draft_model: float = 0.0  # for each of its guesses
    disturbed: bool = False  # other programs were busy when they were measured
    rows_double_at: int | None = None  # as in LoadReport

    def at(self, length: int) -> "Costs":
        """After that many tokens. They are measured after a few, since a long prompt would take too long."""
        if not (self.rows_double_at and self.checking):
            return self
        widest = max(self.checking)
        attention = (self.checking[widest] - 1) / widest * length / self.rows_double_at
        checking = {n: (cost + (n + 1) * attention) / (1 + attention) for n, cost in self.checking.items()}
        return replace(self, checking=checking)

    def best_draft(self, chances: Iterable[float], per_guess: float = 0.0) -> Draft:
        """`chances` are those of each guess being right if all before it are."""
        best, all_right, tokens = Draft(), 1.0, 1.0
        for count, chance in enumerate(chances, 1):
            all_right *= chance
            tokens += all_right
            if (cost := self.checking.get(count)) and (
                gain := tokens / (cost + per_guess * count)
            ) > best.gain:
                best = Draft(count, gain)
        return best


def known_costs(model: Model, draft_model: Model | None, file: Path | None) -> Costs:
    """Measured once and kept: a step's width moves its logits a little, and a seed must keep its text."""
    if file:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            kept = json.loads(file.read_bytes())
            checking = {int(count): float(cost) for count, cost in kept["checking"].items()}
            costs = Costs(checking, float(kept["draft_model"]), bool(kept["disturbed"]))
            if not costs.disturbed or _others_are_busy():
                return costs
    disturbed = _others_are_busy()
    costs = replace(measure_costs(model, draft_model), disturbed=disturbed or _others_are_busy())
    if file and costs.checking:
        with contextlib.suppress(PlimsollError):
            write_atomically(file, json.dumps(asdict(costs)))
    return costs


def measure_costs(model: Model, draft_model: Model | None = None) -> Costs:
    """The models' first sequences must be empty."""
    options = model.report.options
    room = min(options.n_batch, (model.report.max_positions or options.n_ctx or 0), options.n_ctx or 0)
    if room <= len(_OPENING) + MOST_DRAFTED:
        return Costs({})
    plain = _seconds(model, 0)
    if plain > _SLOWEST_STEP:
        return Costs({})
    seconds = {}
    for count in _GUESSES:
        seconds[count] = _seconds(model, count)
        if count > 1 and seconds[count] > plain * (count + 1):
            break  # rows cost as much together as apart
    counts = list(seconds)
    for before, count, after in zip(counts, counts[1:], counts[2:], strict=False):
        # Above the line between its neighbours, it was disturbed.
        slope = (seconds[after] - seconds[before]) / (after - before)
        seconds[count] = min(seconds[count], seconds[before] + slope * (count - before))
    plain = min(plain, _seconds(model, 0))
    checking = {count: round(max(1.0, taken / plain), 2) for count, taken in seconds.items()}
    return Costs(checking, round(_seconds(draft_model, 0) / plain, 2) if draft_model else 0.0)


def _others_are_busy() -> bool:
    return bool(psutil.cpu_percent(_GLANCE_SECONDS) > _BUSY_PERCENT)


def _seconds(model: Model, guesses: int) -> float:
    """The least of a few tries, since other programs only ever add time."""
    model.forward([Step(0, _OPENING, False)])
    tries: list[float] = []
    while len(tries) < 2 or (len(tries) < _MOST_TRIES and sum(tries) < _SECONDS_PER_WIDTH):
        started = time.perf_counter()
        model.forward([Step(0, range(guesses + 1), True, guesses)])[-1].best()
        tries.append(time.perf_counter() - started)
        model.rewind(0, len(_OPENING))
        if tries[-1] > _SLOWEST_STEP:
            break
    model.drop(0)
    return min(tries)
