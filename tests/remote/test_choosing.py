"""Which requests reach a remote model, and many at once."""

import json
import threading

import pytest

from plimsoll.core.errors import NoModel, UnknownModel
from plimsoll.engine.models import Choice
from plimsoll.web.live.remote import RemoteActions
from tests.remote.conftest import KEY
from tests.remote.mock_server import MockServer, Status, busy, whole
from tests.support.server import plimsoll


def test_one_of_several_must_be_named_and_an_unknown_context_is_told(user):
    with MockServer(["alpha", "beta"]) as server:
        with pytest.raises(UnknownModel, match=r"has 2 models.*alpha, beta"):
            user.connect(server.url)
        with pytest.raises(UnknownModel, match="has no model “gamma”"):
            user.connect(server.url, model="gamma")
        model = user.connect(f"{server.url}/chat/completions", model="beta")
    assert model.facts.name == f"beta@{server.host}"
    assert "8,192 tokens are assumed" in model.notices[0]


def test_only_a_request_that_names_it_reaches_a_model_that_is_not_chosen(user, tiny):
    models = user.app.models
    with MockServer() as server:
        models.remote.connect(server.url)
        name = f"alpha@{server.host}"
        assert Choice(name, server.host) in models.choices()
        with models.use(name, exactly=True) as lease:
            assert lease.model.remote.host == server.host
            for other in (None, "alpha", "gpt-4"):
                with pytest.raises(NoModel):
                    models.use(other)
        user.app.folders.models.mkdir(parents=True, exist_ok=True)
        (user.app.folders.models / "a.gguf").symlink_to(tiny.gguf("llama"))
        models.remote.choose(None).wait_until_ready()
        with models.use("a.gguf") as local, models.use("gpt-4") as default:
            assert (local.model.remote, default.model.facts.name) == (None, name)
        assert models.listing()[0].name == name
        assert models.remembered is None


def test_connecting_on_the_page_chooses_the_only_model_but_refreshing_does_not(user):
    actions, remote = RemoteActions(), user.app.models.remote
    actions._app = user.app
    with MockServer() as server:
        actions.on_connect_remote(server.url, "").action()
        assert remote.chosen().model_id == "alpha"
        user.app.models.unload_all()
        actions.on_connect_remote(server.url, "").action()
        assert remote.chosen() is None


def meeting(count):
    """Answers only once so many requests are in flight together."""
    barrier, arrivals = threading.Barrier(count, timeout=120), iter(range(count))

    def meet():
        if next(arrivals, None) is not None:
            barrier.wait()

    return meet


def test_a_batch_keeps_its_rows_in_flight_and_resumes_when_the_server_is_back(tmp_path):
    source, output = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_text("".join(f"{row}{' word' * 60}\n" for row in range(20)))  # each a good part of a context
    meet = meeting(16)

    def echo(body):
        meet()
        return whole(body["prompt"].split()[0])

    with MockServer(key=KEY, max_model_len=128) as server:
        flags = ["--loader", "remote", "--remote-url", server.url, "--input", source, "--output", output]
        server.usual = lambda body: busy(503, "9999") if body["prompt"].startswith("19") else echo(body)
        first = plimsoll("batch", *flags, "--verbose", data_dir=tmp_path, env={"PLIMSOLL_REMOTE_KEY": KEY})
        assert first.returncode == 1 and "run the same batch again" in first.stderr
        server.usual = echo
        second = plimsoll("batch", *flags, "--remote-key", KEY, data_dir=tmp_path)
    assert "Resuming" in second.stderr and "leaves this computer" in second.stderr
    assert output.read_text().split() == [str(row) for row in range(20)]
    assert KEY not in first.stderr + second.stderr


def test_summarize_reads_many_parts_at_once(tmp_path):
    text = "\n\n".join(
        f"Day {day}. " + "The ship sailed on and the crew kept watch. " * 12 for day in range(60)
    )
    meet = meeting(8)

    def answer(body):
        if "messages" not in body:
            return Status(404)
        meet()
        return whole("They sailed.")

    with MockServer(max_model_len=1024) as server:
        server.usual = answer
        flags = ["--loader", "remote", "--remote-url", server.url]
        run = plimsoll("summarize", "--json", *flags, data_dir=tmp_path, stdin=text)
    result = json.loads(run.stdout)
    assert result["text"].startswith("They sailed") and len(result["parts"]) >= 8
    sent = json.dumps(server.bodies)
    assert all(f"Day {day}." in sent for day in range(60))
