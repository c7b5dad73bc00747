"""Worked examples for what no library has, the draw itself, and what holds for any options."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.loaders.heavy import END_OF_SOURCE, ArrayLogits
from plimsoll.options.distribution import SAMPLER_NAMES
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.sampling.candidates import Candidates, best_places
from tests.sampling.scripted import (
    Letters,
    ScriptedModel,
    kept,
    random_logits,
    sampled_scores,
    sampler_for,
    softmax,
)
from tests.support.in_process import Runner


def test_top_a():
    # The floors are 0.5 * 0.5² = 0.125 and 0.25 * 0.5² = 0.0625.
    assert kept([0.1, 0.5, 0.05, 0.35], top_a=0.5) == [1, 3]
    assert kept([0.1, 0.5, 0.05, 0.35], top_a=0.25) == [0, 1, 3]


@pytest.mark.parametrize(("share", "count"), [(0, 1), (0.2, 1), (0.5, 2), (0.9, 3)])
def test_tail_free(share, count):
    # The second differences are 0.08, 0.12 and 0.04, which add up to 1/3, 5/6 and all of their sum.
    assert kept([0.524, 0.274, 0.104, 0.054, 0.044], tfs=share) == list(range(count))


@pytest.mark.parametrize(("curve", "expected"), [(1, [3, 2.5, 1]), (2, [3, 2.5, 0]), (3, [3, 2.5, -1])])
def test_smoothing(curve, expected):
    assert sampled_scores([3, 2, 1], smoothing_factor=0.5, smoothing_curve=curve).tolist() == expected


def test_ties_never_widen_a_cut():
    assert kept([0.25] * 4, top_k=1) == kept([0.25] * 4, top_p=0) == [0]
    assert kept([0.25] * 4, top_p=0.6) == [0, 1, 2]


@pytest.mark.parametrize("count", [1, 7, 512, 513, 4999])
def test_the_best_are_found_among_many_ties(count):
    scores = random_logits(0).round()
    assert best_places(scores, count).tolist() == sorted(np.argsort(-scores, kind="stable")[:count])


def test_top_p_is_exact_when_its_sample_of_the_tail_misleads():
    logits = np.zeros(6100)
    logits[::61] = -20
    logits[61::122] = 0.1
    probabilities = softmax(logits)
    count = np.sort(probabilities)[::-1].cumsum().searchsorted(0.2) + 1
    assert kept(probabilities, top_p=0.2) == sorted(np.argsort(-probabilities, kind="stable")[:count])


def test_a_penalty_after_a_cut_finds_its_tokens():
    order = "top_k,frequency_penalty"
    scores = sampled_scores(
        [0, 5, 1, 4, 2], history=[0, 3, 3, 4], top_k=2, frequency_penalty=1, sampler_priority=order
    )
    assert scores.tolist() == [-np.inf, 5, -np.inf, 2, -np.inf]


def test_the_ngram_ban_outranks_a_cut_that_left_only_a_repeat():
    assert kept([0.01, 0.04, 0.9, 0.05], history=[1, 2, 1], no_repeat_ngram_size=2, top_k=1) == [3]


def test_penalties_go_by_the_decoder_and_prompt_preference_by_the_source():
    options = {"repetition_penalty": 2, "encoder_repetition_penalty": 4}
    assert sampled_scores([2] * 4, history=[1, 2, END_OF_SOURCE, 0], **options).tolist() == [1, 8, 8, 2]


def test_the_draw_gives_each_token_its_share():
    logits = np.full(3000, -np.inf, dtype=np.float32)
    logits[[3, 511, 512, 2999]] = np.log([0.1, 0.2, 0.3, 0.4])
    drawn = Counter(Candidates(logits).draw((step + 0.5) / 1000) for step in range(1000))
    assert drawn == {3: 100, 511: 200, 512: 300, 2999: 400}
    assert [Candidates(logits).draw(edge) for edge in (0, 1 - 2**-53)] == [3, 2999]


def draws(logits, count, **options):
    sampler, tokens = sampler_for(len(logits), **options), []
    for _ in range(count):
        tokens.append(sampler.choose(ArrayLogits(np.array(logits, dtype=np.float32))))
        sampler = sampler.after(tokens[-1])
    return tokens


def test_a_long_reply_follows_the_distribution():
    shares = np.bincount(draws([2, 1, 0], 3000, temperature=2)) / 3000
    np.testing.assert_allclose(shares, softmax([1, 0.5, 0]), atol=0.03)


def test_the_xtc_coin_is_independent_of_the_draw():
    shares = np.bincount(draws(np.log([0.5, 0.3, 0.2]), 3000, xtc_probability=0.4, xtc_threshold=0.25)) / 3000
    np.testing.assert_allclose(shares, [0.3, 0.42, 0.28], atol=0.03)


def test_a_draw_depends_only_on_the_seed_and_the_place():
    even = [0] * 50
    assert draws(even, 20, seed=2**64 - 1) != draws(even, 20) == draws(even, 20, xtc_probability=0.5)
    sampler = sampler_for(50).after(7).after(7)
    again = {sampler.choose(ArrayLogits(np.zeros(50, dtype=np.float32))) for _ in range(5)}
    assert again == {draws(even, 3)[2]}


def _values(option):
    if option.kind is bool:
        return st.booleans()
    low = -5 if option.minimum is None else option.minimum
    high = 5 if option.maximum is None else option.maximum
    if option.kind is int:
        return st.integers(low, min(high, 5))
    return st.floats(low, high) | st.floats(max(low, 0), min(high, 2)) | st.sampled_from([low, high])


_TOKENS = st.integers(0, 9)
_ANY_OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        name: _values(option)
        for name, option in SamplingOptions.declared().items()
        if option.kind in (bool, int, float) and name not in ("max_new_tokens", "seed")
    }
    | {
        "sampler_priority": st.permutations(SAMPLER_NAMES),
        "logit_bias": st.dictionaries(_TOKENS, st.floats(-100, 100), max_size=3),
        "custom_token_bans": st.lists(_TOKENS, max_size=4),
        "stop": st.lists(st.text("abc", max_size=3), max_size=2),
    },
)
_LOGITS = st.lists(
    st.floats(-30, 30) | st.sampled_from([0, -np.inf, -3e38, 65504, 1e14]), min_size=7, max_size=7
)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=400)
@given(options=_ANY_OPTIONS, logits=_LOGITS)
def test_any_options_give_allowed_tokens_or_a_plain_error(options, logits):
    logits = [*logits, 1.0]
    model = ScriptedModel(lambda tokens: np.roll(logits, tokens[-1]), 8, Letters(suppressed_ids={5}))
    reply = Runner(model).run([1, 2, 1, 2], **{"temperature": 1, "max_new_tokens": 8} | options)
    banned = {5, *options.get("custom_token_bans", [])}
    if not hasattr(reply.events[-1], "token_ids"):
        assert "forbid every token" in reply.failure
        assert options.get("no_repeat_ngram_size") or len(banned) + sum(x < -1e38 for x in logits) >= 7
        return
    for before, token in zip([2, *reply.tokens], reply.tokens, strict=False):
        assert token not in banned
        assert np.roll(logits, before)[token] > -np.inf
    assert all(-np.inf < each.logprob <= 0 for each in reply.done.logprobs)


def test_xtc_never_leaves_only_a_token_without_any_chance():
    sampling = {"xtc_probability": 1, "xtc_threshold": 0, "temperature": 0.5, "temperature_last": True}
    assert set(draws([2, -3e38, 0], 5, **sampling)) == {2}
