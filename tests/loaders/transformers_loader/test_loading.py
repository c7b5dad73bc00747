"""Folders that load, and the one line that says why others do not."""

import importlib.util
import sys
from dataclasses import replace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.engine.loaders import Loaders
from plimsoll.engine.option_checks import why_unavailable
from plimsoll.loaders.heavy import Step
from plimsoll.loaders.transformers.model import load_model
from plimsoll.memory.hardware import read_hardware
from plimsoll.options.load import LoadOptions
from tests.loaders.transformers_loader.folders import edit_config, generated, save, save_small
from tests.loaders.transformers_loader.networks import plain_logits, small_config, tokens
from tests.support.in_process import Runner

PROMPT = tokens(12)
OPTIONS = LoadOptions(n_ctx=64, threads=1, dtype="float32")


def reply(model, count=8, **sampling):
    return Runner(model).run(PROMPT, max_new_tokens=count, **sampling).tokens


def error_of(model, network):
    """Relative to the logits of the network that it was made from."""
    model.forward([Step(0, PROMPT[:-1], False)])
    found = torch.from_numpy(model.forward([Step(0, PROMPT[-1:], True)])[0].all())
    expected = plain_logits(network, PROMPT)
    return float((found - expected).norm() / expected.norm())


def refusal(load):
    with pytest.raises(PlimsollError) as raised:
        load()
    message = str(raised.value)
    assert "\n" not in message and f"transformers {transformers.__version__}" in message
    return message


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("family", ["llama", "gpt2"])  # with and without heads that share keys
def test_16_bit_formats(folder, load, family, dtype):
    network = save_small(family, folder)
    assert 0 < error_of(load(dtype=dtype), network) < 0.1


def test_flash_attention_on_a_cpu_falls_back(folder, load):
    network = save_small("llama", folder)
    model = load(attn_implementation="flash_attention_2", n_gpu_layers=0)
    assert (model.report.options.attn_implementation, len(model.report.notices)) == ("sdpa", 1)
    assert reply(model) == generated(network, PROMPT)


def test_a_table_of_positions_ends_the_text_and_is_not_overrun(folder, load):
    save_small("gpt2", folder, n_positions=20)
    runner = Runner(load(n_ctx=256))
    done = runner.run(PROMPT, max_new_tokens=50, ban_eos_token=True).done
    assert (done.reason, len(done.token_ids)) == ("context_full", 8)
    assert "takes only 20" in runner.run(tokens(25)).failure


@pytest.mark.parametrize("beams", [1, 3])
def test_bart_starts_with_its_forced_token(folder, load, beams):
    special = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2, "forced_eos_token_id": None}
    network = save_small("bart", folder, init_std=0.5, **special)
    network.generation_config.forced_bos_token_id = 0
    model = save(network, folder) and load()
    assert (model.report.decoder_start, model.report.max_positions) == ((2, 0), 1024)
    assert [0, *reply(model, num_beams=beams)] == generated(network, PROMPT, 9, num_beams=beams)


def test_the_context_of_an_encoder_decoder_is_a_pool_for_many_rows(folder, load):
    save_small("bart", folder, max_position_embeddings=64)
    options = load().report.options
    assert (options.n_ctx, options.n_seq, load(n_seq=8).report.options.n_seq) == (8192, 80, 8)


@pytest.mark.parametrize(
    ("family", "text", "vision"),
    [
        ("gemma3", "gemma3_text", {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}),
        ("qwen3_5", "qwen3_5_text", {"depth": 1, "num_heads": 2, "out_hidden_size": 32}),
        ("mistral3", "mistral", {"num_hidden_layers": 1, "num_attention_heads": 2, "model_type": "pixtral"}),
        ("idefics3", "llama", {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 64}),
    ],
)
def test_a_model_that_also_sees_loads_for_text(folder, load, family, text, vision):
    vision = vision | {"hidden_size": 16, "intermediate_size": 16}
    config = transformers.CONFIG_MAPPING[family](
        text_config=small_config(text).to_dict(), vision_config=vision
    )
    torch.manual_seed(0)
    network = save(transformers.AutoModelForImageTextToText.from_config(config).eval(), folder)
    assert error_of(load(n_ctx=64), network) < 1e-4


def test_what_does_not_fit_in_memory_is_read_from_disk_and_the_report_says_so(folder, catalog):
    network = save_small("llama", folder, num_hidden_layers=6)
    facts = catalog.find(str(folder))
    small = replace(read_hardware(), ram_total_bytes=facts.size_bytes - 1, ram_available_bytes=100_000)
    model = load_model(facts, OPTIONS.updated({"n_gpu_layers": 0}), small, Work())
    assert model.report.device == "CPU, with layers offloaded to disk"
    assert len(model.report.notices) == 1
    assert reply(model) == generated(network, PROMPT)


@pytest.mark.parametrize(("bits", "most_error"), [(4, 0.3), (8, 0.05)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_bitsandbytes(folder, load, bits, most_error, dtype):
    pytest.importorskip("bitsandbytes")
    sizes = {"hidden_size": 128, "intermediate_size": 128, "head_dim": 32, "initializer_range": 0.02}
    network = save_small("llama", folder, **sizes)
    model = load(dtype=dtype, **{f"load_in_{bits}bit": True})
    assert model.report.notices == () and model.report.options.given()[f"load_in_{bits}bit"]
    assert f"Linear{bits}bit" in type(model.network.model.layers[0].mlp.up_proj).__name__
    assert error_of(model, network) < most_error


def test_without_bitsandbytes_only_its_options_are_affected(folder, load, monkeypatch):
    network = save_small("llama", folder)
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    assert load(n_gpu_layers=0).report.notices == ()
    model = load(load_in_4bit=True, n_gpu_layers=0)
    (notice,) = model.report.notices
    assert "not installed" in notice and "in float32 instead" in notice
    assert not model.report.options.load_in_4bit
    assert reply(model) == generated(network, PROMPT)


def test_the_page_learns_why_an_option_is_unavailable(tmp_path, monkeypatch):
    (tmp_path / "bitsandbytes.py").write_text("raise OSError('libcudart is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    loaders = Loaders(read_hardware(), cache=None)
    assert "libcudart is missing" in why_unavailable(loaders, "transformers", "load_in_4bit")
    assert why_unavailable(loaders, "transformers", "dtype") is None
    assert why_unavailable(loaders, "llama.cpp", "load_in_4bit") is None


def test_fp8_is_widened_on_a_cpu(folder, load):
    network = save_small("llama", folder)
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith("proj.weight")]:
        weights[f"{name}_scale_inv"] = torch.full([size // 16 for size in weights[name].shape], 0.01)
        weights[name] = (weights[name] / 0.01).to(torch.float8_e4m3fn)
    save_file(weights, folder / "model.safetensors")
    edit_config(folder, quantization_config={"quant_method": "fp8", "weight_block_size": [16, 16]})
    model = load(n_gpu_layers=0)
    assert "widened" in model.report.notices[0]
    assert error_of(model, network) < 0.25


def eight_to_a_number(levels, order=range(8)):
    """Along the last axis."""
    eights = levels.reshape(len(levels), -1, 8)[..., list(order)]
    return (eights << torch.arange(0, 32, 4)).sum(dim=-1).int()


@pytest.mark.skipif(not importlib.util.find_spec("gptqmodel"), reason="needs the gptq extra")
@pytest.mark.parametrize("method", ["gptq", "awq"])
def test_4_bit_checkpoints(folder, load, method):
    sizes = {"hidden_size": 128, "intermediate_size": 128, "head_dim": 32, "initializer_range": 0.02}
    network = save_small("llama", folder, **sizes)
    weights = load_file(folder / "model.safetensors")
    for layer in [name.removesuffix(".weight") for name in weights if name.endswith("proj.weight")]:
        weight = weights.pop(f"{layer}.weight").T
        weights[f"{layer}.scales"] = scales = (weight.abs().amax(dim=0, keepdim=True) / 7).half()
        levels = (weight / scales).round().long() + 8
        network.get_submodule(layer).weight.data = ((levels - 8) * scales.float()).T
        if method == "gptq":  # which stores each zero point less one
            packed, zero = eight_to_a_number(levels.T).T, 7
            weights[f"{layer}.g_idx"] = torch.zeros(128, dtype=torch.int32)
        else:
            packed, zero = eight_to_a_number(levels, order=(0, 2, 4, 6, 1, 3, 5, 7)), 8
        weights[f"{layer}.qweight"] = packed.contiguous()
        weights[f"{layer}.qzeros"] = eight_to_a_number(torch.full(scales.shape, zero))
    save_file(weights, folder / "model.safetensors")
    edit_config(folder, quantization_config={"quant_method": method, "bits": 4, "group_size": 128})
    assert error_of(load(dtype=None), network) < 0.05


@pytest.mark.parametrize(
    ("method", "says"),
    [
        ("gptq", "pip install gptqmodel optimum"),
        ("awq", "pip install gptqmodel`"),
        ("compressed-tensors", "pip install compressed-tensors"),
        ("exl2", "quantised with exl2"),
    ],
)
def test_a_missing_back_end_is_named(folder, load, monkeypatch, method, says):
    for package in ("gptqmodel", "optimum", "compressed_tensors"):
        monkeypatch.setitem(sys.modules, package, None)
    save_small("llama", folder)
    edit_config(folder, quantization_config={"quant_method": method, "bits": 4})
    assert says in refusal(load)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"model_type": "llama9"}, "does not know the architecture llama9"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "code.Config"}}, "Python code in its own folder"),
        ({"num_hidden_layers": 3}, "lack the weights model.layers.2."),
        ({"intermediate_size": 64}, "not of the size that config.json says"),
        ({"hidden_size": "wide"}, "hidden_size"),
    ],
)
def test_a_config_that_does_not_suit(folder, load, changes, says):
    save_small("llama", folder)
    (folder / "code.py").write_text("raise SystemExit")
    edit_config(folder, **changes)
    assert says in refusal(load)


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
def test_weights_that_are_cut_off(folder, catalog, name):
    network = save_small("llama", folder)
    if name.endswith(".bin"):
        (folder / "model.safetensors").unlink()
        torch.save(network.state_dict(), folder / name)
    facts = catalog.find(str(folder))
    (folder / name).write_bytes((folder / name).read_bytes()[:-5000])
    assert "cut off" in refusal(lambda: load_model(facts, OPTIONS, read_hardware(), Work()))
