"""Beams on SmolLM2-135M."""

import math
import re

import pytest

from tests.support.in_process import Runner, load_model


def asking(model, question):
    chat = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
    return model.tokenizer.encode(chat, add_special_tokens=False)


def test_beam_search_equals_generate_in_float32(catalog, smollm_folder):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    model = load_model("transformers", catalog.find(str(smollm_folder)), dtype="float32", n_ctx=512)
    reference = transformers.AutoModelForCausalLM.from_pretrained(smollm_folder, dtype="float32")
    prompt = asking(model, "What is the capital of France? Answer briefly.")
    options = {"num_beams": 3, "length_penalty": 0.6, "max_new_tokens": 16, "do_sample": False}
    ids, ends = torch.tensor([prompt]), sorted(model.tokenizer.end_ids)
    output = reference.generate(ids, attention_mask=torch.ones_like(ids), eos_token_id=ends, **options)
    *expected, end = output[0, len(prompt) :].tolist()
    reply = Runner(model).run(prompt, **options)
    assert end in ends
    assert (reply.tokens, reply.done.reason) == (expected, "end")
    assert "Paris" in reply.text


def test_beam_sampling_stays_finite_and_readable(catalog, smollm_gguf):
    pytest.importorskip("llama_cpp")
    model = load_model("llama.cpp", catalog.find(str(smollm_gguf)), n_ctx=2048)
    prompt = asking(model, "Write a long story about a lighthouse keeper.")
    options = {"num_beams": 2, "do_sample": True, "temperature": 0.7, "length_penalty": 1.3}
    reply = Runner(model).run(prompt, max_new_tokens=520, ban_eos_token=True, logprobs=0, **options)
    assert len(reply.tokens) == 520
    assert all(math.isfinite(each.logprob) for each in reply.done.logprobs)
    # The end is still likely text, of words, and not one phrase over and over.
    assert sum(each.logprob for each in reply.done.logprobs[-100:]) / 100 > -2
    words = reply.text.split()[-100:]
    assert sum(bool(re.fullmatch(r"\W*[A-Za-z'’-]+\W*", word)) for word in words) >= 90
    assert len(set(words)) >= 35
