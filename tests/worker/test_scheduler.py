import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.core.events import Done, Failed, Progress
from plimsoll.worker.drafting.costs import Costs
from plimsoll.worker.drafting.draft_model import DraftModel
from plimsoll.worker.drafting.guesser import Drafting
from plimsoll.worker.pace import Pace
from tests.support.in_process import Runner
from tests.worker.toy_model import CONTROL, END, POISON, ToyModel

# Few different tokens, so that prompts often share a start.
requests = st.fixed_dictionaries(
    {
        "prompt": st.lists(st.integers(2, 3), min_size=1, max_size=45),
        "max_new_tokens": st.none() | st.integers(1, 30),
        "temperature": st.sampled_from([0, 1]),
        "ban_eos_token": st.booleans(),
        "seed": st.integers(0, 3),
        "logit_bias": st.sampled_from([{}, {2: 5, 3: 5}]),  # with it, looking up often guesses right
    }
)
actions = st.lists(requests | st.integers(1, 12) | st.tuples(st.integers(0, 20)), max_size=25)


@settings(max_examples=250)
@given(
    actions,
    st.booleans(),
    st.integers(1, 4),
    st.sampled_from([1, 4, 16, 512]),
    st.sampled_from(["none", "lookup", "model"]),
    st.sampled_from([0, 12]),
)
def test_whatever_else_runs_each_request_gives_what_it_would_alone(
    actions, always_rewinds, n_seq, n_batch, drafts, tile
):
    model = ToyModel(always_rewinds, tile=tile * always_rewinds, n_seq=n_seq, n_batch=n_batch)
    draft_model = DraftModel(ToyModel(n_batch=8)) if drafts == "model" else None
    drafting = None if drafts == "none" else Drafting(Costs({1: 1, 3: 1, 7: 1, 15: 1}), draft_model)
    runner, started = Runner(model, drafting), []
    runner.scheduler.has_news = itertools.cycle([False, True, True]).__next__
    for action in actions:
        if isinstance(action, dict):
            started.append((action, runner.add(**action)))
        elif isinstance(action, int):
            runner.step(action)
        elif started:
            runner.cancel(started[action[0] % len(started)][1])
    runner.finish()
    assert not model.broken_promises
    for request, reply in started:
        alone = Runner(ToyModel()).run(**request)
        assert sum(isinstance(event, Done | Failed) for event in reply.events) == 1
        if reply.done.reason == "cancelled":
            assert alone.text.startswith(reply.text)
        else:
            assert (reply.tokens, reply.text, reply.done.reason) == (
                alone.tokens,
                alone.text,
                alone.done.reason,
            )


def test_requests_write_in_the_same_step():
    runner = Runner(ToyModel())
    for first in (2, 3, 4):
        runner.add([first] * 3, max_new_tokens=5, ban_eos_token=True)
    runner.finish()
    assert [step.wants_logits for step in runner.model.calls[-1]] == [True] * 3


def test_a_long_prompt_does_not_hold_up_a_reply_and_stops_between_chunks():
    runner = Runner(ToyModel(n_ctx=4096, n_batch=32))
    long = runner.add([2] * 3000)
    short = runner.add([3] * 5, max_new_tokens=5, ban_eos_token=True)
    runner.step(8)
    assert short.done.reason == "length"
    runner.cancel(long)
    read = [event.done for event in long.events if isinstance(event, Progress)]
    assert read == sorted(read) and 0 < read[-1] == long.done.usage.prompt_tokens < 300
    assert runner.scheduler.idle


def test_a_prompt_is_read_in_whole_tiles_unless_a_reply_waits_for_the_step():
    runner = Runner(ToyModel(tile=64, n_ctx=4096, n_batch=96))
    runner.run([2] * 81, max_new_tokens=1)
    assert [len(steps[0].tokens) for steps in runner.model.calls] == [80, 1]

    runner = Runner(ToyModel(tile=64, n_ctx=4096))
    runner.add([3], ban_eos_token=True)
    runner.add([2] * 500)
    runner.step()
    assert [len(step.tokens) for step in runner.model.calls[0]] == [1, 8]


def test_a_follow_up_takes_one_step_to_its_first_token_and_the_same_prompt_again_none():
    runner = Runner(ToyModel())
    first = runner.run([2] * 30, max_new_tokens=4, ban_eos_token=True)
    prompt = [2] * 30 + first.tokens + [3, 3, 3]
    runner.model.calls.clear()
    replies = [runner.run(prompt, max_new_tokens=1) for _ in range(2)]
    assert [len(step.tokens) for (step,) in runner.model.calls] == [4]
    assert replies[0].tokens == replies[1].tokens == Runner(ToyModel()).run(prompt, max_new_tokens=1).tokens


def test_reading_moves_on_although_commands_keep_coming():
    runner = Runner(ToyModel(tile=64, n_ctx=4096))
    runner.scheduler.has_news = lambda: True
    assert runner.run([2] * 500, max_new_tokens=1).done.usage.prompt_tokens == 500


def test_another_request_trims_an_idle_conversation_only_as_far_as_it_must():
    runner = Runner(ToyModel(n_ctx=1000))
    runner.run([2] * 800, max_new_tokens=1)
    runner.run([3] * 300, max_new_tokens=1)
    assert 600 < runner.run([2] * 800, max_new_tokens=1).done.usage.cached_tokens <= 700


def test_one_request_may_use_the_whole_context_and_is_told_when_it_is_full():
    done = Runner(ToyModel()).run([2] * 40, ban_eos_token=True).done
    assert (done.reason, done.usage.reply_tokens) == ("context_full", 24)
    assert "64 tokens is full" in done.explanation


def test_a_table_of_positions_limits_prompt_and_reply():
    runner = Runner(ToyModel(max_positions=20))
    done = runner.run([2] * 15, ban_eos_token=True).done
    assert (done.reason, done.usage.reply_tokens) == ("context_full", 5)
    assert "20" in runner.run([2] * 20).failure


@pytest.mark.parametrize(
    ("script", "sampling", "reason", "words"),
    [
        ([END], {}, "end", "ended the text at once"),
        ([CONTROL, END], {}, "end", "only white space or control tokens"),
        ([2, 3], {"stop": ["ab"]}, "stop_string", "stop string 'ab'"),
    ],
)
def test_an_empty_reply_says_why(script, sampling, reason, words):
    reply = Runner(ToyModel(script=script)).run([2], **sampling)
    assert (reply.text, reply.done.reason) == ("", reason)
    assert words in reply.done.explanation


@pytest.mark.parametrize(
    ("prompt", "words"), [([2] * 64, "64 tokens"), ([2, 99], "token 99"), ([-1], "token -1")]
)
def test_a_prompt_that_cannot_run_fails_with_the_cause(prompt, words):
    assert words in Runner(ToyModel()).run(prompt).failure


def test_an_empty_prompt_starts_from_a_special_token():
    assert Runner(ToyModel(script=[2, END])).run([]).text == "a"


@pytest.mark.parametrize("temperature", [0, 1])
def test_nan_ends_that_request_alone(temperature):
    runner = Runner(ToyModel())
    poisoned = runner.add([2, POISON], temperature=temperature)
    healthy = runner.add([3], max_new_tokens=5)
    runner.finish()
    assert "dtype" in poisoned.failure
    assert healthy.tokens == Runner(ToyModel()).run([3], max_new_tokens=5).tokens


def test_an_error_in_the_model_keeps_the_text_so_far_and_leaves_no_stale_cache(monkeypatch):
    runner = Runner(ToyModel())
    alone = Runner(ToyModel()).run([2, 3], max_new_tokens=9, ban_eos_token=True)
    reply = runner.add([2, 3], max_new_tokens=9, ban_eos_token=True)
    runner.step(4)
    real_forward = runner.model.forward

    def fail_halfway(steps):
        real_forward(steps)
        raise MemoryError("out of memory")

    with monkeypatch.context() as patch:
        patch.setattr(runner.model, "forward", fail_halfway)
        runner.step()
    assert reply.failure.startswith("The model ran out of memory. Close other programs")
    assert reply.text and alone.text.startswith(reply.text)
    assert runner.run([2, 3], max_new_tokens=9, ban_eos_token=True).tokens == alone.tokens


@pytest.mark.parametrize("tokens_per_second", [5, 30, 200, 5000])
def test_chunks_settle_at_about_half_a_second_also_as_the_model_slows(tokens_per_second):
    pace = Pace(512)
    for speed in (tokens_per_second * 4, tokens_per_second):
        for _ in range(5):
            pace.record(pace.chunk, pace.chunk / speed)
        assert pace.chunk / speed <= 0.6
        assert pace.chunk == 512 or pace.chunk / speed > 0.25


def test_a_model_whose_every_step_is_slow_still_reads_in_useful_chunks():
    pace = Pace(512)
    pace.record_pass(0.7)
    for _ in range(8):
        pace.record(pace.chunk, 0.7 + pace.chunk / 20)
    assert pace.chunk == 64


def test_one_stall_does_not_lengthen_the_chunks():
    pace = Pace(512)
    for seconds in (0.02, 5):
        pace.record_pass(seconds)
    pace.record(8, 0.4)
    assert pace.chunk == 8
