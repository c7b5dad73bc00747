"""Checkpoints in the layout of the mamba_ssm package."""

import json

import pytest

from tests.support.in_process import Runner, load_model

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 16, "initializer_range": 0.3}
KOREAN = "안녕하세요, 맘바입니다."


@pytest.mark.parametrize(
    ("config_name", "settings", "mixer"),
    [
        ("MambaConfig", {}, {}),
        (
            "Mamba2Config",
            {"num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 8},
            {"layer": "Mamba2", "d_state": 16, "headdim": 16, "chunk_size": 8},
        ),
    ],
)
def test_greedy_ids_agree_with_transformers(make, in_original_layout, config_name, settings, mixer):
    made = in_original_layout(make(config_name, **SIZES, **settings, tie_word_embeddings=True), mixer)
    assert "model_type" not in json.loads((made.folder / "config.json").read_text())
    made.check(made.load())
    made.check(load_model("transformers", made.facts, n_ctx=256, dtype="float32"))


def test_korean_streams_in_whole_characters(make, in_original_layout, byte_tokenizer):
    import torch
    from transformers import AutoTokenizer

    made = make("MambaConfig", **SIZES | {"initializer_range": 0.1}, tie_word_embeddings=True)
    ids = torch.tensor([AutoTokenizer.from_pretrained(byte_tokenizer).encode(f">{KOREAN}")])
    optimiser = torch.optim.Adam(made.reference.parameters(), lr=0.02)
    for _ in range(40):  # until it knows the sentence by heart
        optimiser.zero_grad()
        made.reference(ids, labels=ids, use_cache=False).loss.backward()
        optimiser.step()
    model = in_original_layout(made, {}).load()
    reply = Runner(model).run(model.tokenizer.encode(">", True), max_new_tokens=len(KOREAN.encode()))
    assert [event.text for event in reply.events if hasattr(event, "text")] == list(KOREAN)
