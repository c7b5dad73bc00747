"""Caching, batching and running out of room never change what a request gives."""

from plimsoll.core.events import Queued
from tests.support.in_process import Runner

NEW = 10


def test_greedy_tokens_equal_generate(case):
    for length in (1, 5, 45):  # the last is past Gemma's window, and several chunks long
        prompt = case.prompt(length)
        assert case.runner().run(prompt, max_new_tokens=NEW).tokens == case.expected(
            prompt, max_new_tokens=NEW
        )


def test_the_tiny_model_depends_on_its_whole_prompt(case):
    """Or the other tests here could not notice a cache that loses its past."""
    prompt = case.prompt(12)
    changed = [*case.prompt(10, seed=1), *prompt[-2:]]
    assert case.expected(prompt, max_new_tokens=NEW) != case.expected(changed, max_new_tokens=NEW)


def test_the_same_prompt_again_is_not_read_again(case):
    runner, prompt = case.runner(), case.prompt(45)
    runner.run(prompt, max_new_tokens=NEW)
    for _ in range(2):
        again = runner.run(prompt, max_new_tokens=NEW)
        assert again.tokens == case.expected(prompt, max_new_tokens=NEW)
        assert again.done.usage.cached_tokens >= len(prompt) - 1


def test_a_follow_up_reuses_the_turns_before_it(case):
    runner, prompt = case.runner(), case.prompt(45)
    follow_up = prompt + runner.run(prompt, max_new_tokens=NEW).tokens + case.prompt(9)
    reply = runner.run(follow_up, max_new_tokens=NEW)
    assert reply.tokens == case.expected(follow_up, max_new_tokens=NEW)
    assert reply.done.usage.cached_tokens >= len(prompt)


def test_an_edit_near_the_end_keeps_most_of_the_prompt(case):
    runner, prompt = case.runner(), case.prompt(45)
    runner.run(prompt, max_new_tokens=NEW)
    edited = prompt[:41] + case.prompt(9)
    reply = runner.run(edited, max_new_tokens=NEW)
    assert reply.tokens == case.expected(edited, max_new_tokens=NEW)
    assert 36 <= reply.done.usage.cached_tokens <= 41


def test_an_early_edit_leaves_no_trace_and_spares_the_first_conversation(case):
    runner, prompt = case.runner(), case.prompt(45)
    runner.run(prompt, max_new_tokens=NEW)
    edited = prompt[:7] + case.prompt(20)
    assert runner.run(edited, max_new_tokens=NEW).tokens == case.expected(edited, max_new_tokens=NEW)
    again = runner.run(prompt, max_new_tokens=NEW)
    assert again.tokens == case.expected(prompt, max_new_tokens=NEW)
    assert again.done.usage.cached_tokens >= len(prompt) - 1


def test_requests_join_and_leave_and_each_gives_what_it_would_alone(case):
    runner, replies = case.runner(), []
    for length, new in [(45, NEW), (5, NEW), (1, NEW), (23, 3), (12, NEW)]:
        replies.append((runner.add(case.prompt(length), max_new_tokens=new), length, new))
        runner.step(2)
    leaver = runner.add(case.prompt(7), max_new_tokens=100)
    runner.step(4)
    runner.cancel(leaver)
    runner.finish()
    assert leaver.done.reason == "cancelled"
    for reply, length, new in replies:
        assert reply.tokens == case.expected(case.prompt(length), max_new_tokens=new)


def test_a_full_cache_makes_requests_wait_and_never_fail(case):
    runner = Runner(case.load(n_ctx=64, n_seq=3, n_batch=16))
    prompts = [case.prompt(length) for length in (12, 5, 23, 45)]
    replies = [runner.add(prompt, max_new_tokens=30 if len(prompt) < 40 else NEW) for prompt in prompts]
    runner.finish()
    assert Queued() in replies[-1].events
    for prompt, reply in zip(prompts, replies, strict=True):
        assert reply.tokens == case.expected(prompt, max_new_tokens=30 if len(prompt) < 40 else NEW)


def test_a_prompt_stopped_midway_is_picked_up_where_it_stopped(case):
    runner, prompt = case.runner(), case.prompt(45)
    stopped = runner.add(prompt)
    runner.step()
    runner.cancel(stopped)
    assert (stopped.done.reason, stopped.tokens) == ("cancelled", [])
    reply = runner.run(prompt, max_new_tokens=NEW)
    assert reply.tokens == case.expected(prompt, max_new_tokens=NEW)
    assert reply.done.usage.cached_tokens == stopped.done.usage.prompt_tokens > 0


def test_the_same_seed_gives_the_same_text_with_or_without_the_cache(case):
    runner, prompt = case.runner(), case.prompt(23)
    first, second, other = (
        runner.run(prompt, seed=seed, temperature=1, top_k=40, max_new_tokens=NEW).tokens
        for seed in (0, 0, 1)
    )
    assert first == second != other


def test_a_cache_that_has_filled_never_claims_to_hold_what_it_has_overwritten(case):
    """llama.cpp reuses the cells that have left a sliding window."""
    runner, prompt = Runner(case.load(n_ctx=256, n_seq=2)), case.prompt(80)
    for other in (case.prompt(20), prompt, case.prompt(90)):  # the last replaces the first, and runs on
        runner.run(other, max_new_tokens=1)
    edited = prompt[:45] + case.prompt(2)
    assert runner.run(edited, max_new_tokens=NEW).tokens == case.expected(edited, max_new_tokens=NEW)
