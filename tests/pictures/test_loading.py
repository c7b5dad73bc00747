"""Which models are loaded with sight, and with whose projector."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from plimsoll.app import Runtime
from plimsoll.core.errors import BadInput
from plimsoll.core.folders import Folders
from plimsoll.engine.backend import LoadedModel
from plimsoll.engine.blindness import can_be_shown_pictures
from plimsoll.engine.remembered import RememberedOptions
from plimsoll.options.load import LoadOptions
from plimsoll.prompts.pictures import take_pictures
from tests.conftest import CACHE


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    with closing(Runtime(Folders(tmp_path_factory.mktemp("data"), CACHE))) as runtime:
        yield runtime


@pytest.mark.parametrize(("flag", "second_gets"), [("mmproj-it-F16.gguf", None), ("none", "none")])
def test_a_named_projector_is_for_the_first_model_alone(runtime, tiny, smolvlm_folder, flag, second_gets):
    first = runtime.catalog.find(str(tiny.gguf_with_projector(tiny.seeing("qwen2_vl", smolvlm_folder))))
    second = runtime.catalog.find(str(tiny.gguf("llama")))  # as wide, so llama.cpp would take the projector
    remembered = RememberedOptions(runtime.catalog, runtime.settings, LoadOptions(mmproj=flag), False)
    options = remembered.options_for(first)
    loaded = runtime.planner._subject(first, options, runtime.planner._shapes(first)).facts
    remembered.note_load(LoadedModel(loaded, "llama.cpp", "", options, "CPU", None, ()), None, True)
    assert remembered.options_for(first).mmproj == flag
    assert remembered.options_for(second).mmproj == second_gets


def test_a_draft_model_is_loaded_without_sight(runtime, tiny_seeing):
    facts = runtime.catalog.find(str(tiny_seeing))
    subject = runtime.planner.advise(facts, LoadOptions(model_draft=str(tiny_seeing))).subject
    assert subject.facts.sees and not subject.draft[0].sees


def test_a_fine_tune_that_dropped_its_tower_is_loaded_for_text(runtime, tiny, smolvlm_folder, tmp_path):
    weights = shutil.copytree(tiny.seeing("qwen3_5", smolvlm_folder), tmp_path / "m") / "model.safetensors"
    save_file({name: it.clone() for name, it in load_file(weights).items() if "visual" not in name}, weights)
    facts = runtime.catalog.find(str(weights.parent))
    assert not facts.sees and not runtime.planner.advise(facts, LoadOptions()).subject.facts.sees


@pytest.mark.parametrize(
    ("changes", "shown"), [({}, True), ({"format": "mlx"}, False), ({"architecture": "mistral3"}, False)]
)
def test_a_model_is_said_to_see_only_if_a_loader_can_show_it_pictures(catalog, tiny_seeing, changes, shown):
    assert can_be_shown_pictures(replace(catalog.find(str(tiny_seeing)), **changes)) == shown


@pytest.mark.parametrize("has_tower", [True, False])
def test_pickled_weights_see_if_they_have_their_tower(runtime, tiny_seeing, tmp_path, has_tower):
    weights = shutil.copytree(tiny_seeing, tmp_path / "m") / "model.safetensors"
    kept = {name: it for name, it in load_file(weights).items() if has_tower or "vision" not in name}
    torch.save(kept, weights.with_name("pytorch_model.bin"))
    weights.unlink()
    facts = runtime.catalog.find(str(weights.parent))
    assert facts.sees == runtime.planner.advise(facts, LoadOptions()).subject.facts.sees == has_tower


@pytest.mark.parametrize("value", [["cat.png"], "cat.png", 2])
def test_a_batch_file_s_own_key_of_that_name_fails_only_its_row(value):
    with pytest.raises(BadInput, match="only Chat and the API"):
        take_pictures([{"role": "user", "content": "What?", "pictures": value}])
