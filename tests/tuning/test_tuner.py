"""Tuning the page's model while it is in use."""

import threading

import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done
from plimsoll.engine.job import Request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.tuning import search, stand
from tests.support.waiting import wait_for
from tests.tuning.rigging import rig


@pytest.fixture
def home(app, tiny, monkeypatch):
    monkeypatch.setattr(search, "TUNED_OPTIONS", ("n_batch",))
    monkeypatch.setattr(stand, "_CALM_SECONDS", 0)
    backend = app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1))
    backend.wait_until_ready()
    return backend


def reply(backend):
    *_, ending = backend.submit(Request([5, 6], SamplingOptions(max_new_tokens=3, ban_eos_token=True)))
    return ending


def finished(app):
    wait_for(lambda: not app.tuner.status.running)
    return app.tuner.status


def test_replies_come_first_and_the_disturbed_trial_is_made_again(app, home, monkeypatch):
    endings, copies = [], []

    def during(model):
        copies.append(sum(bool(each.pid) for each in app.engine.all_statuses()))
        if len(loaded) == 2:
            endings.append(reply(home))

    loaded = rig(monkeypatch, during)
    with app.models.use(None):
        app.tuner.start_tuning()
        wait_for(lambda: "no reply" in app.tuner.status.stage.label)
        endings.append(reply(home))
        assert not loaded
    assert finished(app).outcome == "kept"
    assert [isinstance(each, Done) and each.reason for each in endings] == ["length", "length"]
    assert [model.options.n_batch for model in loaded] == [512, 32, 32, 512, 32]
    assert set(copies) == {1} and not any(model.options.drafting for model in loaded)
    with app.models.use(None) as lease:
        assert (lease.model.options.n_batch, lease.model.options.drafting) == (32, True)
        with pytest.raises(PlimsollError, match="would end a reply"):
            app.tuner.undo()
    assert list(app.settings.current.models.values()) == [{"threads": 1, "n_batch": 32}]


def test_stop_brings_the_model_back_as_it_was_and_unloading_stops_too(app, home, monkeypatch):
    begun = threading.Semaphore(0)

    def during(model):
        begun.release()
        wait_for(lambda: not app.engine.guests())

    rig(monkeypatch, during)
    app.tuner.start_tuning()
    begun.acquire()
    with pytest.raises(PlimsollError, match="is being tuned"):
        app.tuner.start_perplexity("Some text.")
    app.tuner.stop()
    assert finished(app).outcome == "stopped"
    wait_for(lambda: home.status().state == "ready")
    assert app.engine.workers() == [home]
    assert list(app.settings.current.models.values()) == [{"threads": 1}]

    app.tuner.start_tuning()
    begun.acquire()
    app.models.unload()
    assert "unloaded" in finished(app).message
    assert app.engine.workers() == []
