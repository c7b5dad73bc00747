"""An extension's logits processor means the same on every loader."""

import json

import pytest

from tests.support.processors import processor

BANS = """
def make(settings, tokenizer):
    assert tokenizer.decode(tokenizer.encode("a café")) == "a café" and 2 in tokenizer.end_ids

    def process(tokens, logits):
        assert logits.shape == (tokenizer.size,) and logits.dtype == "float32"
        assert list(tokens[: tokens.reply_start]) == settings["prompt"]
        logits[[*settings["bans"], *tokens.reply]] = -float("inf")

    return process
"""


def test_a_processor_equals_the_same_rule_in_generate(case, tmp_path):
    prompt = case.prompt(5)
    bans = case.expected(prompt, max_new_tokens=10)[:2]
    expected = case.expected(prompt, max_new_tokens=4, suppress_tokens=tuple(bans), no_repeat_ngram_size=1)
    own = processor(tmp_path, BANS, json.dumps({"prompt": prompt, "bans": bans + prompt}))
    runner = case.runner()
    reply = runner.add(prompt, processors=[own], max_new_tokens=4)
    runner.finish()
    assert reply.tokens == expected


@pytest.mark.parametrize("beams", [1, 2])
def test_a_processor_dictates_a_sampled_reply(case, tmp_path, beams):
    source = """
def make(settings, tokenizer):
    wanted = [*tokenizer.encode("Ahoy there"), *tokenizer.end_ids]

    def process(tokens, logits):
        logits[wanted[len(tokens.reply)]] = float("inf")

    return process
"""
    runner = case.runner()
    own = processor(tmp_path, source)
    reply = runner.add(case.prompt(5), processors=[own], temperature=1, num_beams=beams, max_new_tokens=9)
    runner.finish()
    assert (reply.text, reply.done.reason) == ("Ahoy there", "end")
