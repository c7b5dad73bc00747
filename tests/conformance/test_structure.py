"""Grammars and next-token odds mean the same on every loader."""

import json
import re

import jsonschema
import pytest

from plimsoll.core.reply_form import Grammar, ReplyForm
from plimsoll.loaders.registry import all_loaders
from plimsoll.worker.protocol import Survey
from tests.conformance.conftest import _reference_model, open_case

SCHEMA = {
    "type": "object",
    "properties": {"é": {"type": "string", "maxLength": 3}, "n": {"type": "integer", "enum": [1, 20]}},
    "required": ["é", "n"],
}


@pytest.fixture(scope="module", params=list(all_loaders()))
def llama(request, tiny, catalog):
    """Nothing here depends on the family."""
    return open_case(request.param, "llama", tiny, catalog)


def test_each_kind_holds_in_one_batch(llama):
    runner, prompt = llama.runner(), llama.prompt(5)
    call = ReplyForm(Grammar("lark", 'start: "<|im_start|>" /[0-9]/'), None, frozenset({"<|im_start|>"}))
    schema = runner.add(prompt, json_schema=SCHEMA, temperature=1)
    regex = runner.add(prompt, regex=r" [a-z]{3}☃\d", num_beams=2)
    gbnf = runner.add(prompt, grammar='root ::= "(" inner ")"\ninner ::= "yes" | "no"')
    lark = runner.add(prompt, form=call)
    runner.finish()
    assert {reply.done.reason for reply in (schema, regex, gbnf, lark)} == {"end"}
    jsonschema.validate(json.loads(schema.text), SCHEMA)
    assert re.fullmatch(r" [a-z]{3}☃\d", regex.text)
    assert re.fullmatch(r"\((yes|no)\)", gbnf.text)
    assert re.fullmatch(r"<\|im_start\|>\d", lark.text) and lark.tokens[0] == 1


def test_a_constrained_reply_equals_generate_with_the_same_tokens_allowed(llama):
    tokenizer, prompt = llama.model.tokenizer, llama.prompt(5)
    others = tuple(token for token in range(tokenizer.size) if not tokenizer.piece(token).isalpha())
    reply = llama.runner().run(prompt, regex="[a-zA-Z]{200}", max_new_tokens=5)
    assert reply.tokens == llama.expected(prompt, suppress_tokens=others, max_new_tokens=5)


def test_surveys_equal_transformers(llama):
    import torch

    prompt, runner = llama.prompt(6), llama.runner()
    with torch.inference_mode():
        expected = _reference_model(llama.folder)(torch.tensor([prompt])).logits[0].log_softmax(-1)
    scored = runner.run(prompt[:1], survey=Survey(0, along=tuple(prompt[1:]))).done.logprobs
    assert [each.logprob for each in scored] == pytest.approx(
        expected[range(5), prompt[1:]].tolist(), abs=0.02
    )
    done = runner.run(prompt, survey=Survey(3)).done
    assert [each.token for each in done.logprobs] == expected[-1].topk(3).indices.tolist()
    assert [each.logprob for each in done.logprobs] == pytest.approx(
        expected[-1].topk(3).values.tolist(), abs=0.02
    )
    assert done.usage.cached_tokens == 5
