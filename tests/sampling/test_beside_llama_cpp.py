"""The samplers that transformers lacks, beside llama.cpp's own."""

import ctypes

import numpy as np
import pytest

from tests.sampling.scripted import random_logits, sampled_scores, sampler_for, scores_of, softmax
from tests.support.in_process import load_model

llama_cpp = pytest.importorskip("llama_cpp")

ENTRY = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


def apply(sampler, logits):
    """The scores that it leaves, and the token that it drew if it draws."""
    entries = np.zeros(len(logits), dtype=ENTRY)
    entries["id"], entries["logit"] = np.arange(len(logits)), logits
    pointer = entries.ctypes.data_as(llama_cpp.llama_token_data_p)
    array = llama_cpp.llama_token_data_array(pointer, len(logits), -1, False)
    llama_cpp.llama_sampler_apply(sampler, ctypes.byref(array))
    start = (ctypes.addressof(array.data.contents) - entries.ctypes.data) // ENTRY.itemsize
    left = entries[start : start + array.size]
    scores = np.full(len(logits), -np.inf, dtype=np.float32)
    scores[left["id"]] = left["logit"]
    return scores, int(left["id"][array.selected])


@pytest.mark.parametrize(
    ("options", "name", "arguments"),
    [
        ({"top_n_sigma": 1.5}, "top_n_sigma", (1.5,)),
        ({"xtc_probability": 1, "xtc_threshold": 0.02}, "xtc", (1, 0.02, 1, 0)),
        ({"xtc_probability": 1, "xtc_threshold": 0.6}, "xtc", (1, 0.6, 1, 0)),
        (
            {"dynamic_temperature": True, "dynatemp_low": 0.5, "dynatemp_high": 2.5, "dynatemp_exponent": 2},
            "temp_ext",
            (1.5, 1, 2),
        ),
    ],
)
def test_a_sampler_gives_the_same_scores(options, name, arguments):
    theirs = getattr(llama_cpp, f"llama_sampler_init_{name}")(*arguments)
    for seed in range(5):
        logits = random_logits(seed)
        np.testing.assert_allclose(sampled_scores(logits, **options), apply(theirs, logits)[0], rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "name", "arguments"),
    [
        ({"mirostat_mode": 1, "mirostat_tau": 3}, "mirostat", (5000, 0, 3, 0.1, 100)),
        ({"mirostat_mode": 2, "mirostat_tau": 3, "mirostat_eta": 0.3}, "mirostat_v2", (0, 3, 0.3)),
        ({"adaptive_target": 0.3, "adaptive_decay": 0.8}, "adaptive_p", (0.3, 0.8, 0)),
    ],
)
def test_a_steering_sampler_follows_the_same_course(options, name, arguments):
    ours, theirs = sampler_for(5000, **options), getattr(llama_cpp, f"llama_sampler_init_{name}")(*arguments)
    for seed in range(40):
        logits = random_logits(seed)
        expected, token = apply(theirs, logits)
        np.testing.assert_allclose(softmax(scores_of(ours, logits)), softmax(expected), rtol=1e-3)
        llama_cpp.llama_sampler_accept(theirs, token)
        ours = ours.after(token)


def follow(options, theirs, history, prompt_length, size, tokenizer=None):
    """Compares them at each token after the prompt. Returns how often a score was changed."""
    logits, changed = random_logits(0, size), 0
    ours = sampler_for(size, history[:prompt_length], tokenizer=tokenizer, **options)
    for length, token in enumerate(history):
        if length >= prompt_length:
            expected, _ = apply(theirs, logits)
            np.testing.assert_allclose(scores_of(ours, logits), expected, rtol=1e-4, atol=1e-5)
            changed += (expected != logits).any()
            ours = ours.after(token)
        llama_cpp.llama_sampler_accept(theirs, token)
    return changed


@pytest.mark.parametrize("window", [0, 1, 7, 40])
def test_the_three_penalties_within_their_range(window):
    options = {"repetition_penalty": 1.3, "frequency_penalty": 0.2, "presence_penalty": -0.7}
    theirs = llama_cpp.llama_sampler_init_penalties(30, window or 1000, 1.3, 0.2, -0.7)
    history = np.random.default_rng(0).integers(0, 30, 100).tolist()
    assert follow(options | {"repetition_penalty_range": window}, theirs, history, 20, 30) == 80


@pytest.fixture(scope="module")
def vocabulary(tiny, catalog):
    model = load_model("llama.cpp", catalog.find(str(tiny.gguf("llama"))), n_ctx=64)
    parameters = llama_cpp.llama_model_default_params()
    parameters.vocab_only = True
    handle = llama_cpp.llama_model_load_from_file(str(tiny.gguf("llama")).encode(), parameters)
    yield model.tokenizer, llama_cpp.llama_model_get_vocab(handle)
    llama_cpp.llama_model_free(handle)


@pytest.mark.parametrize(("window", "allowed"), [(0, 2), (0, 1), (12, 2), (60, 3)])
def test_dry(vocabulary, window, allowed):
    tokenizer, vocab = vocabulary
    phrases = [" the cat sat", " the cat ran", " on the mat", " ha ha ha ha", ":", ".\n", " one two"]
    text = "".join(np.random.default_rng(0).choice(phrases, 60))
    breakers = ["\n", ":", "one two"]
    listed = (ctypes.c_char_p * 3)(*(breaker.encode() for breaker in breakers))
    theirs = llama_cpp.llama_sampler_init_dry(vocab, 0.8, 1.75, allowed, window or 1000, listed, 3)
    options = {
        "dry_multiplier": 0.8,
        "dry_allowed_length": allowed,
        "dry_sequence_breakers": breakers,
        "repetition_penalty_range": window,
    }
    history = tokenizer.encode(text, add_special_tokens=False)
    assert follow(options, theirs, history, 50, max(history) + 1, tokenizer) > 10
