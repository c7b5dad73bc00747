"""What the header says a model's caches take, beside llama.cpp's own dry run."""

import pytest

from plimsoll.catalog.inspecting.gguf_shape import read_gguf_shape
from plimsoll.loaders.llama_cpp.dry_run import DryRun
from tests.support import sparse_gguf
from tests.support.tiny_models import build_model

LATENT = {
    **{"hidden_size": 128, "intermediate_size": 128, "moe_intermediate_size": 32, "num_hidden_layers": 2},
    **{"num_attention_heads": 4, "num_key_value_heads": 4, "n_routed_experts": 4, "num_experts_per_tok": 2},
    **{"n_group": 1, "topk_group": 1, "first_k_dense_replace": 1, "q_lora_rank": 32, "kv_lora_rank": 96},
    **{"qk_rope_head_dim": 32, "qk_nope_head_dim": 32, "v_head_dim": 32, "num_mtp_layers": 0},
}


def agrees_with_a_dry_run(path):
    shape = read_gguf_shape(path)
    cache_values, state_values = DryRun().caches(path)
    assert (shape.cache_values, shape.state_values) == (cache_values, pytest.approx(state_values, abs=45))
    return shape


@pytest.mark.parametrize("family", ["llama", "qwen", "gemma", "moe", "mamba", "hybrid"])
def test_each_family(tiny, family):
    shape = agrees_with_a_dry_run(tiny.gguf(family))
    assert bool(shape.cache_values) == (family != "mamba")
    assert bool(shape.state_values) == (family in ("mamba", "hybrid"))
    assert any(layer.expert_bytes for layer in shape.layers) == (family == "moe")


def test_latent_attention_keeps_one_compressed_vector(catalog, smollm_folder, tmp_path):
    from plimsoll.core.work import Work

    build_model("DeepseekV3Config", LATENT, tmp_path / "latent", smollm_folder)
    path = catalog.convert(str(tmp_path / "latent"), tmp_path / "latent.gguf", "F32", Work()).path
    assert agrees_with_a_dry_run(path).cache_values == 2 * (96 + 32)


def test_a_13b_model(tmp_path):
    assert agrees_with_a_dry_run(sparse_gguf.write_13b(tmp_path / "13b.gguf")).cache_values == 40 * 2 * 5120
