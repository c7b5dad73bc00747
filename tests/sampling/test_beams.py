"""What beams do beyond transformers' search: streaming, stopping, sampling and fitting in."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.sampling.scripted import ScriptedModel, random_model, softmax
from tests.support.in_process import Runner

ENDLESS = {"num_beams": 4, "ban_eos_token": True}


def spelled(tokens):
    return "".join(chr(ord("a") + token - 1) for token in tokens)


@pytest.mark.parametrize("temperature", [0, 0.8])
def test_agreed_text_streams_early_and_is_never_taken_back(temperature):
    early = 0
    for seed in range(20):
        runner = Runner(random_model())
        options = {"num_beams": 3, "min_length": 20, "max_new_tokens": 40, "temperature": temperature}
        reply = runner.add([1, seed % 12, seed // 12], seed=seed, **options)
        runner.step(20)
        early += len(reply.text)
        runner.finish()
        assert reply.text == spelled(reply.tokens)
    assert early > 20 * 10


@pytest.mark.parametrize("rounds", [1, 5, 17])
def test_stop_gives_the_best_so_far(rounds):
    runner = Runner(random_model())
    reply = runner.add([1], **ENDLESS)
    runner.step(rounds)
    runner.cancel(reply)
    expected = Runner(random_model()).run([1], max_new_tokens=rounds, **ENDLESS)
    assert (reply.done.reason, reply.tokens, reply.text) == ("cancelled", expected.tokens, expected.text)


def test_stop_before_the_first_round():
    runner = Runner(random_model())
    reply = runner.add([1], **ENDLESS)
    runner.cancel(reply)
    assert (reply.done.reason, reply.tokens) == ("cancelled", [])


def test_a_stop_string_finishes_a_beam_as_an_end_token_does():
    # After "a" (0.6) all is even; "b" (0.4) is followed by "c", "d" and "e" for sure.
    def script(tokens):
        if len(tokens) == 1:
            return np.log([1e-9, 0.6, 0.4, 1e-9, 1e-9, 1e-9])
        return np.eye(6)[len(tokens) + 1] * 20 if tokens[1] == 2 and len(tokens) < 5 else np.zeros(6)

    reply = Runner(ScriptedModel(script, 6)).run(
        [1], stop="de", max_new_tokens=9, length_penalty=0, **ENDLESS
    )
    assert (reply.text, reply.tokens, reply.done.reason) == ("bc", [2, 3, 4, 5], "stop_string")


def test_a_stop_string_in_a_losing_beam_does_not_end_the_reply():
    model = ScriptedModel(lambda _: np.log([1e-9, 0.9, 0.1]), 3)
    reply = Runner(model).run([1], stop="b", max_new_tokens=2, **ENDLESS)
    assert (reply.text, reply.done.reason) == ("aa", "length")


@pytest.mark.parametrize(
    ("loaded", "kept", "flag"),
    [({"n_seq": 3}, 3, "--n-seq 6"), ({"n_seq": 1}, 1, "--n-seq 6"), ({"n_batch": 2}, 2, "--n-batch 6")],
)
def test_too_many_beams_are_cut_with_one_notice(loaded, kept, flag):
    reply = Runner(random_model(**loaded)).run([1, 2], num_beams=6, max_new_tokens=12)
    expected = Runner(random_model()).run([1, 2], num_beams=kept, max_new_tokens=12)
    assert (reply.tokens, expected.done.notices) == (expected.tokens, ())
    [notice] = reply.done.notices
    assert f"from 6 to {kept}" in notice and flag in notice


@pytest.mark.parametrize("prompt_length", [4, 29, 31])
def test_beams_give_way_so_that_the_reply_can_fill_the_context(prompt_length):
    reply = Runner(random_model(n_ctx=32)).run([1] * prompt_length, **ENDLESS)
    assert (len(reply.tokens), reply.done.reason) == (32 - prompt_length, "context_full")
    assert ["--n-ctx" in notice for notice in reply.done.notices] == [True] * (prompt_length < 31)


def copying_model(**options):
    """Its `most_held` is in tokens, with each sequence counted whole."""
    model = random_model(**options)
    model.report, model.most_held, forward = replace(model.report, forks_copy=True), 0, model.forward

    def measured(steps):
        logits = forward(steps)
        model.most_held = max(model.most_held, sum(map(len, model._sequences.values())))
        return logits

    model.forward = measured
    return model


@pytest.mark.parametrize(("spare", "kept"), [(0, 1), (50, 2), (135, 3), (136, 4)])
def test_beams_that_copy_their_prompt_are_cut_to_the_memory_that_is_spare(spare, kept):
    model = copying_model(n_ctx=80)
    reply = Runner(model, spare_tokens=spare).run([1] * 48, max_new_tokens=6, **ENDLESS)
    assert len(reply.tokens) == 6 and model.most_held <= 80 + spare
    cut = [f"from 4 to {kept}" in notice and "copy of the prompt" in notice for notice in reply.done.notices]
    assert cut == [True] * (kept < 4)


def test_searches_whose_copies_do_not_fit_together_take_turns():
    model = copying_model(n_ctx=200)
    runner = Runner(model, spare_tokens=20)
    replies = [runner.add([token] * 40, max_new_tokens=6, **ENDLESS) for token in (1, 2)]
    runner.finish()
    assert [(len(reply.tokens), reply.done.notices) for reply in replies] == [(6, ())] * 2
    assert model.most_held <= 220


def test_requests_share_a_batch_that_is_narrower_than_the_sequences():
    runner = Runner(random_model(n_batch=5))
    replies = [runner.add([token], max_new_tokens=6, **ENDLESS) for token in (1, 2)]
    runner.finish()
    assert [len(reply.tokens) for reply in replies] == [6, 6]


def test_cold_beam_sampling_is_beam_search():
    for token in range(1, 9):
        options = {"num_beams": 3, "max_new_tokens": 30, "length_penalty": 1.3, "repetition_penalty": 1.2}
        cold = Runner(random_model()).run([token], temperature=1e-9, top_p=1, **options)
        assert cold.tokens == Runner(random_model()).run([token], **options).tokens


def test_beams_are_drawn_without_replacement_at_the_temperature():
    model = ScriptedModel(lambda _: [-np.inf, 2, 1, 0], 4)
    options = {"num_beams": 2, "temperature": 2, "top_p": 1, "max_new_tokens": 1}
    winners = Counter(Runner(model).run([1], seed=seed, **options).tokens[0] for seed in range(600))
    # The likelier of the two drawn wins, so the second token does only if drawn with the third.
    _, second, third = softmax([1, 0.5, 0])
    assert winners[2] / 600 == pytest.approx(second * third * (1 / (1 - second) + 1 / (1 - third)), abs=0.04)
    assert winners[3] == 0


def test_the_draw_is_as_free_after_a_thousand_tokens_as_at_the_start():
    model = ScriptedModel(lambda _: [-np.inf, 1, 0.5, 0], 4, n_ctx=4096)
    options = {"num_beams": 2, "temperature": 0.7, "length_penalty": 1.3, "max_new_tokens": 1200}
    tokens = Runner(model).run([1], **options).tokens
    assert len(tokens) == 1200
    first, last = (np.mean(np.equal(part, 1)) for part in (tokens[:400], tokens[-400:]))
    assert 0.6 < first < 0.9
    assert last == pytest.approx(first, abs=0.1)
