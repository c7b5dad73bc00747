"""Trials that really run, but whose speeds a test decides, since the clock's cannot be asserted on."""

from plimsoll.tuning import measuring, run
from plimsoll.tuning.speed import Round, Speed


def rig(monkeypatch, during=lambda model: None):
    """A batch of 32 wins. `during` is called in each trial. Returns the models that the trials loaded."""
    loaded = []

    def measure(backend, workload, rival=None):
        loaded.append(model := backend.wait_until_ready())
        during(model)
        measuring.measure(backend, workload, rival)
        return Speed((Round(200 if model.options.n_batch == 32 else 100, 20),))

    monkeypatch.setattr(run, "measure", measure)
    monkeypatch.setattr(measuring, "_PROMPT_TOKENS", (64, 64))
    monkeypatch.setattr(measuring, "_REPLY_TOKENS", (4, 4))
    return loaded
