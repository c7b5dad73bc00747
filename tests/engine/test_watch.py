"""Protection, the idle timeout and cures, with a real worker. The samples are fed."""

from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from plimsoll.app import App
from plimsoll.cli.parsing import parse
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Text
from plimsoll.core.hardware import Program
from plimsoll.core.prompt import Prompt
from plimsoll.core.units import GIB
from plimsoll.engine.job import Request
from plimsoll.engine.protection import Protection, describe_worker
from plimsoll.engine.watch import Watch, WatchView
from plimsoll.engine.worker_link import WorkerLink
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.in_process import Reply
from tests.support.series import LINUX, MAC, SWAPPING, series, spell
from tests.support.waiting import wait_for

SMALL = LoadOptions(n_ctx=512, threads=1)
ENDLESS = Request(Prompt("One, two,"), SamplingOptions(temperature=0, ban_eos_token=True))


def request(prompt_tokens, reply_tokens):
    sampling = SamplingOptions(temperature=0, max_new_tokens=reply_tokens, ban_eos_token=True)
    return Request([100 + index % 50 for index in range(prompt_tokens)], sampling)


@pytest.fixture
def watch(app):
    """The app's own is cut off from the real samples."""
    app.monitor.close()
    with closing(
        Watch(app.engine, app.models, app.planner, programs=lambda: [Program("Safari", 5 * GIB)])
    ) as fed:
        yield fed


def shown(watch, field):
    wait_for(lambda: getattr(watch.view(), field), field)
    return watch.view()


def test_under_pressure_caches_go_first_then_the_reply_ends_with_the_reason(app, watch, smollm_gguf):
    backend = app.models.load(str(smollm_gguf), SMALL)
    assert not Reply(list(backend.submit(request(40, 1)))).done.usage.cached_tokens
    assert Reply(list(backend.submit(request(40, 1)))).done.usage.cached_tokens
    pid, drop_caches, dropped = backend.status().pid, backend.drop_caches, []
    backend.drop_caches = lambda: dropped.append(drop_caches())
    watch.observe(series(spell(1, MAC, pressure="critical", pid=pid)))
    wait_for(lambda: dropped)
    assert not Reply(list(backend.submit(request(40, 1)))).done.usage.cached_tokens

    reply = Reply()
    for event in backend.submit(ENDLESS):
        reply.events.append(event)
        if isinstance(event, Text):
            watch.observe(series(spell(5, MAC, pressure="critical", pid=pid)))
    assert reply.text and "macOS reported critical memory pressure" in reply.failure
    assert watch.view() == WatchView("Critical", "danger", reply.failure)
    assert not psutil.pid_exists(pid) and backend.status().state == "resting"

    assert Reply(list(backend.submit(request(4, 1)))).done.reason == "length"
    watch.observe(series(spell(1, LINUX, pid=backend.status().pid)))
    assert watch.view() == WatchView()


def test_a_dangerous_load_is_stopped(app, watch, smollm_gguf, monkeypatch):
    def run_short(link, command, work):
        watch.observe(series(spell(1, LINUX, swap_total=0, ram_used=15.9 * GIB, loading=True, pid=link.pid)))
        return load(link, command, work)

    load = WorkerLink.load
    monkeypatch.setattr(WorkerLink, "load", run_short)
    with pytest.raises(PlimsollError, match=r"stopped loading SmolLM2.* only 102 MiB of memory was left"):
        app.models.load(str(smollm_gguf), SMALL).wait_until_ready()


def test_an_idle_model_is_unloaded_and_the_next_message_loads_it_again(folders, smollm_gguf):
    with closing(App(folders, idle_minutes=0.001)) as app:
        backend = app.models.load(str(smollm_gguf), SMALL)
        wait_for(lambda: backend.status().state == "resting")
        assert "after 0.001 idle minutes" in backend.status().error and not backend.status().pid

        eager, patient = Protection(app.engine, idle_minutes=1e-9), Protection(app.engine, idle_minutes=60)
        encode = backend.encode

        def check(protection):
            protection.check([replace(LINUX, model=describe_worker(app.engine))])

        backend.encode = lambda prompt: (check(eager), encode(prompt))[1]  # on its way to the worker
        app.monitor.close()
        job, reply = backend.submit(ENDLESS), Reply()
        for event in job:
            reply.events.append(event)
            if isinstance(event, Text) and not job.cancelled.is_set():
                check(eager)
                job.cancel()
        assert reply.done.reason == "cancelled"
        check(patient)
        assert psutil.pid_exists(backend.status().pid)


@pytest.mark.parametrize("minutes", ["-1", "soon", "nan", "inf"])
def test_the_idle_timeout_is_a_number_of_minutes(minutes):
    assert parse(["--idle_timeout", "0.5"])[1].idle_timeout == 0.5
    with pytest.raises(PlimsollError, match="number of minutes"):
        parse([f"--idle-timeout={minutes}"])


def test_a_full_context_is_cured_and_the_speeds_are_compared_at_a_like_depth(app, tiny):
    old = app.models.load(str(tiny.gguf("llama")), LoadOptions(n_ctx=768, threads=1, rope_scaling="linear"))
    usage = Reply(list(old.submit(request(720, 8)))).done.usage
    wait_for(lambda: "728 of 768 tokens" in app.watch.view().diagnosis)  # a sample may fall in mid-reply
    assert app.watch.view().cure == "Reload with a context of 1,536 tokens"
    assert app.monitor.latest.model.resident > 0

    app.watch.apply_cure()
    app.watch.apply_cure()
    assert app.watch.view().progress and not app.watch.view().cure
    view = shown(app.watch, "outcome")
    assert (view.outcome.before.tokens_per_second, view.diagnosis) == (usage.reply_speed, "")
    assert view.outcome.after.trial and view.outcome.after.tokens_per_second > 0
    assert [status.model.n_ctx for status in app.engine.statuses()] == [1536]

    usage = Reply(list(app.models.backend().submit(request(720, 8)))).done.usage
    wait_for(lambda: not app.watch.view().outcome.after.trial)
    assert app.watch.view().outcome.after.tokens_per_second == usage.reply_speed
    assert str(app.watch.view().outcome).count("(a reply at 728 tokens)") == 2
    app.watch.dismiss()
    assert app.watch.view().outcome is None


def test_a_diagnosis_holds_still_during_a_reply_and_catches_up_at_its_end(app, watch, tiny):
    backend = app.models.load(str(tiny.gguf("llama")), SMALL)
    backend.wait_until_ready()

    def after(tokens, running):
        worker = {"pid": backend.status().pid, "n_ctx": 512, "context_tokens": tokens, "running": running}
        watch._samples = series(spell(1, LINUX, **worker))
        watch._finding = watch._examine()  # in this thread, so that "unchanged" is not "not looked at yet"
        return watch.view().diagnosis

    assert "470 of 512 tokens" in after(470, running=True)
    assert "470 of 512 tokens" in after(480, running=True)
    assert "490 of 512 tokens" in after(490, running=False)
    assert "505 of 512 tokens" in after(505, running=False)  # a reply that fell between two samples


def test_closing_other_programs_is_measured_without_a_reload_and_a_dismissal_lasts(app, watch, tiny):
    backend = app.models.load(str(tiny.gguf("llama")), SMALL)
    backend.wait_until_ready()
    pid = backend.status().pid
    swapping = spell(10, LINUX, **SWAPPING, pid=pid)
    watch.observe(series(swapping))
    view = shown(watch, "cure")
    assert (view.state, view.level) == ("Swapping", "danger") and "close Safari (5.0 GiB)" in view.diagnosis

    watch.apply_cure()
    outcome = shown(watch, "outcome").outcome
    assert outcome.before.trial and outcome.before.context_tokens == outcome.after.context_tokens
    assert backend.status().pid == pid
    watch.dismiss()

    watch.observe(series(swapping * 2))
    assert "Safari" in shown(watch, "diagnosis").diagnosis
    watch.dismiss()
    watch.observe(series(swapping * 3))
    assert shown(watch, "diagnosis").diagnosis.startswith("The computer is swapping because llama")
