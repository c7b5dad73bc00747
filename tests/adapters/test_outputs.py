"""Each loader's logits with an adapter, beside peft's."""

import json
import shutil

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.transformers import model as torch_loader
from plimsoll.loaders.transformers.compact import make_compact
from tests.adapters.training import (
    LINEAR,
    TOKENS,
    adapted_facts,
    open_base,
    own_logits,
    peft_logits,
    share_missed,
    train,
)
from tests.support.in_process import load_model
from tests.support.tiny_models import FAMILIES, build_model

FOLDER_LOADERS = ("transformers", "mlx")


def missed(ours, folder, *scaled, **loading):
    expected = peft_logits(open_base(folder, **loading), *scaled)
    return share_missed(ours, expected, peft_logits(open_base(folder, **loading)))


def loadable(loader):
    pytest.importorskip(loader)
    return loader


@pytest.mark.parametrize("loader", FOLDER_LOADERS)
def test_two_adapters_each_with_its_scale(runtime, tiny, rich, plain, loader):
    folder = tiny.folder("llama")
    ours = own_logits(runtime, loadable(loader), folder, lora=["rich", "plain@-2"], lora_scale=0.5)
    assert missed(ours, folder, (rich, 0.5), (plain, -1)) < 1e-4


def test_llama_cpp_converts_one_once_and_takes_a_gguf_as_it_is(runtime, tiny, rich, tmp_path):
    model = tiny.gguf("llama")
    [converted] = adapted_facts(runtime, "llama.cpp", model, lora="rich").adapters
    made_at = converted.weights.stat().st_mtime_ns
    copy = shutil.copyfile(converted.weights, tmp_path / "rich.gguf")
    ours = own_logits(runtime, "llama.cpp", model, lora=["rich@1.5", f"{copy}@-0.5"], lora_scale=0.5)
    assert missed(ours, tiny.folder("llama"), (rich, 0.5)) < 0.01  # its cache has 16 bits
    assert converted.weights.stat().st_mtime_ns == made_at

    with pytest.raises(PlimsollError, match="its architecture is llama, and the model's is qwen3"):
        adapted_facts(runtime, "llama.cpp", tiny.gguf("qwen"), lora=str(copy))
    with pytest.raises(PlimsollError, match=r"only llama\.cpp reads"):
        adapted_facts(runtime, "mlx", tiny.folder("llama"), lora=str(copy))


@pytest.mark.parametrize(
    ("family", "changes", "targets", "loaders"),
    [
        # Scaled embeddings that are the head too, on transformers' own layers.
        (
            "gemma",
            {"tie_word_embeddings": True, "num_hidden_layers": 2, "layer_types": ["full_attention"] * 2},
            [*LINEAR, "embed_tokens", "lm_head"],
            FOLDER_LOADERS,
        ),
        ("mamba", {}, ["in_proj", "x_proj"], FOLDER_LOADERS),
        ("t5", {}, ["q", "v", "wo"], ["transformers"]),
        ("gpt2", {"tie_word_embeddings": True}, ["c_attn", "c_proj"], FOLDER_LOADERS),  # stored transposed
    ],
)
def test_other_families(runtime, smollm_folder, tmp_path, family, changes, targets, loaders):
    name, settings = FAMILIES.get(family, ("GPT2Config", {"n_embd": 32, "n_layer": 1, "n_head": 2}))
    build_model(name, settings | changes, folder := tmp_path / family, smollm_folder)
    adapter = train(folder, tmp_path / "adapter", target_modules=targets)
    for loader in loaders:
        ours = own_logits(runtime, loadable(loader), folder, lora=str(adapter))
        assert missed(ours, folder, (adapter, 1)) < 1e-3, loader


def test_one_on_a_vision_tower_as_transformers_4_named_it(runtime, tiny, smolvlm_folder, tmp_path):
    folder, pixels = tiny.seeing("gemma3", smolvlm_folder), torch.rand(1, 3, 64, 64)
    base = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    config = peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    without = base.model.vision_tower(pixels)[0].detach()
    peft.get_peft_model(base, config).save_pretrained(tmp_path)
    tensors = {
        name.replace("model.vision_tower.", "vision_tower.vision_model."): each.clone()
        for name, each in load_file(tmp_path / "adapter_model.safetensors").items()
    }
    save_file(tensors, tmp_path / "adapter_model.safetensors")
    facts = adapted_facts(runtime, "transformers", folder, lora=str(tmp_path))
    ours = load_model("transformers", facts, dtype="float32", n_ctx=256).network
    with torch.inference_mode():
        assert share_missed(*(it.model.vision_tower(pixels)[0] for it in (ours, base)), without) < 1e-3


def test_weights_that_stay_in_16_bits(runtime, tiny, plain, tmp_path, monkeypatch):
    folder = shutil.copytree(tiny.folder("llama"), tmp_path / "llama")
    open_base(tiny.folder("llama")).bfloat16().save_pretrained(folder)
    made = []
    monkeypatch.setattr(torch_loader, "keeps_16_bits", lambda *_: True)
    monkeypatch.setattr(torch_loader, "make_compact", lambda *given: made.append(make_compact(*given)))
    assert missed(own_logits(runtime, "transformers", folder, lora="plain"), folder, (plain, 1)) < 1e-4
    assert made


def test_a_base_in_4_bits_on_transformers(runtime, tiny, plain):
    folder = tiny.folder("llama")
    config = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    ours = own_logits(runtime, "transformers", folder, lora="plain", load_in_4bit=True)
    assert missed(ours, folder, (plain, 1), quantization_config=config, device_map="cpu") < 0.05


def test_a_base_in_8_bits_on_mlx(runtime, tiny, rich):
    folder = tiny.folder("llama")
    ours = own_logits(runtime, loadable("mlx"), folder, lora="rich", load_in_8bit=True)
    assert missed(ours, folder, (rich, 1)) < 0.05


def test_one_that_mlx_lm_made(runtime, tiny, tmp_path):
    mlx_lm, mx = pytest.importorskip("mlx_lm"), pytest.importorskip("mlx.core")
    from mlx.utils import tree_flatten, tree_map
    from mlx_lm.tuner.utils import linear_to_lora_layers

    folder, settings = tiny.folder("llama"), {"rank": 4, "scale": 3.0, "dropout": 0.0}
    network = mlx_lm.utils.load_model(folder, model_config={"rope_theta": 500.0})[0].freeze()
    linear_to_lora_layers(network, 1, settings)
    mx.random.seed(0)
    network.update(tree_map(lambda it: mx.random.normal(it.shape) / 10, network.trainable_parameters()))
    mx.save_safetensors(str(tmp_path / "adapters"), dict(tree_flatten(network.trainable_parameters())))
    config = {"fine_tune_type": "lora", "lora_parameters": settings}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    expected = torch.tensor(network(mx.array([TOKENS]))[0, 4:].tolist()).numpy()
    ours = own_logits(runtime, "transformers", folder, lora=str(tmp_path))
    assert share_missed(ours, expected, peft_logits(open_base(folder))) < 1e-4


def test_an_old_pickled_one_in_bfloat16(runtime, tiny, plain, tmp_path):
    shutil.copy(plain / "adapter_config.json", tmp_path)
    tensors = {name: each.bfloat16() for name, each in load_file(plain / "adapter_model.safetensors").items()}
    torch.save(tensors, tmp_path / "adapter_model.bin")
    ours = own_logits(runtime, "transformers", tiny.folder("llama"), lora=str(tmp_path))
    assert missed(ours, tiny.folder("llama"), (tmp_path, 1)) < 1e-4


def test_weights_that_are_not_numbers_are_named(runtime, tiny, plain, tmp_path):
    shutil.copy(plain / "adapter_config.json", tmp_path)
    tensors = load_file(plain / "adapter_model.safetensors")
    next(iter(tensors.values()))[0, 0] = torch.nan
    save_file(tensors, tmp_path / "adapter_model.safetensors")
    with pytest.raises(PlimsollError, match=r"not numbers.*diverged"):
        own_logits(runtime, "transformers", tiny.folder("llama"), lora=str(tmp_path))
