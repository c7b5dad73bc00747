"""A real model in a real worker, on each loader."""

import json
import logging
import math
import os
import re
import signal
from contextlib import closing

import psutil
import pytest

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Progress, Text
from plimsoll.core.folders import Folders
from plimsoll.core.prompt import Prompt
from plimsoll.engine.job import Request
from plimsoll.engine.next_tokens import next_tokens, read_survey, scoring_request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.in_process import Reply
from tests.support.waiting import wait_for

FRANCE = Prompt(
    "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n",
    add_special_tokens=False,
)


@pytest.fixture(scope="module", params=["smollm_gguf", "smollm_folder"])
def backend(request, tmp_path_factory):
    loader = "llama.cpp" if request.param == "smollm_gguf" else "transformers"
    with closing(App(Folders.locate(tmp_path_factory.mktemp("data")))) as app:
        yield app.models.load(
            str(request.getfixturevalue(request.param)), LoadOptions(loader=loader, threads=1)
        )


def submit(backend, prompt, **sampling):
    return backend.submit(Request(prompt, SamplingOptions(**{"temperature": 0} | sampling)))


def ask(backend, prompt, **sampling):
    return Reply(list(submit(backend, prompt, **sampling)))


def test_it_answers_within_a_schema(backend):
    schema = {
        "type": "object",
        "properties": {"capital": {"enum": ["Rome", "Paris"]}},
        "required": ["capital"],
    }
    assert json.loads(ask(backend, FRANCE, json_schema=schema).text) == {"capital": "Paris"}


def test_it_lists_the_likeliest_next_tokens_and_scores_a_prompt(backend):
    tokens = backend.encode(Prompt("One, two, three,"))
    raw = next_tokens(backend, tokens, 5)
    assert (len(raw), raw[0].piece) == (5, b" four")
    cut = next_tokens(backend, tokens, 5, SamplingOptions(top_k=2, top_p=1, temperature=1, num_beams=2))
    assert [each.token for each in cut] == [each.token for each in raw[:2]]
    assert sum(math.exp(each.logprob) for each in cut) == pytest.approx(1)
    scored = read_survey(backend.submit(scoring_request([*tokens, raw[0].token], 1)))
    assert b"".join(each.piece for each in scored) == b", two, three, four"
    assert scored[-1].logprob == pytest.approx(raw[0].logprob, abs=0.1)


def test_it_decodes_and_refuses_ids_that_it_lacks(backend):
    tokens = backend.encode(FRANCE)
    assert backend.decode(tokens) == FRANCE.text
    assert backend.token_pieces(tokens)[:2] == [b"<|im_start|>", b"user"]
    with pytest.raises(PlimsollError, match="no token 49152"):
        backend.decode([49152])
    assert ask(backend, [49152]).events[-1].refused


def test_it_answers_and_logs_the_familiar_line(backend, caplog):
    with caplog.at_level(logging.INFO, "plimsoll"):
        reply = ask(backend, FRANCE, max_new_tokens=7, seed=1943077092)
    assert reply.text == "The capital of France is Paris."
    assert reply.done.usage.prompt_speed > 0 and reply.done.usage.reply_speed > 0
    line = (
        r"Output generated in \d+\.\d\d seconds \(\d+\.\d\d tokens/s, 7 tokens, context 16, seed 1943077092\)"
    )
    assert re.fullmatch(line, caplog.messages[-1])


def test_a_stop_string_works_across_tokens(backend):
    reply = ask(backend, FRANCE, stop=("al of Fra",))
    assert (reply.text, reply.done.reason) == ("The capit", "stop_string")


def test_korean_thai_and_emoji_stream_whole(backend):
    line = "안녕 สวัสดี 🙂\n"
    reply = ask(backend, Prompt(line * 4), stop=("\n",), max_new_tokens=60)
    assert reply.text == line.strip()
    assert sum(isinstance(event, Text) for event in reply.events) < len(reply.tokens)


def test_each_request_draws_its_own_seed_which_repeats_its_text(backend):
    first, second = (ask(backend, FRANCE, temperature=1.5, max_new_tokens=12) for _ in range(2))
    assert first.done.seed != second.done.seed
    assert ask(backend, FRANCE, temperature=1.5, max_new_tokens=12, seed=first.done.seed).text == first.text
    assert ask(backend, FRANCE, temperature=1.5, max_new_tokens=1, seed=0).done.seed == 0


def test_counting_and_stopping_work_while_a_long_prompt_is_read(backend):
    job, events = submit(backend, list(range(100, 4100))), []
    for event in job:
        events.append(event)
        if isinstance(event, Progress) and event.done and not job.cancelled.is_set():
            worker = psutil.Process(backend.status().pid)
            worker.suspend()
            assert len(backend.encode(FRANCE)) == 16
            job.cancel()
    worker.resume()  # so the job has ended without the worker's word
    assert Reply(events).done.reason == "cancelled"
    wait_for(lambda: not backend.activity().running)
    assert 0 < backend.activity().context_tokens < 2000


def test_an_overlong_prompt_is_refused_with_both_figures(backend):
    assert re.search("5,000 tokens.*4,096", ask(backend, [100] * 5000).failure)


def test_the_worker_ignores_the_signals_meant_for_the_app(backend):
    backend.wait_until_ready()
    pid = backend.status().pid
    os.kill(pid, signal.SIGINT)
    os.kill(pid, signal.SIGTERM)
    assert ask(backend, FRANCE, max_new_tokens=1).text == "The"
    assert backend.status().pid == pid


def test_a_worker_killed_mid_reply_gives_the_signal_and_the_next_request_loads_again(backend):
    reply, killed = Reply(), None
    for event in submit(backend, FRANCE, ban_eos_token=True):
        reply.events.append(event)
        if "Paris" in reply.text and not killed:
            os.kill(killed := backend.status().pid, signal.SIGKILL)
    assert reply.text.startswith("The capital of France is Paris")
    assert "SIGKILL" in reply.failure
    assert backend.status().state == "crashed"
    assert len(backend.encode(FRANCE)) == 16
    assert ask(backend, FRANCE, max_new_tokens=7).text == "The capital of France is Paris."
    assert backend.status().pid != killed
