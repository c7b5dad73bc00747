"""Penalties, log-probabilities and seeds mean the same on every loader."""

import pytest

from tests.conformance.conftest import _reference_model


def test_penalties_equal_generate(case):
    prompt = case.prompt(5)
    favourite = case.expected(prompt, max_new_tokens=10)[0]
    options = {"max_new_tokens": 6, "repetition_penalty": 0.5, "no_repeat_ngram_size": 2}
    reply = case.runner().run(
        prompt, custom_token_bans=[favourite], encoder_repetition_penalty=1.5, **options
    )
    assert reply.tokens == case.expected(
        prompt, suppress_tokens=(favourite,), encoder_repetition_penalty=1.5, **options
    )


def test_logprobs_equal_those_of_transformers(case):
    import torch

    prompt, model = case.prompt(5), _reference_model(case.folder)
    reply = case.runner().run(prompt, temperature=0.8, logprobs=2, max_new_tokens=4)
    with torch.inference_mode():
        if model.config.is_encoder_decoder:
            logits = model(torch.tensor([prompt]), labels=torch.tensor([reply.tokens])).logits[0]
        else:
            logits = model(torch.tensor([prompt + reply.tokens])).logits[0, len(prompt) - 1 : -1]
    for each, expected in zip(reply.done.logprobs, logits.log_softmax(-1), strict=True):
        found = [entry.logprob for entry in (each, *each.alternatives)]
        # llama.cpp keeps its cache in float16.
        assert found == pytest.approx([expected[each.token].item(), *expected.topk(2)[0].tolist()], abs=0.02)


def test_each_request_has_its_own_seed_and_options_in_a_batch(case):
    # So hot that the seed decides, even where a random model is sure of one token.
    prompt, common = case.prompt(5), {"temperature": 100, "top_k": 5, "max_new_tokens": 5}
    requests = [{"seed": 1}, {"seed": 2, "xtc_probability": 0.5}, {"seed": 1, "num_beams": 2}]
    alone = [case.runner().run(prompt, **common, **request).tokens for request in requests]
    runner = case.runner()
    together = [runner.add(prompt, **common, **request) for request in requests]
    runner.finish()
    assert [reply.tokens for reply in together] == alone
    assert alone[0] != alone[1]
