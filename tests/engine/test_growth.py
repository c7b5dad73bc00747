"""A context that grows for long prompts."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from plimsoll.core.errors import Cancelled, ContextOverflow, PlimsollError
from plimsoll.engine.job import Request
from plimsoll.engine.worker_link import WorkerLink
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.in_process import Reply
from tests.support.long_context import with_trained_context
from tests.support.waiting import wait_for

SHORT = Request([100, 101], SamplingOptions(temperature=0, max_new_tokens=8, ban_eos_token=True))


@pytest.fixture(autouse=True)
def long_model(start, folders, tiny):
    with_trained_context(tiny.gguf("llama"), folders.models / "long.gguf", 2**20)


@pytest.fixture
def loads(monkeypatch):
    """The context of each load."""
    contexts, load = [], WorkerLink.load

    def noted(link, command, work):
        contexts.append(command.options.n_ctx)
        return load(link, command, work)

    monkeypatch.setattr(WorkerLink, "load", noted)
    return contexts


def test_it_grows_once_for_a_conversation_and_ends_no_reply(start, loads):
    app = start()
    with app.models.use("long.gguf") as lease, ThreadPoolExecutor(4) as clients:
        backend, first = lease.backend, lease.backend.status()
        assert first.model.n_ctx == 16384 and lease.ensure_context(100, 32_000) == first.model
        psutil.Process(first.pid).suspend()
        running = backend.submit(SHORT)
        wait_for(lambda: backend.activity().running)
        gone = threading.Event()
        gone.set()
        with pytest.raises(Cancelled):
            backend.ensure_context(20_000, cancel=gone)

        growing = [clients.submit(lease.ensure_context, 20_000) for _ in range(4)]
        wait_for(lambda: backend._growing)
        held_back = backend.submit(SHORT)
        psutil.Process(first.pid).resume()
        assert Reply(list(running)).done.token_ids == Reply(list(held_back)).done.token_ids
        assert {each.result().n_ctx for each in growing} == {32768}
        for turn in range(20):
            lease.ensure_context(20_000 + 400 * turn, 32_000)
        assert loads == [16384, 32768] and not psutil.pid_exists(first.pid)

    assert app.models.listing()[0].n_ctx == 32768 and app.settings.current.models == {}
    app.models.unload_guest("long.gguf")
    with app.models.use("long.gguf") as lease:
        assert lease.model.n_ctx == 32768


def test_it_stops_where_the_plan_does_and_unloads_another_model_only_if_it_must(start, loads):
    app = start(room_for=2.2, like="long.gguf")
    app.models.use("a.gguf").release()
    with app.models.use("long.gguf") as lease:
        longest = lease.backend.longest_context()
        assert 65536 < longest == app.models.listing()[0].longest_context < 2**20
        with pytest.raises(ContextOverflow) as refused:
            lease.ensure_context(longest)
        assert (refused.value.n_ctx, lease.model.n_ctx) == (longest, 16384)

        assert 20_000 < lease.ensure_context(20_000).n_ctx <= 32768 and len(app.engine.workers()) == 2
        full = lease.ensure_context(longest - 10)
        assert full.n_ctx == longest and lease.backend.status().advice.plan.verdict == "fits"
        lease.ensure_context(longest - 5)
        assert loads.count(longest) == 1 and len(app.engine.workers()) == 1


def test_a_context_that_the_user_set_grows_only_when_they_ask(start):
    app = start()
    backend = app.models.load("long.gguf", LoadOptions(n_ctx=512, threads=1))
    with pytest.raises(ContextOverflow, match=r"600 tokens.* 512"):
        backend.ensure_context(600)
    assert app.models.listing()[0].longest_context == 512 < backend.longest_context()
    assert backend.ensure_context(600, 100, asked=True).n_ctx == 1024
    request = Request([100] * 600, SamplingOptions(max_new_tokens=1))
    assert Reply(list(backend.submit(request))).done.usage.prompt_tokens == 600
    assert app.settings.current.models["long.gguf"]["n_ctx"] == 512


def test_a_length_that_failed_to_load_is_not_tried_again(start, monkeypatch):
    def die_if_long(link, command, work):
        if command.options.n_ctx > 30_000:
            link.kill()
        return load(link, command, work)

    load = WorkerLink.load
    monkeypatch.setattr(WorkerLink, "load", die_if_long)
    backend = start().models.load("long.gguf")
    with pytest.raises(PlimsollError, match="was killed"):
        backend.ensure_context(20_000)
    assert backend.ensure_context(20_000).n_ctx == 24576
