"""Checkpoints in the layout of the mamba_ssm package."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub.constants
import pytest
import torch
from safetensors.torch import save_file

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt
from plimsoll.loaders.mamba_ssm import translate_config
from plimsoll.loaders.transformers import offline_environment
from plimsoll.loaders.transformers.tokenizer import open_tokenizer
from plimsoll.processes.service import Service
from plimsoll.worker.text_stream import TextStream
from tests.loaders.transformers_loader.folders import VOCABULARY, byte_tokenizer, generated
from tests.loaders.transformers_loader.networks import small_network, tokens
from tests.support.in_process import Runner

ORIGINAL = {
    "d_model": 32,
    "n_layer": 2,
    "vocab_size": VOCABULARY,
    "ssm_cfg": {},
    "pad_vocab_size_multiple": 8,
}
MIXERS = {
    "mamba": {"d_state": 8},
    "mamba2": {"layer": "Mamba2", "d_state": 8, "headdim": 8, "chunk_size": 8},
}
KOREAN = "안녕하세요, 세계"


class NeoxHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        found = self.server.has_it and self.path == "/EleutherAI/gpt-neox-20b/resolve/main/tokenizer.json"
        body = byte_tokenizer().to_str().encode() if found else b""
        self.send_response(200 if found else 403)
        for name, value in {"X-Repo-Commit": "c" * 40, "ETag": "e" * 40, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def hub(tmp_path, monkeypatch, folder):
    """A hub on loopback, an empty cache, and a folder with no tokenizer."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(ORIGINAL))
    with HTTPServer(("127.0.0.1", 0), NeoxHub) as server:
        server.has_it, server.requests = True, []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("file", ["pytorch_model.bin", "model.safetensors"])
@pytest.mark.parametrize("family", MIXERS)
def test_it_gives_what_the_same_weights_give_in_the_usual_layout(folder, load, family, file):
    network = small_network(family, vocab_size=264, tie_word_embeddings=True, initializer_range=0.5)
    weights = {name.replace("embeddings", "embedding"): part for name, part in network.state_dict().items()}
    folder.mkdir()
    if file.endswith(".bin"):
        torch.save(weights, folder / file)
    else:
        save_file({name: part for name, part in weights.items() if name != "lm_head.weight"}, folder / file)
    (folder / "config.json").write_text(json.dumps(ORIGINAL | {"ssm_cfg": MIXERS[family]}))
    byte_tokenizer().save(str(folder / "tokenizer.json"))
    model = load()
    assert (model.vocabulary_size, model.tokenizer.end_ids, model.tokenizer.piece(263)) == (264, {0}, b"")
    assert Runner(model).run(tokens(30), max_new_tokens=8).tokens == generated(network, tokens(30))


def test_the_published_configs():
    first = translate_config({"d_model": 768, "n_layer": 24, "vocab_size": 50277, "ssm_cfg": {}})
    assert (first["vocab_size"], first["state_size"], first["time_step_rank"]) == (50280, 16, 48)
    second = translate_config(
        {"d_model": 768, "n_layer": 24, "ssm_cfg": {"layer": "Mamba2"}, "pad_vocab_size_multiple": 16}
    )
    assert (second["vocab_size"], second["state_size"], second["num_heads"]) == (50288, 128, 24)
    assert translate_config(ORIGINAL | {"model_type": "mamba"}) is None


@pytest.mark.parametrize("change", [{"attn_layer_idx": [1]}, {"d_intermediate": 64}, {"d_model": "wide"}])
def test_a_config_that_cannot_be_run_names_the_setting(change):
    with pytest.raises(PlimsollError, match=next(iter(change))):
        translate_config(ORIGINAL | change)


def test_the_tokenizer_is_fetched_once_and_streams_korean_whole(folder, hub):
    service = Service(
        "plimsoll.worker.tokenizing:TokenizerService",
        "plimsoll.loaders.transformers",
        folder,
        role="The tokenizer's process",
        environment=offline_environment(),
    )
    with closing(service):
        ids = service.call("encode", Prompt(KOREAN))
    hub.requests.clear()
    tokenizer, stream = open_tokenizer(folder), TextStream([])
    assert len(ids) == len(KOREAN.encode())
    assert "".join(stream.push(tokenizer.piece(token)) for token in ids) == KOREAN
    assert hub.requests == []


def test_a_tokenizer_that_cannot_be_had(folder, hub):
    hub.has_it = False
    with pytest.raises(PlimsollError, match=r"answered 403\). Copy tokenizer.json from .*gpt-neox-20b"):
        open_tokenizer(folder)


def test_a_user_who_is_offline_stays_so(folder, hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for name, value in offline_environment().items():
        monkeypatch.setenv(name, value)
    with pytest.raises(PlimsollError, match="HF_HUB_OFFLINE is set"):
        open_tokenizer(folder)
    assert hub.requests == []
