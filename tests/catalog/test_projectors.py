import hashlib
from dataclasses import replace

import pytest

from plimsoll.catalog.hub.remote import RemoteHub
from plimsoll.catalog.projectors import choose_projector, with_projector
from plimsoll.catalog.storage import Storage
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.shape import ModelShape
from plimsoll.core.units import GIB
from plimsoll.core.work import Work
from plimsoll.loaders.registry import all_loaders, choose_loader
from plimsoll.loaders.state import LoaderState
from plimsoll.options.load import LoadOptions
from tests.catalog.builders import gguf, split_gguf, write
from tests.support.computers import M2_PRO

PROJECTOR = gguf({"general.architecture": "clip"}, ("v.blk.0.weight",), width=4096)


@pytest.mark.parametrize(
    ("model", "others", "expected"),
    [
        ("gemma-3-4b-it-Q4_K_M", "mmproj-model-f16 gemma-3-4b-it-Q8_0", "mmproj-model-f16"),
        ("gemma-3-4b-it-UD-Q4_K_XL", "mmproj-F32 mmproj-BF16 mmproj-F16 gemma-3-4b-it-Q8_0", "mmproj-F16"),
        ("SmolVLM-Q8_0", "mmproj-SmolVLM-Q8_0 mmproj-SmolVLM-f16 llama-Q4_0", "mmproj-SmolVLM-f16"),
        ("Qwen2.5-VL.Q4_K_S", "Qwen2.5-VL.mmproj-Q8_0 mmproj-other-F16", "Qwen2.5-VL.mmproj-Q8_0"),
        ("llava-v1.5-7b-Q4_K", "llava-v1.5-7b-mmproj-model-f16", "llava-v1.5-7b-mmproj-model-f16"),
        ("ggml-model-q4_k", "mmproj-model-f16", "mmproj-model-f16"),
        ("llava-7b-Q4_K", "llava-7b-mmproj-model-f16 llama-Q4_0", "llava-7b-mmproj-model-f16"),
        ("gemma-3-Q4_0", "mmproj-F16 SmolVLM-Q8_0 mmproj-SmolVLM-F16", "mmproj-F16"),
        ("SmolVLM-500M", "SmolVLM-256M-Q8_0 mmproj-SmolVLM-256M-F16", None),
        ("llama-Q4_0", "mmproj-SmolVLM-f16 SmolVLM-Q8_0", None),
        ("llama-Q4_0", "mmproj-SmolVLM-f16", None),
        ("llama-Q4_0", "mmproj-F16 gemma-3-Q4_0", None),
    ],
)
def test_a_projector_goes_with_its_own_model_only(model, others, expected):
    files = [f"{stem}.gguf" for stem in (model, *others.split())]
    assert choose_projector(files[0], files) == (expected and f"{expected}.gguf")


def test_one_that_is_put_beside_a_model_is_found_and_is_no_model_itself(own_catalog, models):
    write(models / "m-Q8_0.gguf", gguf())
    assert not own_catalog.find("m-Q8_0.gguf").sees
    projector = write(models / "mmproj-m-F16.gguf", PROJECTOR)
    assert [(facts.sees, facts.projector) for facts in own_catalog.list()] == [(True, projector)]
    assert "Choose the model that it belongs to" in own_catalog.find(str(projector)).problem


def test_ollama_s_manifest_names_it(own_catalog, home):
    store, layers = home / ".ollama/models", []
    for kind, content in (("model", gguf()), ("projector", PROJECTOR)):
        digest = hashlib.sha256(content).hexdigest()
        write(store / "blobs" / f"sha256-{digest}", content)
        layers.append({"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"})
    write(store / "manifests/registry.ollama.ai/library/llava/7b", {"layers": layers})
    assert own_catalog.find("llava:7b").projector.read_bytes() == PROJECTOR


def test_it_is_downloaded_once_for_all_quants_and_deleted_with_the_last(own_catalog, hub):
    files = {"m-Q4_K_M.gguf": gguf(), "mmproj-F32.gguf": PROJECTOR + b" ", "mmproj-F16.gguf": PROJECTOR}
    hub.repositories["o/r"] = files | split_gguf("Q8_0/m", 2)
    with RemoteHub(own_catalog.token).models("o/r:Q4_K_M", only_chosen=True) as (offered,):
        assert offered.download_bytes == len(gguf()) + len(PROJECTOR)
        assert offered.facts.sees and offered.shape.senses_bytes == len(PROJECTOR)
    small, large = (own_catalog.download(f"o/r:{quant}", Work()) for quant in ("Q4_K_M", "Q8_0"))
    assert small.projector == large.projector and small.projector.read_bytes() == PROJECTOR
    assert [name for name, _ in hub.fetched if "mmproj" in name] == ["mmproj-F16.gguf"]
    storage = Storage(own_catalog.ledger)
    storage.delete(small)
    assert large.projector.exists()
    storage.delete(large)
    assert storage.disk_use().downloaded_bytes == 0


def test_the_option_names_another_or_none(tmp_path):
    facts = ModelFacts("m", tmp_path / "m.gguf", "gguf", sees=True, projector=write(tmp_path / "own", b"12"))
    named = write(tmp_path / "mmproj/other.gguf", b"12345")

    def chosen(value):
        options = LoadOptions(mmproj=value)
        found, shape = with_projector(facts, ModelShape.guess(GIB, 8), options, named.parent)
        return found.projector, shape.senses_bytes

    assert chosen(None) == (facts.projector, 2)
    assert chosen("other.gguf") == chosen(str(named)) == (named, 5)
    assert chosen("none") == (None, 0)
    with pytest.raises(PlimsollError, match="no vision projector “missing"):
        chosen("missing.gguf")


def test_on_a_mac_a_model_that_sees_gets_a_loader_that_shows_it_pictures(tiny_seeing, own_catalog):
    states = {name: LoaderState(name, True, "") for name in all_loaders()}
    facts = replace(own_catalog.find(str(tiny_seeing)), architecture="gemma3")
    choice = choose_loader(facts, None, M2_PRO, states)
    assert choice.loader == "transformers" and "pictures" in choice.why
