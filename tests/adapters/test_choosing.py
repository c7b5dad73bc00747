"""Finding adapters, refusing them, and counting them."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from plimsoll.catalog.adapters.kinship import kinship
from plimsoll.catalog.adapters.shelf import AdapterShelf
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import LoadReport
from plimsoll.memory.plan import draft_options
from plimsoll.options.load import LoadOptions
from plimsoll.worker.identity import identity
from tests.adapters.training import adapted_facts, train
from tests.catalog.mock_hub import MockHub

WEIGHTS, CONFIG = "adapter_model.safetensors", "adapter_config.json"


def altered(source, target, **config):
    shutil.copytree(source, target)
    (target / CONFIG).write_text(json.dumps(json.loads((source / CONFIG).read_text()) | config))
    return target


def advise(runtime, model, **options):
    return runtime.planner.advise(runtime.catalog.find(str(model)), LoadOptions().updated(options))


@pytest.mark.parametrize("loader", ["llama.cpp", "transformers", "mlx"])
def test_one_of_other_shapes_is_refused_with_both_names(
    runtime, plain, smollm_folder, smollm_gguf, tmp_path, loader
):
    adapter = altered(plain, tmp_path / "sailor", base_model_name_or_path="harbour/Tern-1B")
    words = (
        r"sailor was made for harbour/Tern-1B, and does not fit .*SmolLM2.*128 \w+, and the model's has 1,536"
    )
    with pytest.raises(PlimsollError, match=words):
        model = smollm_gguf if loader == "llama.cpp" else smollm_folder
        adapted_facts(runtime, loader, model, lora=str(adapter), force=True)


def test_layers_that_the_model_lacks(runtime, tiny, plain, tmp_path):
    with pytest.raises(PlimsollError, match="which the model does not have"):
        adapted_facts(runtime, "transformers", tiny.folder("mamba"), lora="plain")
    for old, new, words in [
        ("layers.1.", "layers.2.", "only 2 layers"),
        ("model.layers.1.", "vision_tower.layers.1.", "layers for pictures"),
        ("1.mlp.", "1.mlp.experts.0.", "changes experts"),
    ]:
        adapter = altered(plain, tmp_path / new)
        tensors = {name.replace(old, new): each for name, each in load_file(plain / WEIGHTS).items()}
        save_file(tensors, adapter / WEIGHTS)
        with pytest.raises(PlimsollError, match=words):
            adapted_facts(runtime, "llama.cpp", tiny.gguf("llama"), lora=str(adapter))


def test_with_the_same_shapes_the_names_decide(runtime, tiny, plain, tmp_path):
    model = shutil.copytree(tiny.folder("llama"), tmp_path / "Tern-1B-Instruct")

    def warnings(base, **options):
        adapter = altered(plain, tmp_path / str(len(list(tmp_path.iterdir()))), base_model_name_or_path=base)
        found = advise(runtime, model, lora=str(adapter), **options).warnings
        return " ".join(each for each in found if "adapter" in each)

    assert warnings("harbour/tern-1b-instruct-bnb-4bit") == ""
    assert "made for harbour/Tern-1B. It fits Tern-1B-Instruct" in warnings("harbour/Tern-1B")
    with pytest.raises(PlimsollError, match=r"made for cliff/Puffin-1B, not for Tern-1B-Instruct.*--force"):
        warnings("cliff/Puffin-1B")
    assert "may work badly" in warnings("cliff/Puffin-1B", force=True)


@pytest.mark.parametrize(
    ("named", "model", "expected"),
    [
        ("meta-llama/Meta-Llama-3-8B", "bartowski/Llama-3-8B-GGUF:Q4_K_M", "same"),
        ("/hub/models--Qwen--Qwen3-4B/snapshots/12ab", "Qwen3-4B-UD-Q4_K_XL.gguf", "same"),
        ("https://huggingface.co/Qwen/Qwen3-4B", "mlx-community/Qwen3-4B-4bit", "same"),
        ("models\\llama-7b-hf", "llama-7b.Q8_0.gguf", "same"),
        ("", "anything-7b", "same"),
        ("mistralai/Mistral-7B-v0.1", "OpenHermes-2.5-Mistral-7B", "unsure"),
        ("mistralai/Mistral-7B-v0.1", "model.gguf", "unsure"),
        ("/runs/checkpoint-500", "Llama-3-8B", "unsure"),
        ("mistralai/Mistral-7B-v0.1", "Llama-3-8B", "other"),
        ("microsoft/phi-2", "Llama-3-8B", "other"),
        ("HuggingFaceTB/SmolLM2-360M", "SmolLM2-135M", "other"),
    ],
)
def test_kinship(named, model, expected):
    assert kinship(named, [model]) == expected


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"use_dora": True}, "DoRA"),
        ({"modules_to_save": ["norm"]}, r"whole layers \(modules_to_save\), such as .*norm"),
        ({"lora_bias": True}, "a bias of its own"),
        ({"init_lora_weights": "pissa", "target_modules": ["k_proj"]}, "changed the model's own weights"),
        ({"trainable_token_indices": [5]}, "tokens trained apart"),
    ],
)
def test_what_no_loader_applies_is_refused(runtime, tiny, tmp_path, settings, words):
    train(tiny.folder("llama"), tmp_path, steps=0, **settings)
    with pytest.raises(PlimsollError, match=f"{words}.*Merge it"):
        advise(runtime, tiny.folder("llama"), lora=str(tmp_path))


def test_a_copy_of_the_embeddings_is_mentioned(runtime, tiny, rich):
    warnings = advise(runtime, tiny.folder("llama"), lora="rich").warnings
    assert any("lm_head and embed_tokens is not used" in each for each in warnings)


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        (WEIGHTS, lambda data: data[:-9], "is cut off"),
        (WEIGHTS, lambda data: data[:40], "damaged header"),
        (WEIGHTS, lambda data: b"", "is empty"),
        (WEIGHTS, lambda data: b"version https://git-lfs.github.com", "git lfs pull"),
        (WEIGHTS, lambda data: data.replace(b"lora_B", b"lora_C", 1), "more than LoRA's pairs"),
        (WEIGHTS, lambda data: data.replace(b"[4,128]", b"[2,256]", 1), "not the two matrices"),
        (CONFIG, lambda data: b"[", "not valid JSON"),
        (CONFIG, lambda data: data.replace(b'"LORA"', b'"IA3"'), "of the kind IA3"),
        (CONFIG, lambda data: b'{"lora_alpha": "big"}', "not sound"),
        (CONFIG, lambda data: b'{"lora_alpha": 8, "alpha_pattern": {"(": 1}}', "not sound"),
    ],
)
def test_damage_is_named(runtime, tiny, plain, tmp_path, file, change, words):
    adapter = altered(plain, tmp_path / "torn")
    (adapter / file).write_bytes(change((plain / file).read_bytes()))
    with pytest.raises(PlimsollError, match=f"torn cannot be used.*{words}"):
        advise(runtime, tiny.folder("llama"), lora=str(adapter))


def test_what_is_no_adapter(runtime, tiny, plain):
    for name, words in [
        ("plian", "Did you mean “plain”"),
        ("loras/gone", "There is no adapter"),
        (tiny.folder("llama"), "has no adapter_config.json"),
        (tiny.gguf("llama"), "not a LoRA adapter"),
        (["plain", "plain@2"], "twice"),
    ]:
        with pytest.raises(PlimsollError, match=words):
            advise(runtime, tiny.folder("llama"), lora=name if isinstance(name, list) else str(name))


def test_names_come_from_both_folders_and_the_hub(runtime, tiny, plain, tmp_path, monkeypatch):
    altered(plain, tmp_path / "more/run/checkpoint-5")
    shelf = AdapterShelf(replace(runtime.folders, more_adapters=tmp_path / "more"), runtime.catalog)
    facts, options = runtime.catalog.find(str(tiny.folder("llama"))), LoadOptions(lora=("o/sailor",))
    mlx = runtime.loaders.named("mlx")
    with MockHub() as hub:
        for name, value in {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": tmp_path, "HF_HUB_OFFLINE": 0}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        hub.repositories["o/sailor"] = {name: (plain / name).read_bytes() for name in (WEIGHTS, CONFIG)}
        hub.repositories["o/sailor"]["optimizer.pt"] = b"large"
        assert "will be downloaded" in shelf.choose(facts, options, mlx).notices[0]
        assert hub.requests == []
        [adapter] = shelf.choose(facts, options, mlx, Work()).adapters
        assert {file for file, _ in hub.fetched} == {WEIGHTS, CONFIG}
    assert adapter.weights.read_bytes() == (plain / WEIGHTS).read_bytes()
    assert shelf.choose(facts, options, mlx, Work()).adapters == (adapter,)  # with the hub gone
    assert {"o/sailor", "plain", "run/checkpoint-5"} <= set(shelf.names())


def test_the_plan_counts_them_for_the_model_and_not_for_its_draft(runtime, tiny, plain):
    model = tiny.folder("llama")
    usual = {"n_ctx": 256, "model_draft": str(model)}
    alone, adapted = advise(runtime, model, **usual), advise(runtime, model, lora="plain", **usual)
    size = sum(each.numel() * 4 for each in load_file(plain / WEIGHTS).values())
    assert adapted.plan.cost.weights - alone.plan.cost.weights == size
    assert not adapted.subject.draft[0].adapters
    assert not draft_options(adapted.subject, adapted.plan.options).lora


def test_saved_states_are_those_of_one_adapter_at_one_scale(runtime, tiny, plain, tmp_path):
    def identity_with(**options):
        facts = adapted_facts(runtime, "transformers", tiny.folder("llama"), **options)
        return identity(facts, LoadReport(LoadOptions().updated(options), "CPU", ()))

    name = str(altered(plain, tmp_path / "copy"))
    first = identity_with(lora=name)
    assert first == identity_with(lora=name)
    others = {identity_with(), identity_with(lora=name, lora_scale=0.5), identity_with(lora="plain")}
    tensors = {key: torch.ones_like(each) for key, each in load_file(plain / WEIGHTS).items()}
    save_file(tensors, tmp_path / "copy" / WEIGHTS)  # as more training would
    assert len({first, *others, identity_with(lora=name)}) == 5
