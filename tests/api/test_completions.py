import math

import openai
import pytest

from tests.api.wire import events

PROMPTS = ["The capital of France is", "One, two, three,"]


def complete(client, prompt, **fields):
    return client.completions.create(model="any", prompt=prompt, **{"max_tokens": 4} | fields)


def test_a_list_of_prompts_or_of_token_ids_is_answered_in_order(client, http):
    alone = [complete(client, prompt).choices[0].text for prompt in PROMPTS]
    assert alone[0].startswith(" Paris") and alone[1].startswith(" four")
    ids = [http.post("/v1/internal/encode", json={"text": prompt}).json()["tokens"] for prompt in PROMPTS]
    together = complete(client, ids, n=2, echo=True, max_tokens=1)
    assert [one.text for one in together.choices] == [f"{PROMPTS[0]} Paris"] * 2 + [f"{PROMPTS[1]} four"] * 2
    assert (together.usage.prompt_tokens, together.usage.completion_tokens) == (sum(map(len, ids)), 4)
    streamed = ["", ""]
    for chunk in complete(client, PROMPTS, stream=True, max_tokens=1):
        streamed[chunk.choices[0].index] += chunk.choices[0].text
    assert streamed == [" Paris", " four"]


def test_replies_and_chunks_have_openai_s_shapes(http, spec):
    body = {"prompt": PROMPTS[0], "max_tokens": 4, "logprobs": 2}
    [choice] = spec.check("CreateCompletionResponse", http.post("/v1/completions", json=body).json())[
        "choices"
    ]
    table = choice["logprobs"]
    assert [
        choice["text"][at:][: len(token)]
        for at, token in zip(table["text_offset"], table["tokens"], strict=True)
    ] == table["tokens"]
    chunks = events(http.post("/v1/completions", json=body | {"stream": True}))
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None] * 4 + ["length"]
    for chunk in chunks:
        # The description shares one schema with whole replies, and so lacks the null that OpenAI streams.
        chunk["choices"][0]["finish_reason"] = "length"
        spec.check("CreateCompletionResponse", chunk)


def test_an_echoed_prompt_is_scored(client):
    [reply] = complete(client, PROMPTS[1], logprobs=1, max_tokens=1).choices
    whole = PROMPTS[1] + reply.text
    [echoed] = complete(client, whole, echo=True, logprobs=1, max_tokens=1).choices
    table = echoed.logprobs
    assert "".join(table.tokens) == echoed.text and table.token_logprobs[0] is None
    assert table.text_offset[-2:] == [len(PROMPTS[1]), len(whole)]
    assert table.token_logprobs[-2] == pytest.approx(reply.logprobs.token_logprobs[0], abs=0.1)
    [alone] = complete(client, whole, echo=True, logprobs=1, max_tokens=0).choices
    assert (alone.text, alone.logprobs.tokens, alone.finish_reason) == (whole, table.tokens[:-1], "length")
    chunks = complete(client, whole, echo=True, logprobs=1, max_tokens=1, stream=True)
    tables = [chunk.choices[0].logprobs for chunk in chunks if chunk.choices[0].logprobs]
    assert [at for one in tables for at in one.text_offset] == table.text_offset


def test_a_suffix_is_refused_by_a_model_without_the_tokens_for_it(client):
    with pytest.raises(openai.BadRequestError, match="fill-in-the-middle"):
        complete(client, "def add(a, b):", suffix="    return total")


def test_textgen_s_internal_routes(http, client):
    def post(route, **body):
        return http.post(f"/v1/internal/{route}", json=body).json()

    encoded = post("encode", text="안녕, world")
    assert encoded["length"] == len(encoded["tokens"]) == post("token-count", text="안녕, world")["length"]
    assert post("decode", tokens=encoded["tokens"]) == {"text": "안녕, world"}
    odds = post("logits", prompt=PROMPTS[0], top_logits=5)
    logprob = complete(client, PROMPTS[0], logprobs=0, max_tokens=1).choices[0].logprobs.token_logprobs[0]
    assert len(odds) == 5 and odds[" Paris"] == pytest.approx(math.exp(logprob), abs=1e-3)
    assert post("logits", prompt=PROMPTS[0], use_samplers=True, temperature=1, top_k=1) == {" Paris": 1}
    assert post("chat-prompt", messages=[{"role": "user", "content": "Hi"}])["prompt"].endswith(
        "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    )
    info = {"model_name": "smol.gguf", "lora_names": [], "loader": "llama.cpp"}
    assert http.get("/v1/internal/model/info").json() == info
    assert "smol.gguf" in http.get("/v1/internal/model/list").json()["model_names"]


def test_stop_generation_ends_a_reply_with_what_it_has(client, http):
    stream = complete(client, PROMPTS[1], stream=True, max_tokens=4000, extra_body={"ban_eos_token": True})
    assert next(stream).choices[0].text == " four"
    assert http.post("/v1/internal/stop-generation").json() == "OK"
    rest = list(stream)
    assert len(rest) < 3000 and rest[-1].choices[0].finish_reason == "length"
