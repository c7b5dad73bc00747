import os
import struct

import pytest

from tests.catalog.builders import (
    LLAMA,
    folder_files,
    ggml,
    gguf,
    safetensors,
    split_gguf,
    write,
    write_files,
    write_ollama,
)

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"


def without(files, name):
    return {key: content for key, content in files.items() if key != name}


BROKEN_FILES = {
    "is cut off: ": {"m.gguf": gguf()[:-1]},
    "cut off inside its header": {"m.gguf": gguf()[:40]},
    "is empty": {"m.gguf": b""},
    "git lfs pull": {"m.gguf": POINTER},
    "a web page": {"m.gguf": b"<!DOCTYPE html><html>"},
    "not a GGUF file": {"m.gguf": b"something else"},
    "GGUF version 1": {"m.gguf": b"GGUF\1\0\0\0" + bytes(40)},
    "damaged header": {"m.gguf": b"GGUF\3\0\0\0" + b"\xff" * 40},
    "weights of type 31": {"m.gguf": gguf(ggml_type=31)},
    ": m-00001-of-00003.gguf. ": without(split_gguf("m", 3), "m-00001-of-00003.gguf"),
    "one of 2 parts": {"renamed.gguf": gguf(LLAMA | {"split.count": 2})},
    "cat 'a b.gguf.part1of2' 'a b.gguf.part2of2' > 'a b.gguf'": {
        "a b.gguf.part1of2": b"1",
        "a b.gguf.part2of2": b"2",
    },
    "--to gguf": {"old.ggmlv3.q4_0.bin": ggml()},
}
BROKEN_FOLDERS = {
    "model.safetensors is cut off": folder_files() | {"model.safetensors": safetensors()[:-1]},
    "model.safetensors is a Git LFS pointer": folder_files() | {"model.safetensors": POINTER},
    "config.json is not valid JSON": folder_files() | {"config.json": b"{,}"},
    "no tokenizer": without(folder_files(), "tokenizer.json"),
    "pytorch_model.bin is cut off": without(folder_files(), "model.safetensors")
    | {"pytorch_model.bin": b"PK\3\4"},
    f": {SECOND}. ": without(folder_files(), "model.safetensors")
    | {FIRST: safetensors(), "model.safetensors.index.json": {"weight_map": {"a": FIRST, "b": SECOND}}},
}


@pytest.mark.parametrize(
    ("words", "files"), (BROKEN_FILES | BROKEN_FOLDERS).items(), ids=lambda x: str(x)[:20]
)
def test_a_broken_model_is_listed_with_its_problem_beside_a_good_one(own_catalog, models, words, files):
    write_files(models / "broken", files)
    write(models / "good.gguf", gguf())
    broken, good = own_catalog.list()
    assert words in broken.problem
    assert good.problem is None


def test_a_dead_link_and_a_pipe_are_named_as_such(own_catalog, models):
    (models / "a.gguf").symlink_to("/unplugged/a.gguf")
    os.mkfifo(models / "b.gguf")
    link, pipe = own_catalog.list()
    assert "link to /unplugged/a.gguf" in link.problem
    assert "not an ordinary file" in pipe.problem


OTHER_THINGS = {
    "projector": {"x.gguf": gguf({"general.architecture": "clip"})},
    "an adapter, ": {"x.gguf": gguf(LLAMA | {"general.type": "adapter"})},
    "vocabulary without weights": {"x.gguf": gguf(tensors=())},
    "ranks": {"x.gguf": gguf(LLAMA | {"llama.pooling_type": 4})},
    "speech": {"ggml-base.bin": b"lmgg" + struct.pack("<I", 51865) + bytes(60)},
    "unknown kind": {"training_args.bin": b"PK\3\4"},
    "BertForMaskedLM": folder_files(architectures=["BertForMaskedLM"]),
    "whisper": folder_files(architectures=["WhisperForConditionalGeneration"], model_type="whisper"),
    "adapter": {"adapter_config.json": b"{}", "adapter_model.safetensors": safetensors()},
}


@pytest.mark.parametrize(("words", "files"), OTHER_THINGS.items(), ids=list(OTHER_THINGS))
def test_what_is_no_language_model_is_not_listed_but_is_explained(own_catalog, models, words, files):
    folder = write_files(models / "thing", files)
    assert own_catalog.list() == []
    assert words in own_catalog.find(str(folder / next(iter(files)) if len(files) == 1 else folder)).problem


def test_ollama_models_that_llama_cpp_cannot_read_are_marked(own_catalog, home):
    store, library = home / ".ollama/models", "registry.ollama.ai/library"
    write_ollama(store, f"{library}/bundled/4b", gguf(tensors=("output.weight", "v.blk.0.attn_q.weight")))
    write_ollama(store, f"{library}/own/20b", gguf(LLAMA | {"general.architecture": "gptoss"}))
    write_ollama(store, f"{library}/tensors/1b", b"tensor", kind="tensor")
    write_ollama(store, f"{library}/gone/1b", gguf(width=8)).unlink()
    write(store / f"manifests/{library}/cloud/big", {"layers": None})
    write(store / f"manifests/{library}/damaged/1b", {"layers": [3]})
    problems = {facts.name: facts.problem for facts in own_catalog.list()}
    assert "Missing" in problems.pop("gone:1b")
    assert "damaged" in problems.pop("damaged:1b")
    assert list(problems) == ["bundled:4b", "own:20b", "tensors:1b"]
    assert all("llama.cpp cannot read it" in problem for problem in problems.values())
