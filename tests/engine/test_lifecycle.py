"""Loading, switching, unloading, and loaders that come and go."""

import json
import os
import signal
import threading
from contextlib import closing

import psutil
import pytest

from plimsoll.app import App
from plimsoll.core.errors import NoModel, PlimsollError
from plimsoll.core.events import Text
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Work
from plimsoll.engine.backend import BackendStatus
from plimsoll.engine.growth import Growth
from plimsoll.engine.job import Request
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.local import LocalBackend
from plimsoll.engine.local_worker import Surroundings
from plimsoll.engine.planner import Planner
from plimsoll.engine.pool import Engine
from plimsoll.engine.room import Room
from plimsoll.memory.hardware import read_hardware
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.computers import PLAIN_LAPTOP
from tests.support.in_process import Reply
from tests.support.waiting import wait_for

SMALL = LoadOptions(n_ctx=512, threads=1)
ENDLESS = Request(Prompt("One, two,"), SamplingOptions(temperature=0, ban_eos_token=True))
SHORT = Request(Prompt("One, two, three,"), SamplingOptions(temperature=0, max_new_tokens=1))


def lone_backend(find, loaders):
    surroundings = Surroundings(
        loaders, Growth(Planner(loaders, list, pytest.fail)), Room(Engine()), lambda _: None
    )
    return LocalBackend("m", find, lambda _: SMALL, surroundings)


def children():
    return {child.pid for child in psutil.Process().children()}


def test_loading_reports_progress_and_ends_with_a_warm_up(app, smollm_gguf, monkeypatch):
    stages, report = [], Work.report
    monkeypatch.setattr(Work, "report", lambda self, *stage: (stages.append(stage), report(self, *stage)))
    app.models.load(str(smollm_gguf), SMALL).wait_until_ready()
    fractions = [stage[1] for stage in stages if stage[0] == "Loading the weights"]
    assert len(fractions) > 10 and fractions == sorted(fractions) and fractions[-1] == 1
    assert stages[-1][0] == "Warming up"


def test_unloading_ends_the_reply_with_a_reason_and_leaves_no_process(app, smollm_gguf):
    before, reply = children(), Reply()
    for event in app.models.load(str(smollm_gguf), SMALL).submit(ENDLESS):
        reply.events.append(event)
        if isinstance(event, Text):
            app.models.unload()
    assert "unloaded" in reply.failure
    assert children() <= before
    with pytest.raises(NoModel):
        app.models.backend()


def test_a_new_model_replaces_the_old_but_a_mistake_does_not(app, smollm_gguf):
    first = app.models.load(str(smollm_gguf), SMALL)
    first.wait_until_ready()
    first_pid = first.status().pid
    with pytest.raises(PlimsollError, match="no-such-model"):
        app.models.load("no-such-model").wait_until_ready()
    assert [status.state for status in app.engine.statuses()] == ["ready", "failed"]
    assert Reply(list(app.models.backend().submit(SHORT))).text == " four"

    assert app.models.load(str(smollm_gguf), SMALL.updated({"n_ctx": 256})).wait_until_ready().n_ctx == 256
    assert [status.state for status in app.engine.statuses()] == ["ready"]
    assert not psutil.pid_exists(first_pid)


def test_a_request_can_be_stopped_while_the_model_is_still_being_fetched(app, smollm_gguf):
    fetched = threading.Event()

    def find(work):
        fetched.wait()
        return app.catalog.find(str(smollm_gguf))

    with closing(lone_backend(find, app.loaders)) as backend:
        backend.start()
        stopped, patient = backend.submit(SHORT), backend.submit(SHORT)
        stopped.cancel()
        assert Reply(list(stopped)).done.reason == "cancelled"
        fetched.set()
        assert Reply(list(patient)).text == " four"


def test_a_worker_that_died_while_idle_costs_no_message(app, smollm_gguf):
    backend = app.models.load(str(smollm_gguf), SMALL)
    backend.wait_until_ready()
    os.kill(backend.status().pid, signal.SIGKILL)
    wait_for(lambda: backend.status().state == "crashed")
    assert Reply(list(backend.submit(SHORT))).text == " four"


def test_a_native_abort_gives_its_own_words(app, smollm_gguf, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, signal\n"
        "def abort(*_):\n"
        "    from llama_cpp._ggml import libggml\n"
        "    libggml.ggml_abort(b'ggml.c', 42, b'GGML_ASSERT(n_tokens > 0) failed')\n"
        "signal.signal(signal.SIGUSR1, abort)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    backend, reply = app.models.load(str(smollm_gguf), SMALL), Reply()
    backend.wait_until_ready()
    pid = backend.status().pid
    for event in backend.submit(ENDLESS):
        if isinstance(event, Text) and not reply.text:
            os.kill(pid, signal.SIGUSR1)
        reply.events.append(event)
    assert "SIGABRT" in reply.failure and "ggml.c:42: GGML_ASSERT(n_tokens > 0) failed" in reply.failure


def test_the_next_start_loads_the_last_model_with_its_options_when_it_is_needed(folders, smollm_gguf):
    with closing(App(folders)) as app:
        app.models.load(str(smollm_gguf), SMALL).wait_until_ready()
    with closing(App(folders)) as app:
        assert app.engine.statuses() == []
        assert app.models.backend().wait_until_ready().n_ctx == 512


def test_a_load_waits_for_a_loader_that_is_still_being_installed(app, smollm_gguf, tmp_path):
    def set_up(state, message):
        record = {"pid": os.getpid(), "parts": {"llama.cpp": {"state": state, "message": message}}}
        (tmp_path / "next").write_text(json.dumps(record))
        (tmp_path / "next").replace(tmp_path / "plimsoll-setup.json")

    set_up("installing", "Compiling llama.cpp (41%)")
    loaders = Loaders(read_hardware(), app.folders.cache, environment=tmp_path)
    facts = app.catalog.find(str(smollm_gguf))
    with closing(lone_backend(lambda _: facts, loaders)) as backend:
        backend.start()
        job = backend.submit(SHORT)
        wait_for(lambda: backend.status().stage.label == "Compiling llama.cpp (41%)")
        set_up("ready", "It is a CPU-only build.")
        assert Reply(list(job)).text == " four"
    assert loaders.checked_states()[0].notice == "It is a CPU-only build."


def test_a_model_that_is_beyond_the_preferred_loader_goes_to_the_next(app, tiny, monkeypatch):
    pytest.importorskip("mlx")
    mlx = type(app.loaders.by_name["mlx"])
    monkeypatch.setattr(mlx, "preference", lambda *_: (2, "As on a Mac."))
    monkeypatch.setattr(mlx, "refusal", lambda *_: None)
    model = app.models.load(str(tiny.folder("t5")), SMALL).wait_until_ready()
    assert model.loader == "transformers" and model.why_this_loader.startswith("mlx could not load it.")


def test_a_probe_that_could_not_run_is_tried_again_at_the_next_load(app, smollm_gguf, monkeypatch):
    def no_more_processes(*_):
        raise OSError("Cannot allocate memory")

    with monkeypatch.context() as patch:
        patch.setattr("plimsoll.engine.probing.Prober.check", no_more_processes)
        with pytest.raises(PlimsollError, match="Cannot allocate memory"):
            app.models.load(str(smollm_gguf), SMALL).wait_until_ready()
    assert app.models.load(str(smollm_gguf), SMALL).wait_until_ready().loader == "llama.cpp"


@pytest.mark.parametrize(("state", "is_given_back"), [("loading", True), ("ready", True), ("failed", False)])
def test_what_a_worker_has_taken_so_far_is_not_blamed_on_other_programs(
    app, monkeypatch, state, is_given_back
):
    monkeypatch.setattr("plimsoll.engine.planner.refresh_hardware", lambda _: PLAIN_LAPTOP)
    planner = Planner(app.loaders, lambda: [BackendStatus("m", state, pid=os.getpid())], pytest.fail)
    assert (planner.in_main_memory().ram_available_bytes > PLAIN_LAPTOP.ram_available_bytes) == is_given_back
