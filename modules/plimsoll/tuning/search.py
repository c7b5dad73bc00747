"""Tries one option at a time, each on top of the best so far."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Protocol

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.memory.plan import Subject
from plimsoll.options.load import LoadOptions
from plimsoll.tuning.candidates import TUNED_OPTIONS, Candidate, Value, candidates
from plimsoll.tuning.measuring import Workload
from plimsoll.tuning.speed import Speed

_NOT_OF_A_TRIAL = "\nThe next message loads the model again."  # what the engine says after a crash


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    speed: Speed | None = None
    problem: str = ""  # with neither, its turn has not come
    is_best: bool = False


@dataclass(frozen=True)
class Sweep:
    option: str
    trials: tuple[Trial, ...]

    @property
    def title(self) -> str:
        return LoadOptions.declared()[self.option].about.label


@dataclass(frozen=True)
class Findings:
    device: str
    workload: Workload
    before: Speed
    after: Speed
    notices: tuple[str, ...] = ()  # of the load with the present options
    sweeps: tuple[Sweep, ...] = ()
    changes: Mapping[str, Value] = field(default_factory=dict)


class Timer(Protocol):
    def __call__(self, options: LoadOptions, rival: Speed, label: str, fraction: float) -> Speed:
        """Raises PlimsollError. `label` and `fraction` are for the progress bar."""


class Search:
    """`show` gets the findings as they grow."""

    def __init__(
        self,
        subject: Subject,
        options: LoadOptions,
        start: Findings,
        timer: Timer,
        show: Callable[[Findings], None],
    ) -> None:
        self._subject = subject
        self._options = options
        self._found = start
        self._timer = timer
        self._show = show
        self._made = 1  # the trial that `start` came from
        self._ahead: list[str] = []

    def run(self, held: Collection[str] = ()) -> Findings:
        self._ahead = [name for name in TUNED_OPTIONS if name not in held]
        while self._ahead:
            name = self._ahead.pop(0)
            if offered := self._candidates(name):
                self._sweep(name, offered)
        return self._found

    def _candidates(self, name: str) -> list[Candidate]:
        return candidates(self._subject, self._options, name, self._found.workload.prompt_tokens)

    def _sweep(self, name: str, offered: list[Candidate]) -> None:
        earlier, standing = self._found.sweeps, self._found.after
        trials = {each: Trial(each, standing if each.is_present else None, each.obstacle) for each in offered}
        present = next(each for each in offered if each.is_present)

        def show() -> None:
            self._found = replace(self._found, sweeps=(*earlier, Sweep(name, tuple(trials.values()))))
            self._show(self._found)

        waiting = _to_try(offered)
        for done, candidate in enumerate(waiting):
            show()
            trials[candidate] = self._try(name, candidate, standing, len(waiting) - done)
        show()
        best = self._choose(name, trials, present)
        speed, before = trials[best].speed, trials[present].speed
        assert speed and before
        trials[best] = replace(trials[best], is_best=True)
        self._settle(name, best, speed, before)
        show()

    def _choose(self, name: str, trials: dict[Candidate, Trial], present: Candidate) -> Candidate:
        """Both sides are timed again, into `trials`: the computer may only have been busier for one."""

        def wins(candidate: Candidate) -> bool:
            speed, standing = trials[candidate].speed, trials[present].speed
            return bool(speed and standing and speed.beats(standing))

        def time_again(candidate: Candidate) -> None:
            earlier, standing = trials[candidate].speed, trials[present].speed
            assert earlier and standing
            again = self._try(name, candidate, standing, 1, "checking")
            if again.speed:
                trials[candidate] = Trial(candidate, Speed(earlier.rounds + again.speed.rounds))
            elif not candidate.is_present:
                trials[candidate] = again

        seconds = {each: trial.speed.usual.turn_seconds for each, trial in trials.items() if trial.speed}
        if any(map(wins, seconds)):
            time_again(present)
        for candidate in filter(wins, sorted(seconds, key=seconds.__getitem__)):
            time_again(candidate)
            if wins(candidate):
                return candidate
        return present

    def _settle(self, name: str, best: Candidate, speed: Speed, standing: Speed) -> None:
        found = self._found
        self._found = replace(found, before=found.before if found.changes else standing, after=speed)
        if not best.is_present:
            self._options = self._options.updated({name: best.value})
            self._found = replace(self._found, changes={**found.changes, name: best.value})

    def _try(
        self, name: str, candidate: Candidate, rival: Speed, left_in_sweep: int, doing: str = "trying"
    ) -> Trial:
        left = left_in_sweep + sum(len(_to_try(self._candidates(each))) for each in self._ahead)
        title = Sweep(name, ()).title
        label = f"{title}: {doing} {candidate.label.lower()}"
        fraction = self._made / (self._made + left)
        self._made += 1
        try:
            options = self._options.updated({name: candidate.value})
            return Trial(candidate, self._timer(options, rival, label, fraction))
        except Cancelled:
            raise
        except PlimsollError as error:
            return Trial(candidate, problem=str(error).removesuffix(_NOT_OF_A_TRIAL))


def _to_try(offered: list[Candidate]) -> list[Candidate]:
    return [each for each in offered if not (each.is_present or each.obstacle)]
