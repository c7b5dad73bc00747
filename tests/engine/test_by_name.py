"""Models that requests name: sharing memory, leaving it, and the queue."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from plimsoll.core.errors import (
    BadInput,
    Cancelled,
    ModelsBusy,
    NoModel,
    QueueFull,
    UnknownModel,
    UnsuitableModel,
)
from plimsoll.core.units import GIB
from plimsoll.engine.job import Request
from plimsoll.engine.models import Choice
from plimsoll.engine.protection import Protection, describe_worker
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.in_process import Reply
from tests.support.series import LINUX, series, spell
from tests.support.waiting import wait_for

SHORT = Request([100, 101], SamplingOptions(temperature=0, max_new_tokens=2, ban_eos_token=True))


def visit(app, name):
    with app.models.use(name) as lease:
        assert Reply(list(lease.backend.submit(SHORT))).done.reason == "length"
        return lease.backend.status()


def loaded(app):
    return sorted(status.name for status in app.engine.all_statuses() if status.state == "ready")


def stages(app):
    return [status.stage.label for status in app.engine.all_statuses() if status.stage]


def test_those_that_fit_together_stay_and_the_least_recently_used_leaves(start):
    app = start(room_for=2.5)
    app.settings.update(models={"b.gguf": {"n_ctx": 2000}})
    with ThreadPoolExecutor(8) as clients:
        (a,) = {status.pid for status in clients.map(visit, [app] * 8, ["a.gguf", "A"] * 4)}
    b = visit(app, "b.gguf")
    assert b.model.n_ctx == 2000 and visit(app, "a.gguf").pid == a
    wait_for(lambda: (seen := app.monitor.latest.model) and seen.pids == {a, b.pid} and not seen.loading)
    assert app.monitor.latest.model.resident > 1.5 * psutil.Process(a).memory_info().rss

    visit(app, "c.gguf")
    assert loaded(app) == ["a.gguf", "c.gguf"] and not psutil.pid_exists(b.pid)
    assert visit(app, "gpt-4o").name == "c.gguf"
    listed = [(each.name, each.loaded, each.n_ctx) for each in app.models.listing()]
    assert listed[:3] == [("c.gguf", True, 2048), ("a.gguf", True, 2048), ("b.gguf", False, 2000)]
    assert (app.engine.current(), app.models.remembered) == (None, None)

    assert app.models.load("a.gguf").status().pid == a  # the page takes it over as it is
    assert app.models.remembered == "a.gguf" and loaded(app) == ["a.gguf", "c.gguf"]


def test_the_pages_model_makes_way_only_when_idle_and_comes_back(start):
    app = start(room_for=1.5)
    page = app.models.load("a.gguf")
    with ThreadPoolExecutor(1) as client:
        with app.models.use(None):
            app.room.patience_seconds = 0
            with pytest.raises(ModelsBusy, match=r"b.gguf does not fit beside a.gguf"):
                app.models.use("b.gguf")
            app.room.patience_seconds = 120

            leaves = threading.Event()
            impatient = client.submit(app.models.use, "c.gguf", leaves)
            wait_for(lambda: stages(app) == ["Waiting for a.gguf to finish"])
            leaves.set()
            assert isinstance(impatient.exception(), Cancelled)
            wait_for(lambda: not stages(app))

            patient = client.submit(visit, app, "b.gguf")
            wait_for(lambda: stages(app) == ["Waiting for a.gguf to finish"])
            assert loaded(app) == ["a.gguf"]
        assert patient.result().name == "b.gguf"
    assert loaded(app) == ["b.gguf"] and "to make room for b.gguf" in page.status().error
    assert (app.models.backend(), app.models.remembered) == (page, "a.gguf")
    assert Reply(list(page.submit(SHORT))).done.reason == "length"
    assert loaded(app) == ["a.gguf"]


def test_a_request_outlives_the_pages_change_of_model(start):
    app = start()
    app.settings.update(last_model="a.gguf")
    with app.models.use("a.gguf") as lease:
        assert app.engine.current() is lease.backend
        app.models.load_listed("b.gguf").wait_until_ready()
        assert Reply(list(lease.backend.submit(SHORT))).done.reason == "length"
    assert loaded(app) == ["a.gguf", "b.gguf"] and visit(app, None).name == "b.gguf"
    app.models.unload_all()
    assert app.engine.workers() == []


def test_a_name_from_a_request_is_never_a_path_or_a_download(start, tiny, minilm_gguf, monkeypatch):
    app = start()
    monkeypatch.setattr(app.catalog, "download", None)
    outside = app.folders.data / "outside.gguf"
    outside.symlink_to(tiny.gguf("llama"))
    for name in (
        str(outside),
        "../outside.gguf",
        "~",
        "owner/repo",
        "owner/repo:Q4_K_M",
        " ",
        "\0",
        "\ud800",
    ):
        with pytest.raises(NoModel):
            app.models.use(name)
        with pytest.raises(UnknownModel):
            app.models.load_listed(name)

    (app.folders.models / "cut.gguf").write_bytes(b"GGUF")
    (app.folders.models / "vectors.gguf").symlink_to(minilm_gguf)
    for name, words in (("cut.gguf", "cannot be loaded"), ("vectors.gguf", "is an embedding model")):
        with pytest.raises(UnsuitableModel, match=words):
            app.models.use(name)
    assert app.engine.workers() == []


def test_the_queue_counts_the_page_and_requests_together(start):
    app = start(queue_limit=4)
    page = app.models.load("a.gguf", LoadOptions(threads=1, n_seq=1))
    page.wait_until_ready()
    with pytest.raises(BadInput, match="more than the queue holds"):
        app.models.use(None, places=5)
    worker = psutil.Process(page.status().pid)
    with app.models.use("b.gguf", places=2):
        worker.suspend()
        jobs = [app.models.backend().submit(SHORT) for _ in range(2)]
        wait_for(lambda: (app.engine.queue().running, app.engine.queue().waiting) == (2, 2))
        for ask in (app.models.backend, lambda: app.models.use("c.gguf")):
            with pytest.raises(QueueFull, match="holds 4 requests"):
                ask()
        worker.resume()
    assert [Reply(list(job)).done.reason for job in jobs] == ["length"] * 2
    wait_for(lambda: (app.engine.queue().running, app.engine.queue().waiting) == (0, 0))
    assert loaded(app) == ["a.gguf", "b.gguf"]


def test_protection_takes_idle_models_first_and_spares_a_leased_one_from_the_idle_timeout(start):
    app = start()
    app.monitor.close()

    def check(protection, **changes):
        model = describe_worker(app.engine)
        protection.check(series(spell(1, LINUX, pid=model.pid, other_pids=model.other_pids, **changes)))

    short = {"ram_total": 2 * GIB, "ram_used": 2 * GIB, "swap_total": 0}
    protection = Protection(app.engine)
    with app.models.use("a.gguf"):
        visit(app, "b.gguf")
        check(Protection(app.engine, idle_minutes=1e-9))
        assert loaded(app) == ["a.gguf"]

        visit(app, "b.gguf")
        check(protection, **short)
        wait_for(lambda: loaded(app) == ["a.gguf"])
        check(protection)
        assert "unloaded b.gguf to keep" in protection.explanation and len(app.engine.workers()) == 1

        check(protection, **short)
        wait_for(lambda: not loaded(app))


def test_the_choices_are_the_listed_models_and_a_name_that_has_gone_is_not_replaced(start):
    app = start()
    assert {Choice(f"{name}.gguf") for name in "abc"} <= set(app.models.choices())
    with pytest.raises(UnknownModel, match="any more"):
        app.models.use("gone.gguf", exactly=True)
