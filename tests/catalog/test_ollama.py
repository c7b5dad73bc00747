"""The layouts of Ollama's store, and where its app for macOS says that it is."""

import contextlib
import hashlib
import json
import os
import sqlite3

import pytest

from tests.catalog.builders import gguf, write, write_ollama


@pytest.fixture
def store(home):
    return home / ".ollama/models"


def blob(store, content):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    digest = hashlib.sha256(content).hexdigest()
    write(store / "blobs" / f"sha256-{digest}", content)
    return {"digest": f"sha256:{digest}"}


def manifest(store, *contents, kind="model"):
    return {
        "layers": [blob(store, it) | {"mediaType": f"application/vnd.ollama.image.{kind}"} for it in contents]
    }


def name(store, place, record):
    """In the later layout a name is a link to its manifest, which is a blob."""
    link = store / "manifests-v2" / place
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(
        os.path.relpath(store / "blobs" / blob(store, record)["digest"].replace(":", "-"), link.parent)
    )


def test_a_store_that_has_only_the_later_layout(own_catalog, store):
    name(store, "ollama.com/library/m/1b", manifest(store, gguf(width=8)))
    name(store, "hf.co/owner/repo/Q8_0", manifest(store, gguf(width=16)))
    listed = [(facts.name, facts.problem) for facts in own_catalog.list()]
    assert listed == [("hf.co/owner/repo:Q8_0", None), ("m:1b", None)]


def test_a_name_in_both_layouts_is_listed_once_as_the_later_has_it(own_catalog, store):
    write_ollama(store, "registry.ollama.ai/library/m/1b", gguf(width=8))
    name(store, "ollama.com/library/m/1b", manifest(store, gguf(width=16)))
    assert [facts.path.read_bytes() for facts in own_catalog.list()] == [gguf(width=16)]


def test_of_a_tag_s_variants_the_best_that_was_pulled_is_taken(own_catalog, store):
    mlx = blob(store, manifest(store, b"tensor", kind="tensor")) | {"runner": "mlx"}
    ggml = manifest(store, gguf(width=8)) | {"runner": "ggml"}
    llama_cpp = blob(store, manifest(store, gguf(width=16))) | {"runner": "llamacpp"}
    not_pulled = {"digest": "sha256:" + "0" * 64, "runner": "llamacpp"}
    name(store, "ollama.com/library/m/all", {"manifests": [mlx, ggml, llama_cpp]})
    name(store, "ollama.com/library/m/ggml", {"manifests": [mlx, ggml, not_pulled]})
    name(store, "ollama.com/library/m/mlx", {"manifests": [mlx, not_pulled]})
    name(store, "ollama.com/library/m/none", {"manifests": [not_pulled]})
    assert own_catalog.find("m:all").path.read_bytes() == gguf(width=16)
    assert own_catalog.find("m:ggml").path.read_bytes() == gguf(width=8)
    problems = {facts.name: facts.problem for facts in own_catalog.list()}
    assert "a form of its own" in problems["m:mlx"] and "Pull it again" in problems["m:none"]


def test_a_model_in_parts_is_not_taken_for_one_of_them(own_catalog, store):
    name(store, "ollama.com/library/m/big", manifest(store, gguf(width=8), gguf(width=16)))
    assert "in parts" in own_catalog.list()[0].problem


def test_the_location_that_was_chosen_in_the_app(own_catalog, home, tmp_path):
    settings = write(home / "Library/Application Support/Ollama/db.sqlite", b"not a database")
    write_ollama(tmp_path / "external disk", "registry.ollama.ai/library/m/1b", gguf())
    assert own_catalog.list() == []
    settings.unlink()
    with contextlib.closing(sqlite3.connect(settings)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE settings (id INTEGER PRIMARY KEY, models TEXT)")
        database.execute("INSERT INTO settings VALUES (1, ?)", [str(tmp_path / "external disk")])
    assert [facts.name for facts in own_catalog.list()] == ["m:1b"]
