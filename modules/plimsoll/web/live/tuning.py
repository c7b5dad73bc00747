"""The Model tab's Tune section: what it shows, and what it may ask for."""

from dataclasses import asdict
from typing import Any

from plimsoll.app import App
from plimsoll.core.units import format_bytes
from plimsoll.tuning import wording
from plimsoll.tuning.search import Findings, Trial
from plimsoll.tuning.service import Score, Tuner, TunerStatus
from plimsoll.tuning.speed import Round

View = dict[str, Any]


class TuningActions:
    _app: App

    def on_tune(self) -> None:
        self._app.tuner.start_tuning()

    def on_measure_perplexity(self, text: str) -> None:
        self._app.tuner.start_perplexity(text)

    def on_stop_tuning(self) -> None:
        self._app.tuner.stop()

    def on_undo_tuning(self) -> None:
        self._app.tuner.undo()


def tuning(tuner: Tuner) -> View:
    status = tuner.status
    found = status.findings
    return {
        "running": status.running,
        "stage": status.stage and asdict(status.stage),
        "model": status.model,
        "workload": found and wording.describe_workload(found),
        "plots": _plots(found) if found else [],
        "outcome": status.outcome,
        "summary": _summary(status),
        "canUndo": tuner.can_undo,
        "scores": [_score(each) for each in sorted(status.scores, key=lambda each: each.perplexity.value)],
        "scoringProblem": status.scoring_problem,
    }


def _summary(status: TunerStatus) -> str:
    if status.findings and status.outcome in ("kept", "unchanged"):
        return "Kept for this model. " * (status.outcome == "kept") + wording.describe_outcome(
            status.findings
        )
    return "Undone. The options are as they were." if status.outcome == "undone" else status.message


def _plots(found: Findings) -> list[View]:
    top = wording.top_speeds(found)
    return [
        {"title": sweep.title, "rows": [_row(each, top) for each in sweep.trials]} for sweep in found.sweeps
    ]


def _row(trial: Trial, top: Round) -> View:
    usual = trial.speed and trial.speed.usual
    rates = [(usual.reading, top.reading), (usual.writing, top.writing)] if usual else []
    return {
        "label": trial.candidate.label,
        "best": trial.is_best,
        "present": trial.candidate.is_present,
        "bars": [
            {"figure": wording.format_rate(rate), "share": round(rate / most, 3)} for rate, most in rates
        ],
        "problem": trial.problem,
    }


def _score(score: Score) -> View:
    return {
        "name": score.model.name,
        "details": [
            format_bytes(score.model.size_bytes),
            *score.setup,
            wording.describe_extent(score.perplexity),
        ],
        "figure": wording.format_perplexity(score.perplexity),
    }
