"""Models by name, on a server of their own."""

import os
import shutil

import numpy as np
import openai
import pytest

from tests.api.wire import QUESTION, ApiServer
from tests.catalog.mock_hub import MockHub
from tests.support.infill_gguf import with_infill_tokens
from tests.support.long_context import with_trained_context
from tests.support.server import serve

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def hub():
    with MockHub() as hub:
        yield hub


@pytest.fixture(scope="module")
def server(tiny, hub, minilm_folder, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    (data / "models").mkdir()
    for family in ("llama", "qwen"):
        (data / "models" / f"{family}.gguf").symlink_to(tiny.gguf(family))
    with_infill_tokens(tiny.gguf("llama"), data / "models" / "code.gguf")
    with_trained_context(tiny.gguf("llama"), data / "models" / "long.gguf", 8000)
    shutil.copytree(tiny.folder("llama"), data / "models" / "folder", copy_function=os.symlink)
    with serve("--nowebui", "--api-port", 0, data_dir=data, env={"HF_ENDPOINT": hub.url}) as server:
        yield ApiServer(server, data)


@pytest.fixture(autouse=True)
def nothing_loaded(http):
    assert http.post("/v1/internal/model/unload").json() == "OK"


def served_by(client, name):
    return client.completions.create(model=name, prompt="Hello", max_tokens=1).model


def test_a_listed_name_loads_and_any_other_means_the_loaded_model(client, http, spec, hub, tiny):
    strangers = ("gpt-4", "someone/some-model", str(tiny.gguf("qwen")), "../models/qwen.gguf")
    with pytest.raises(openai.NotFoundError, match="/v1/models"):
        served_by(client, strangers[1])
    assert [served_by(client, name) for name in ("llama.gguf", *strangers)] == ["llama.gguf"] * 5
    assert served_by(client, "qwen.gguf") == "qwen.gguf"
    listed = spec.check("ListModelsResponse", http.get("/v1/models").json())["data"]
    assert {model["id"] for model in listed if model["loaded"]} == {"llama.gguf", "qwen.gguf"}
    assert client.models.retrieve("qwen.gguf").n_ctx == 2048
    for name in strangers:
        assert http.post("/v1/internal/model/load", json={"model_name": name}).status_code == 404
    assert hub.requests == []


def test_an_automatic_context_grows_for_a_long_prompt(client):
    before = client.models.retrieve("long.gguf")
    assert (before.n_ctx, before.context_length) == (4096, 8000)
    with pytest.raises(openai.BadRequestError, match=r"8000 tokens.* 9000"):
        client.completions.create(model="long.gguf", prompt=[100] * 9000, max_tokens=1)
    usage = client.completions.create(model="long.gguf", prompt=[100] * 4200, max_tokens=1).usage
    assert (usage.prompt_tokens, client.models.retrieve("long.gguf").n_ctx) == (4200, 8000)


@pytest.mark.parametrize("loader", ["transformers", "mlx"])
def test_the_other_loaders_serve_it_too(client, http, loader):
    pytest.importorskip({"mlx": "mlx_lm"}.get(loader, loader))
    arguments = {"loader": loader, "ctx_size": 256, "trust_remote_code": True}
    assert (
        http.post("/v1/internal/model/load", json={"model_name": "folder", "args": arguments}).json() == "OK"
    )
    assert http.get("/v1/internal/model/info").json()["loader"] == loader
    assert client.models.retrieve("folder").n_ctx == 256
    reply = client.chat.completions.create(model="", messages=QUESTION, n=2, extra_body={"regex": "[0-9]{3}"})
    assert [len(one.message.content) for one in reply.choices if one.message.content.isdigit()] == [3, 3]


def test_a_suffix_goes_through_the_model_s_infill_tokens(client, http):
    def complete(prompt, **fields):
        reply = client.completions.create(
            model="code.gguf", prompt=prompt, max_tokens=4, temperature=0, **fields
        )
        return reply.usage.prompt_tokens, reply.choices[0].text

    filled = complete("def", suffix="return")
    prefix, suffix = (
        http.post("/v1/internal/encode", json={"text": text}).json()["tokens"] for text in ("def", "return")
    )
    assert filled[1] and filled == complete([8, *prefix, 9, *suffix, 10])


def test_embeddings_in_both_encodings(client, http, spec):
    texts = ["A cat sits on the mat.", "A kitten lies on the rug.", "Interest rates rose."]
    packed = np.array([one.embedding for one in client.embeddings.create(model="ada", input=texts).data])
    plain = spec.check("CreateEmbeddingResponse", http.post("/v1/embeddings", json={"input": texts}).json())
    assert plain["model"] == EMBEDDER and packed.shape == (3, 384)
    np.testing.assert_allclose(packed, [one["embedding"] for one in plain["data"]], atol=1e-6)
    assert packed[0] @ packed[1] > 0.5 > packed[0] @ packed[2]
    [short] = client.embeddings.create(model="", input=texts[0], dimensions=8).data
    np.testing.assert_allclose(short.embedding, packed[0, :8] / np.linalg.norm(packed[0, :8]), atol=1e-4)
    assert "model's own" in client.embeddings.create(model="", input=[101, 2000, 102]).notices[0]
    with pytest.raises(openai.BadRequestError, match="256"):
        client.embeddings.create(model="", input="word " * 300)


def test_a_template_that_a_model_is_loaded_with_holds_for_later_requests(http):
    loading = {"model_name": "qwen.gguf", "instruction_template": "Alpaca"}
    assert http.post("/v1/internal/model/load", json=loading).json() == "OK"
    prompt = http.post("/v1/internal/chat-prompt", json={"messages": QUESTION}).json()["prompt"]
    assert prompt.endswith("### Response:\n")
