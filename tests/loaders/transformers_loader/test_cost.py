"""The plan's figures beside what a loaded model really holds."""

from dataclasses import replace

import pytest
import torch

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.loaders.cost import CHECKPOINTS
from plimsoll.loaders.heavy import END_OF_SOURCE, Step
from plimsoll.loaders.transformers import cost, families
from tests.loaders.transformers_loader.folders import save_small
from tests.loaders.transformers_loader.networks import WINDOW, tokens
from tests.support.computers import PLAIN_LAPTOP

N_CTX, N_SEQ, N_BATCH = 64, 2, 4


def bytes_held(root):
    """By every tensor that can be reached from `root`, short of the network."""
    storages, seen, waiting = {}, set(), [root]
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, torch.nn.Module | type) or type(item).__name__ == "Layout":
            continue
        seen.add(id(item))
        if isinstance(item, torch.Tensor):
            storages[item.untyped_storage().data_ptr()] = item.untyped_storage().nbytes()
        elif isinstance(item, list | tuple | dict):
            waiting += item.values() if isinstance(item, dict) else item
        else:
            waiting += getattr(item, "__dict__", {}).values()
    return sum(storages.values())


def planned(facts, model):
    return cost.footprint(facts, read_shape(facts), model.report.options, PLAIN_LAPTOP).host


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        *((name, {}) for name in ("llama", "gpt2", "falcon", "mixtral", "gemma3_text", "deepseek_v3")),
        *((name, {}) for name in ("bart", "mamba", "mamba2", "jamba", "lfm2", "qwen3_next", "falcon_h1")),
        ("nemotron_h", {}),
        ("t5", {"decoder_start_token_id": 0}),
        ("gemma2", {"sliding_window": N_CTX // N_SEQ}),
    ],
)
def test_weights_and_a_full_cache_are_as_planned(load, catalog, folder, family, changes):
    save_small(family, folder, **changes)
    facts, model = catalog.find(str(folder)), load(n_ctx=N_CTX, n_seq=N_SEQ, n_batch=N_BATCH)
    snapshots = []
    for seq in range(N_SEQ):
        if facts.encoder_decoder:
            model.forward([Step(seq, [*tokens(4), END_OF_SOURCE], False)])
        for at in range(N_BATCH, N_CTX // N_SEQ + 1, N_BATCH):
            model.forward([Step(seq, tokens(N_BATCH), False)])
            if at > WINDOW and at < N_CTX // N_SEQ:
                snapshots = [*snapshots, model.snapshot(seq)][-CHECKPOINTS:]
    plan = planned(facts, model)
    assert plan.cache == pytest.approx(bytes_held([model.caches, snapshots]), rel=0.05)
    assert plan.weights == pytest.approx(sum(x.nbytes for x in model.network.parameters()), rel=0.01)
    without_headers = read_shape(replace(facts, path=config_alone(folder)))
    assert cost.cache_bytes(facts, without_headers, model.report.options) == plan.cache


def config_alone(folder):
    (folder.parent / "config.json").write_bytes((folder / "config.json").read_bytes())
    return folder.parent


def test_4_bit_leaves_experts_and_embeddings_as_they_are(load, catalog, folder):
    pytest.importorskip("bitsandbytes")
    save_small("mixtral", folder, hidden_size=128, head_dim=32)
    model = load(n_ctx=N_CTX, load_in_4bit=True)
    held = sum(weights.nbytes for weights in model.network.parameters())
    assert planned(catalog.find(str(folder)), model).weights == pytest.approx(held, rel=0.03)


def test_the_families_without_sdpa_are_those_that_transformers_says():
    import transformers

    listed = (families.PACKED | families.STACKED) & set(transformers.CONFIG_MAPPING)
    classes = {
        name: transformers.MODEL_FOR_CAUSAL_LM_MAPPING[transformers.CONFIG_MAPPING[name]] for name in listed
    }
    assert {name for name, kind in classes.items() if not kind._supports_sdpa} == families.WITHOUT_SDPA
