"""Servers that are busy, silent, broken or careless."""

import logging
import time
from email.utils import formatdate

import pytest

from plimsoll.batches.rows import Row
from plimsoll.batches.run import Batch, BatchRun
from plimsoll.core.errors import BadInput, PlimsollError
from plimsoll.core.events import Failed, Queued, Text
from plimsoll.core.prompt import Prompt
from plimsoll.core.work import Work
from plimsoll.engine.job import Job
from plimsoll.engine.remote.faults import seconds_to_wait
from plimsoll.options.batch import BatchOptions
from plimsoll.options.sampling import SamplingOptions
from tests.remote.conftest import KEY
from tests.remote.mock_server import DONE, DROP, HANG, MockServer, Status, busy, says, used, whole
from tests.support.waiting import wait_for


def failure(reply):
    assert isinstance(reply.events[-1], Failed), reply.events[-1]
    return reply.events[-1]


def test_429_and_503_are_tried_again_before_the_first_token(user, mock):
    mock.script += [[says(role="assistant"), {"error": {"code": 429}}], busy(429), busy(503), whole("Yes")]
    reply = user.complete()
    assert (reply.text, reply.done.reason, len(mock.posts)) == ("Yes", "end", 4)
    assert reply.events[0] == Queued()


def test_retry_after_is_waited_for(user, mock):
    mock.script.append(busy(after="0.4"))
    started = time.monotonic()
    assert user.complete().text == "Hello there"
    assert time.monotonic() - started >= 0.4
    assert 0 < seconds_to_wait(formatdate(time.time() + 9000, usegmt=True)) <= 9000
    assert [seconds_to_wait(text) for text in ("", "soon", "nan", "-3")] == [None, None, None, 0]


@pytest.mark.parametrize(
    ("step", "tries", "text", "words"),
    [
        (busy(), 6, "", "still busy after 6 tries"),
        (busy(after="3600"), 1, "", "a wait of 3,600 seconds"),
        (Status(500, "<html>Oh dear</html>"), 1, "", "answered 500: Internal Server Error."),
        (Status(404, {"detail": "Not Found"}), 1, "", "raw prompts need /completions"),
        (Status(307, headers=(("Location", "/elsewhere"),)), 1, "", "redirects to /elsewhere"),
        (Status(200, {"object": "error", "message": "No GPU"}), 1, "", "reported an error: No GPU."),
        ([says("Half"), {"error": {"code": 503, "message": "Gone"}}], 1, "Half", "answered 503: Gone."),
        ([says("Half"), DROP], 1, "Half", "broke off"),
        ([says("Half")], 1, "Half", "broke off before the reply had ended"),
        ([says("Half"), '{"choices": [{"te'], 1, "Half", "not a part of a reply"),
        ([says("Half"), says(finish="content_filter"), DONE], 1, "Half", "for the reason content_filter"),
        (Status(200, "Welcome!"), 1, "", "answered without a reply"),
    ],
)
def test_a_fault_is_told_and_keeps_the_text_so_far(user, mock, step, tries, text, words):
    mock.usual = lambda body: step
    reply = user.complete(stop=["f!"])  # whose possible start is held back until the end
    assert words in failure(reply).message
    assert (reply.text, len(mock.posts)) == (text, tries)
    mock.usual = lambda body: whole("Back")
    assert user.complete().text == "Back"
    assert (user.backend.status().state, user.backend.activity().requests) == ("ready", 0)


@pytest.mark.parametrize("step", [[HANG], [says("Half"), HANG]], ids=["before the first byte", "mid-reply"])
def test_stop_closes_the_connection(user, mock, step):
    mock.script.append(step)
    job = user.submit()
    events = iter(job)
    wait_for(lambda: mock.posts)
    if len(step) > 1:
        assert next(events) == Text("Half")
    job.cancel()
    assert [event.reason for event in events] == ["cancelled"]
    wait_for(mock.left.is_set, "the connection's end")


def test_stop_ends_the_wait_for_a_busy_server(user, mock):
    mock.script.append(busy(after="110"))
    job = user.submit()
    events = iter(job)
    assert next(events) == Queued()
    job.cancel()
    assert ([event.reason for event in events], len(mock.posts)) == (["cancelled"], 1)


def test_disconnecting_ends_a_reply_with_a_reason(user, mock):
    mock.script.append([HANG])
    job = user.submit()
    wait_for(lambda: mock.posts)
    user.app.models.remote.disconnect()
    assert "put away" in list(job)[-1].message
    wait_for(mock.left.is_set, "the connection's end")
    assert "put away" in failure(user.complete()).message


def test_a_server_that_has_gone_is_named(user):
    with MockServer() as server:
        user.connect(server.url)
    assert f"Could not reach {server.host} (Connection refused)" in failure(user.complete()).message
    assert user.backend.status().state == "crashed"


def test_an_outage_stops_a_batch_even_if_another_request_then_succeeds(user, mock, tmp_path, monkeypatch):
    submit = user.backend.submit

    def submit_beside_another(request):
        events = list(submit(request))
        list(submit(request))
        job = Job()
        for event in events:
            job.emit(event)
        return job

    monkeypatch.setattr(user.backend, "submit", submit_beside_another)
    mock.script.append(busy(after="3600"))
    batch = Batch([Row(1, "Once")], tmp_path / "out.txt", SamplingOptions(), BatchOptions())
    with pytest.raises(PlimsollError, match="run the same batch again"):
        BatchRun(batch, user.backend, user.app.renderer, Work(), print, user.app.extensions).run()
    assert user.backend.status().state == "ready"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ([says("Half"), DONE], "gave no reason for the reply's end"),
        ([says(finish="stop"), DONE], "sent an empty reply"),
        ([says("Half", "length"), used(5, 1), DONE], "a length limit of its own"),
        ([says("Half", "length"), used(2047, 1), DONE], "The context of 2,048 tokens is full"),
        ([says("Fine", "stop"), used(512, 1), DONE], "read 512 tokens of a prompt of about 900"),
    ],
)
def test_a_doubtful_ending_is_explained(user, mock, step, words):
    mock.script.append(step)
    done = user.complete(" word" * 900).done
    assert words in " ".join([done.explanation, *done.notices])


def test_a_prompt_that_cannot_fit_is_not_sent_to_a_server_that_might_cut_it(user, mock):
    refusal = failure(user.complete(" word" * 2048))
    assert refusal.refused and "about 2,048 tokens" in refusal.message
    assert mock.posts == []


def test_counts_rise_once_the_server_has_found_one_too_low(user, mock):
    prompt = Prompt(" word" * 1500)
    mock.script.append(Status(400, {"error": {"message": "This model's maximum context length is 2048"}}))
    assert "now leaves more room" in failure(user.complete(prompt.text)).message
    ids = user.backend.encode(prompt)
    assert len(ids) > 2048 and user.backend.decode(ids) == prompt.text


def test_a_field_that_a_model_refuses_by_name_is_left_out_and_told(user, mock):
    def refusal(name, words):
        return Status(400, {"error": {"message": words, "param": name}})

    mock.script += [refusal("max_tokens", "Use max_completion_tokens"), refusal("temperature", "Only 1")]
    assert "cannot honour temperature" in user.chat(sampling={"max_new_tokens": 9}).done.notices[0]
    assert mock.bodies[-1]["max_completion_tokens"] == 9
    assert not {"max_tokens", "temperature"} & mock.bodies[-1].keys()


def test_the_key_is_in_no_error_or_log_and_goes_to_no_other_server(user, mock, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("plimsoll"), "propagate", True)
    caplog.set_level(logging.DEBUG)
    words = {"message": f"{'x' * 380} Bearer {KEY}"}  # where it would be cut in two
    mock.script += [
        Status(503, {"error": words}, (("Retry-After", "0"),)),
        Status(500, words),
        [{"error": words}],
    ]
    told = [failure(user.complete()).message for _ in range(2)]
    assert all("[the key]" in each for each in told)
    mock.key = "another"
    told.append(failure(user.complete()).message)
    assert "did not accept the key (401)" in told[-1]
    for url, key in [
        (f"http://me:{KEY}@{mock.host}", ""),
        (f"{mock.url}?key={KEY}", ""),
        (KEY, ""),
        (mock.url, f"{KEY}\nx"),
    ]:
        with pytest.raises(BadInput) as refusal:
            user.connect(url, key)
        told.append(str(refusal.value))
    assert "[the key]" in caplog.text
    assert KEY[:8] not in " ".join([*told, caplog.text])
    with MockServer() as other:
        user.connect(other.url)
        assert other.keys == {None}


@pytest.mark.parametrize(
    ("page", "words"),
    [
        (Status(404), "usually ends in /v1"),
        ("<html>", "not a list of models"),
        ({"data": None}, "has no model"),
    ],
)
def test_a_failed_connection_keeps_the_one_before(user, mock, page, words):
    with MockServer() as other:
        other.pages["/v1/models"] = page
        with pytest.raises(PlimsollError, match=words):
            user.connect(other.url)
    assert user.complete().text == "Hello there"
