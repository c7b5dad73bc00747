"""Shapes of folders, and the plans of the transformers and MLX loaders, on published models' dimensions."""

import json
import math
from dataclasses import replace

import pytest

from plimsoll.catalog.inspecting.model_folder import inspect_folder
from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.core.units import GIB, MIB
from plimsoll.loaders.cost import CHECKPOINTS
from plimsoll.loaders.registry import all_loaders
from plimsoll.memory.advice import advise
from plimsoll.memory.plan import Subject, make_plan
from plimsoll.memory.spare import spare_tokens
from plimsoll.options.load import LoadOptions
from tests.support.computers import M2_PRO, PLAIN_LAPTOP, RTX_3060

LLAMA_8B = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "torch_dtype": "bfloat16",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
    "tie_word_embeddings": False,
}
PARAMETERS = 8_029_995_008  # without the norms
BYTES_PER_TOKEN = 128 * 1024
WIDTHS = {"BF16": 2, "F16": 2, "I32": 4, "U32": 4, "F8_E4M3": 1}
SERVER = replace(
    PLAIN_LAPTOP, ram_total_bytes=64 * GIB, ram_available_bytes=60 * GIB, cpu_features=frozenset({"amx_bf16"})
)


def plain(rows, columns):
    return {"weight": ("BF16", [rows, columns])}


def as_mlx(rows, columns):
    groups = ("F16", [rows, columns // 64])
    return {"weight": ("U32", [rows, columns // 8]), "scales": groups, "biases": groups}


def as_gptq(rows, columns):
    return {
        "qweight": ("I32", [columns // 8, rows]),
        "qzeros": ("I32", [columns // 128, rows // 8]),
        "scales": ("F16", [columns // 128, rows]),
    }


def as_fp8(rows, columns):
    return {"weight": ("F8_E4M3", [rows, columns]), "weight_scale_inv": ("BF16", [1])}


def llama_tensors(store=plain, store_tables=plain, prefix=""):
    sizes = {f"self_attn.{name}_proj": (4096 if name in "qo" else 1024, 4096) for name in "qkvo"}
    sizes |= {"mlp.gate_proj": (14336, 4096), "mlp.up_proj": (14336, 4096), "mlp.down_proj": (4096, 14336)}
    modules = {f"model.layers.{at}.{name}": store(*size) for at in range(32) for name, size in sizes.items()}
    modules |= dict.fromkeys(("model.embed_tokens", "lm_head"), store_tables(128256, 4096))
    return {f"{prefix}{name}.{part}": x for name, parts in modules.items() for part, x in parts.items()}


@pytest.fixture
def write(tmp_path):
    def write(config, tensors=None, size_bytes=0):
        """The weights are cut off after their header, as when a repository is looked at from afar."""
        header = {}
        for name, (dtype, shape) in (tensors or {}).items():
            start, size_bytes = size_bytes, size_bytes + math.prod(shape) * WIDTHS[dtype]
            header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, size_bytes]}
        (tmp_path / "config.json").write_text(json.dumps(config))
        if header:
            text = json.dumps(header).encode()
            (tmp_path / "model.safetensors").write_bytes(len(text).to_bytes(8, "little") + text)
        facts = inspect_folder(tmp_path).facts
        return replace(facts, size_bytes=size_bytes, format=facts.format if header else "pytorch")

    return write


def subject(facts, loader, hardware):
    return Subject(facts, read_shape(facts), all_loaders()[loader], hardware)


def plan(facts, loader, hardware, **options):
    return make_plan(subject(facts, loader, hardware), LoadOptions(**{"n_ctx": 4096} | options))


@pytest.mark.parametrize("loader", ["transformers", "mlx"])
def test_weights_and_a_grouped_query_cache_follow_the_precision(write, loader):
    facts = write(LLAMA_8B, llama_tensors())
    usual, wide = plan(facts, loader, SERVER).cost, plan(facts, loader, SERVER, dtype="float32").cost
    assert (usual.weights, usual.cache) == (2 * PARAMETERS, 4096 * BYTES_PER_TOKEN)
    assert (wide.weights, wide.cache) == (2 * usual.weights, 2 * usual.cache)


def test_transformers_widens_to_float32_on_an_old_cpu_only_where_that_fits(write):
    facts, old = write(LLAMA_8B, llama_tensors()), replace(SERVER, cpu_features=frozenset({"avx2"}))
    wide, embeddings = plan(facts, "transformers", old).cost, 128256 * 4096
    # All is float32 while it loads. After that only the embeddings are.
    assert (wide.weights, wide.cache) == (2 * PARAMETERS + 2 * embeddings, 2 * 4096 * BYTES_PER_TOKEN)
    assert wide.total - wide.runtime > 4 * PARAMETERS
    within = plan(facts, "transformers", old, memory_budget="20GiB")
    assert (within.verdict, within.cost.weights) == ("fits", 2 * PARAMETERS)


def test_a_pickled_checkpoint_goes_by_its_config_and_size_and_is_held_twice_while_it_is_converted(write):
    facts = write(LLAMA_8B, size_bytes=2 * PARAMETERS)
    shape = read_shape(facts)
    assert (shape.rough, shape.parameters, shape.input_bytes) == (False, PARAMETERS, 2 * 128256 * 4096)
    assert plan(facts, "transformers", SERVER).cost.total < 2.5 * PARAMETERS
    assert plan(facts, "transformers", SERVER, dtype="float32").cost.total > 6 * PARAMETERS
    assert plan(facts, "mlx", SERVER).cost.total > 4 * PARAMETERS


@pytest.mark.parametrize(
    ("settings", "tensors", "loader"),
    [
        ({"quantization": {"bits": 4, "group_size": 64}}, llama_tensors(as_mlx, as_mlx), "mlx"),
        (
            {"quantization_config": {"quant_method": "gptq", "bits": 4}},
            llama_tensors(as_gptq),
            "transformers",
        ),
    ],
    ids=["mlx", "gptq"],
)
def test_quantised_weights_stay_as_they_are_stored(write, settings, tensors, loader):
    facts = write(LLAMA_8B | settings, tensors)
    cost = plan(facts, loader, M2_PRO, load_in_8bit=True, cache_type="f16").cost
    assert read_shape(facts).parameters == PARAMETERS
    assert (cost.weights, cost.cache) == (facts.size_bytes, 4096 * BYTES_PER_TOKEN)


def test_fp8_is_widened_on_every_card(write):
    facts = write(LLAMA_8B | {"quantization_config": {"quant_method": "fp8"}}, llama_tensors(as_fp8))
    ada = replace(RTX_3060, gpus=(replace(RTX_3060.gpus[0], name="NVIDIA GeForce RTX 4070"),))
    for card in (ada, RTX_3060):
        assert plan(facts, "transformers", card).cost.weights == pytest.approx(2 * PARAMETERS, rel=1e-4)


def test_a_bitsandbytes_checkpoint_must_fit_on_the_card_whole(write):
    facts = write(LLAMA_8B | {"quantization_config": {"load_in_8bit": True}}, llama_tensors(as_fp8))
    small = replace(RTX_3060, gpus=(replace(RTX_3060.gpus[0], free_bytes=6 * GIB),))
    assert plan(facts, "transformers", small).verdict == "too_big"


def test_the_room_for_beams_copies_is_what_the_tightest_pool_has_left(write):
    facts = write(LLAMA_8B, llama_tensors())
    planned = plan(facts, "mlx", replace(M2_PRO, ram_available_bytes=15 * GIB), load_in_4bit=True)
    left = min(pool.budget_bytes - pool.cost.total for pool in planned.pools)
    assert spare_tokens(planned) == left // BYTES_PER_TOKEN > 0
    assert spare_tokens(plan(facts, "mlx", M2_PRO)) == 0


def test_a_card_takes_the_layers_that_fit_and_all_of_them_in_4_bit(write):
    facts = write(LLAMA_8B, llama_tensors())
    split = plan(facts, "transformers", RTX_3060)
    assert (split.verdict, split.spills, split.cost.weights) == ("fits", True, 2 * PARAMETERS)
    assert 9 * GIB < split.pools[1].cost.total < 11 * GIB
    assert plan(facts, "transformers", RTX_3060, load_in_4bit=True).gpu_layers == 32
    assert len(plan(facts, "transformers", RTX_3060, n_gpu_layers=0).pools) == 1


@pytest.mark.parametrize("loader", ["transformers", "mlx"])
def test_an_8b_model_is_too_big_for_a_16_gb_mac_and_is_offered_in_fewer_bits(write, loader):
    idle = replace(M2_PRO, ram_available_bytes=12 * GIB)
    advice = advise(subject(write(LLAMA_8B, llama_tensors()), loader, idle), LoadOptions())
    assert advice.plan.verdict == "too_big"
    (offer,) = advice.alternatives
    assert offer.label.endswith("-bit weights")
    assert (offer.plan.verdict, offer.plan.gpu_layers, offer.plan.pools[1].kind) == ("fits", 32, "metal")


def test_a_tower_for_images_counts_only_where_it_is_read(write):
    config = {"model_type": "llava", "architectures": ["LlavaForConditionalGeneration"]}
    tower = {"vision_tower.encoder.layers.0.self_attn.k_proj.weight": ("BF16", [MIB, 512])}
    facts = write(config | {"text_config": LLAMA_8B}, llama_tensors(prefix="language_model.") | tower)
    assert read_shape(facts).cache_values == BYTES_PER_TOKEN // 2
    assert plan(facts, "mlx", M2_PRO).cost.weights == 2 * PARAMETERS
    assert plan(facts, "transformers", SERVER).cost.weights == 2 * PARAMETERS
    assert plan(facts, "transformers", M2_PRO).cost.weights == 2 * PARAMETERS + GIB


@pytest.mark.parametrize("loader", ["transformers", "mlx"])
def test_a_sliding_window_bounds_the_cache(write, loader):
    facts = write(LLAMA_8B | {"model_type": "mistral", "sliding_window": 1024}, llama_tensors())
    caches = [plan(facts, loader, SERVER, n_ctx=n_ctx, n_seq=2).cost.cache for n_ctx in (16384, 65536)]
    assert caches == [(2 + CHECKPOINTS) * (1024 + 511) * BYTES_PER_TOKEN] * 2


def test_gemma_3_is_read_with_the_defaults_that_its_config_leaves_out(write):
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "num_hidden_layers": 34, "sliding_window": 1024}
    shape = read_shape(write({"model_type": "gemma3", "text_config": text}, size_bytes=8 * GIB))
    assert [layer.window for layer in shape.layers[:7]] == [1024] * 5 + [None, 1024]
    assert shape.cache_values == 34 * 2 * 4 * 256


def test_an_original_mamba_has_a_state_and_no_cache(write):
    facts = write({"d_model": 768, "n_layer": 24, "vocab_size": 50277}, size_bytes=493 * MIB)
    caches = {plan(facts, "transformers", SERVER, n_ctx=n_ctx, n_seq=1).cost.cache for n_ctx in (512, 8192)}
    assert caches == {4 * 24 * 1536 * (16 + 4) * (1 + CHECKPOINTS)}


@pytest.mark.parametrize(
    "config",
    [
        {},
        [],
        {"d_model": 64, "n_layer": "many"},
        LLAMA_8B | {"num_hidden_layers": 10**9},
        LLAMA_8B | {"num_attention_heads": None, "num_key_value_heads": -1, "layer_types": [{}]},
        LLAMA_8B | {"layer_types": ["linear_attention"], "quantization": 3, "torch_dtype": []},
    ],
)
@pytest.mark.parametrize("loader", ["transformers", "mlx"])
def test_an_unfamiliar_folder_gets_a_rough_plan(write, config, loader):
    facts = write(config, size_bytes=GIB)
    (facts.path / "model.safetensors").write_bytes(b'\x07\0\0\0\0\0\0\0{"a":1}')
    assert read_shape(facts).rough
    assert read_shape(facts).weight_bytes == GIB
    assert plan(facts, loader, SERVER).cost.weights > 0
