"""Samplers, and beam search on a vocabulary so small that replies often end, beside transformers' own."""

import random
from functools import cache

import numpy as np
import pytest

from tests.sampling.scripted import (
    Letters,
    ScriptedModel,
    random_logits,
    sampled_scores,
    sampler_for,
    scores_of,
)
from tests.support.in_process import Runner

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

HISTORY = np.random.default_rng(0).integers(1, 9, 300).tolist()
PROCESSORS = {
    "temperature": transformers.TemperatureLogitsWarper,
    "top_k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
    "typical_p": transformers.TypicalLogitsWarper,
    "epsilon_cutoff": lambda cutoff: transformers.EpsilonLogitsWarper(cutoff / 10_000),
    "eta_cutoff": lambda cutoff: transformers.EtaLogitsWarper(cutoff / 10_000),
    "repetition_penalty": transformers.RepetitionPenaltyLogitsProcessor,
    "no_repeat_ngram_size": transformers.NoRepeatNGramLogitsProcessor,
    "encoder_repetition_penalty": lambda factor: transformers.EncoderRepetitionPenaltyLogitsProcessor(
        factor, torch.tensor([HISTORY])
    ),
    "logit_bias": lambda biases: transformers.SequenceBiasLogitsProcessor(
        {(token,): bias for token, bias in biases.items()}
    ),
    "custom_token_bans": transformers.SuppressTokensLogitsProcessor,
}


def theirs(logits, history, **options):
    scores = torch.tensor(logits)[None]
    for name, value in options.items():
        scores = PROCESSORS[name](value)(torch.tensor([history]), scores)
    return scores[0].numpy()


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.7},
        *({"top_k": count} for count in (1, 40, 600, 9000)),
        *({"top_p": mass} for mass in (0, 0.5, 0.95)),
        *({"min_p": share} for share in (0.05, 1)),
        *({"typical_p": mass} for mass in (0.2, 0.9)),
        *({"epsilon_cutoff": cutoff} for cutoff in (3, 9999)),
        *({"eta_cutoff": cutoff} for cutoff in (3, 200)),
        {"repetition_penalty": 1.3},
        {"encoder_repetition_penalty": 1.3},
        *({"no_repeat_ngram_size": size} for size in (1, 2, 3, 4, 400)),
        {"logit_bias": {5: 3.5, 70: -100.0}},
        {"custom_token_bans": [5, 70]},
        {"repetition_penalty": 1.2, "temperature": 1.5, "top_k": 200, "top_p": 0.9, "min_p": 0.02},
    ],
    ids=str,
)
def test_a_sampler_gives_the_same_scores(options):
    for seed in range(5):
        logits = random_logits(seed)
        ours = sampled_scores(logits, history=HISTORY, **options)
        np.testing.assert_allclose(ours, theirs(logits, HISTORY, **options), rtol=1e-6)


@pytest.mark.parametrize(
    ("order", "meant"),
    [
        ({}, ["temperature", "top_p", "min_p"]),
        ({"temperature_last": True}, ["top_p", "min_p", "temperature"]),
        ({"sampler_priority": "min_p,top_p,temperature"}, ["min_p", "top_p", "temperature"]),
        ({"sampler_priority": "temperature,top_p"}, ["min_p", "temperature", "top_p"]),
    ],
)
def test_samplers_run_in_the_order_asked_for(order, meant):
    logits, options = random_logits(0), {"temperature": 2.0, "top_p": 0.8, "min_p": 0.02}
    expected = theirs(logits, [1], **{name: options[name] for name in meant})
    np.testing.assert_allclose(sampled_scores(logits, **options, **order), expected, rtol=1e-6)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_the_ngram_ban_keeps_up_with_a_growing_reply(size):
    logits, history = random_logits(0, 10), np.random.default_rng(1).integers(1, 4, 80).tolist()
    sampler = sampler_for(10, history[:2], no_repeat_ngram_size=size)
    for length in range(2, len(history)):
        expected = theirs(logits, history[:length], no_repeat_ngram_size=size)
        np.testing.assert_array_equal(scores_of(sampler, logits), expected)
        sampler = sampler.after(history[length])


@pytest.fixture(scope="module")
def small():
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=20,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        initializer_range=0.5,
    )
    model = transformers.LlamaForCausalLM(config).eval()

    @cache
    def script(tokens):
        with torch.inference_mode():
            return model(torch.tensor([tokens])).logits[0, -1].numpy()

    return model, script


def test_beam_search_equals_generate(small):
    model, script = small
    reasons = []
    for seed in range(60):
        pick = random.Random(seed)
        prompt, ends = pick.choices(range(20), k=4), pick.sample(range(20), pick.choice([1, 2, 3]))
        options = {
            "num_beams": pick.choice([2, 3, 5]),
            "max_new_tokens": pick.choice([1, 6, 14, 14]),
            "length_penalty": pick.choice([-1.0, 0.0, 0.6, 1.0, 1.3, 2.0]),
            "early_stopping": pick.choice([False, True]),
            "repetition_penalty": pick.choice([1.0, 1.4]),
            "encoder_repetition_penalty": pick.choice([1.0, 1.0, 1.5]),
            "no_repeat_ngram_size": pick.choice([0, 0, 2]),
            "min_new_tokens": pick.choice([0, 0, 1]),
        }
        ids = torch.tensor([prompt])
        expected = model.generate(
            ids, attention_mask=torch.ones_like(ids), eos_token_id=ends, pad_token_id=0, **options
        )[0, 4:].tolist()
        reply = Runner(ScriptedModel(script, 20, Letters(frozenset(ends)))).run(prompt, **options)
        ended = expected[-1] in ends
        assert reply.tokens == expected[: len(expected) - ended], (seed, options)
        assert reply.done.reason == ("end" if ended else "length")
        reasons.append(reply.done.reason)
    assert min(reasons.count("end"), reasons.count("length")) >= 15
