"""The plan's figures beside what a loaded model really holds."""

import pytest

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.loaders.cost import CHECKPOINTS
from plimsoll.loaders.heavy import Step
from plimsoll.loaders.mlx import cost
from tests.support.computers import PLAIN_LAPTOP

N_CTX, N_BATCH = 256, 16
LATENT = {
    **{"kv_lora_rank": 32, "q_lora_rank": 16, "qk_rope_head_dim": 8, "qk_nope_head_dim": 16},
    **{"v_head_dim": 16, "num_key_value_heads": 2, "first_k_dense_replace": 2},
}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 2.0, "original_max_position_embeddings": 1024}
WINDOWS = {"head_dim": 64, "sliding_window": 128, "layer_types": ["sliding_attention", "full_attention"]}


@pytest.mark.parametrize(
    ("config_name", "settings", "options"),
    [
        ("LlamaConfig", {}, {"dtype": "bfloat16"}),
        ("LlamaConfig", {"head_dim": 64}, {"cache_type": "q8_0", "load_in_4bit": True}),
        ("LlamaConfig", {"head_dim": 64}, {"cache_type": "q4_0", "load_in_8bit": True}),
        ("Gemma3TextConfig", WINDOWS, {"cache_type": "q8_0"}),
        ("Gemma2Config", WINDOWS | {"sliding_window": 512}, {"cache_type": "q8_0"}),
        ("DeepseekV2Config", LATENT | {"rope_parameters": YARN}, {}),
        ("DeepseekV3Config", LATENT, {"cache_type": "q8_0"}),
        ("MambaConfig", {"hidden_size": 32, "num_hidden_layers": 2}, {}),
        ("Lfm2Config", {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False}, {}),
    ],
)
def test_weights_and_a_full_cache_are_as_planned(make, config_name, settings, options):
    from mlx.utils import tree_flatten

    from plimsoll.loaders.mlx import caches

    made = make(config_name, **settings)
    model = made.load(n_ctx=N_CTX, n_seq=1, n_batch=N_BATCH, **options)
    snapshots = []
    for _ in range(N_CTX // N_BATCH):
        model.forward([Step(0, made.prompt(N_BATCH), False)])
        snapshots.append([layer for layer in model.snapshot(0) if layer is not None])
    held = [model._caches[0], *snapshots[-CHECKPOINTS:]]
    asked = model.report.options.updated(options)
    plan = cost.footprint(made.facts, read_shape(made.facts), asked, PLAIN_LAPTOP).host
    assert plan.cache == pytest.approx(
        sum(x.nbytes for cache in held for x in caches.arrays(cache)), rel=0.06
    )
    weights = sum(array.nbytes for _, array in tree_flatten(model._network.parameters()))
    assert plan.weights == pytest.approx(weights, rel=0.05)
