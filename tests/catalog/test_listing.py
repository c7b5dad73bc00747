import os
import subprocess
import sys

import pytest

from plimsoll.catalog import Catalog, discovery
from plimsoll.catalog.inspecting import inspector
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.model import ModelFacts
from plimsoll.options.settings import SettingsStore
from tests.catalog.builders import (
    LLAMA,
    folder_files,
    gguf,
    split_gguf,
    write,
    write_files,
    write_ollama,
    write_snapshot,
)

LIBRARY = "registry.ollama.ai/library"


def names(own_catalog):
    return [facts.name for facts in own_catalog.list()]


def test_facts_of_a_file_and_of_a_folder(own_catalog, models):
    file = write(models / "a.gguf", gguf())
    folder = write_files(models / "b", folder_files())
    size = (folder / "model.safetensors").stat().st_size
    assert own_catalog.list() == [
        ModelFacts("a.gguf", file, "gguf", "Models folder", len(gguf()), "llama", "Q4_K_M", 4096, 2),
        ModelFacts("b", folder, "safetensors", "Models folder", size, "llama", "bfloat16", 2048, 1),
    ]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"quantization": {"bits": 4}}, {"format": "mlx", "quant": "4-bit"}),
        ({"quantization_config": {"quant_method": "gptq", "bits": 4}}, {"quant": "gptq 4-bit"}),
        ({"text_config": {"num_hidden_layers": 34.0}}, {"n_layers": 34}),
        (
            {"architectures": ["T5ForConditionalGeneration"], "is_encoder_decoder": True},
            {"encoder_decoder": True},
        ),
        ({"architectures": None, "model_type": None, "d_model": 8, "n_layer": 3}, {"architecture": "mamba"}),
        ({"num_hidden_layers": "many", "text_config": 3, "quantization": []}, {"n_layers": None}),
    ],
)
def test_kinds_of_folder(own_catalog, models, config, expected):
    write_files(models / "m", folder_files(**config))
    [facts] = own_catalog.list()
    assert facts.problem is None
    assert {key: getattr(facts, key) for key in expected} == expected


def test_a_split_set_is_one_model(own_catalog, models):
    shards = split_gguf("big", 3)
    write_files(models, shards)
    [facts] = own_catalog.list()
    assert (facts.name, facts.path.name, facts.problem) == ("big.gguf", "big-00001-of-00003.gguf", None)
    assert facts.size_bytes == sum(map(len, shards.values()))
    assert own_catalog.find("big-00002-of-00003.gguf") == facts


def test_every_source_is_read(tmp_path, home, monkeypatch):
    folders = Folders(tmp_path / "data", tmp_path / "cache", tmp_path / "checkout")
    own_catalog = Catalog(folders, SettingsStore(folders.settings))
    write(folders.checkout / "models/c.gguf", gguf())
    write_snapshot(home / ".cache/huggingface/hub", "own/plain", folder_files())
    write(home / ".lmstudio/models/pub/repo/l.gguf", gguf())
    write(home / ".lmstudio/settings.json", {"downloadsFolder": str(tmp_path / "moved")})
    write(tmp_path / "moved/pub/repo/m.gguf", gguf())
    write_ollama(home / ".ollama/models", f"{LIBRARY}/llama3/8b", gguf())
    write_ollama(tmp_path / "service", "registry.ollama.ai/someone/tuned/latest", gguf())
    write_ollama(tmp_path / "chosen", "hf.co/own/repo/Q8_0", gguf())
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "chosen"))
    assert {facts.name: facts.source for facts in own_catalog.list()} == {
        "c.gguf": "Checkout",
        "own/plain": "Hugging Face cache",
        "pub/repo/l.gguf": "LM Studio",
        "pub/repo/m.gguf": "LM Studio",
        "llama3:8b": "Ollama",
        "someone/tuned:latest": "Ollama",
        "hf.co/own/repo:Q8_0": "Ollama",
    }


def test_quants_from_several_snapshots_are_listed_once_each(own_catalog, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    cache = tmp_path / "hf/hub"
    current = write_snapshot(cache, "o/r", {"m-Q8_0.gguf": gguf(), "mmproj-F16.gguf": gguf()})
    old = write_snapshot(cache, "o/r", {"m-Q8_0.gguf": gguf(), "m-Q4_0.gguf": gguf()}, "b" * 40, main=False)
    write_snapshot(cache, "o/tokenizer-only", {"config.json": b"{}", "tokenizer.json": b"{}"})
    assert {facts.name: facts.path.parent for facts in own_catalog.list()} == {
        "o/r:Q4_0": old,
        "o/r:Q8_0": current,
    }


def test_the_list_follows_the_files_and_reads_each_once(own_catalog, models, monkeypatch):
    read = []
    inspect = inspector.inspect_file
    monkeypatch.setattr(inspector, "inspect_file", lambda path: read.append(path) or inspect(path))
    file = write(models / "m.gguf", gguf()[:-1])
    assert own_catalog.list()[0].problem and own_catalog.list()[0].problem
    assert read == [file]
    write(file, gguf())
    assert own_catalog.list()[0].problem is None
    file.unlink()
    assert own_catalog.list() == []


def test_two_models_of_one_name_can_both_be_found(own_catalog, models, tmp_path):
    ours, theirs = write(models / "m.gguf", gguf()), write(tmp_path / "more/m.gguf", gguf(LLAMA | {"x": 1}))
    own_catalog.add_folder(str(theirs.parent))
    assert [own_catalog.find(name).path for name in names(own_catalog)] == [ours, theirs]
    assert names(own_catalog)[0] == "m.gguf"


def test_links_are_followed_and_loops_end(own_catalog, models, tmp_path):
    write(tmp_path / "elsewhere/far.gguf", gguf())
    write(models / "real/near.gguf", gguf())
    write(models / "._near.gguf", b"left by macOS")
    (models / "away").symlink_to(tmp_path / "elsewhere")
    (models / "alias").symlink_to(models / "real")
    (models / "real/up").symlink_to(models)
    (models / "self").symlink_to("self")
    assert names(own_catalog) == ["away/far.gguf", "real/near.gguf"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS allows only UTF-8 names")
def test_a_name_that_is_not_utf8_can_be_shown_and_used(own_catalog, models):
    file = write(models / os.fsdecode(b"caf\xe9.gguf"), gguf())
    assert names(own_catalog) == ["caf?.gguf"]
    assert own_catalog.find("caf?.gguf").path == file


def test_added_folders_are_saved_and_can_be_removed(own_catalog, folders, home):
    folder = write(home / "My models/m.gguf", gguf()).parent
    for typed in ("~/My models", f" '{folder}' ", str(folder).replace(" ", "\\ ")):
        own_catalog.add_folder(typed)
    restarted = Catalog(folders, SettingsStore(folders.settings))
    assert (restarted.folders(), names(restarted)) == ([folder], ["m.gguf"])
    restarted.remove_folder(f"{folder}/")
    assert (restarted.folders(), names(restarted)) == ([], [])
    with pytest.raises(PlimsollError, match="not one of the added"):
        restarted.remove_folder(str(folder))


@pytest.mark.parametrize(
    ("text", "words"),
    [(" ", "Type the path"), ("~/nowhere", "no folder"), ("~/a/b/m.gguf", "is a file"), ("~", "more than 2")],
)
def test_folders_that_cannot_be_added(own_catalog, home, monkeypatch, text, words):
    monkeypatch.setattr(discovery, "MOST_FOLDERS", 2)
    write(home / "a/b/m.gguf", gguf())
    with pytest.raises(PlimsollError, match=words):
        own_catalog.add_folder(text)
    assert own_catalog.folders() == []


def test_importing_the_catalog_brings_no_heavy_library(pytestconfig):
    code = "import sys, plimsoll.catalog; print(*sys.modules)"
    imported = subprocess.check_output(
        [sys.executable, "-c", code], cwd=pytestconfig.rootpath / "modules", text=True
    )
    assert not {"huggingface_hub", "numpy", "torch", "transformers", "llama_cpp"} & set(imported.split())
