from types import SimpleNamespace

import pytest

from plimsoll.engine.load_choices import LoadChoices
from plimsoll.loaders.registry import Choice, all_loaders
from plimsoll.loaders.state import LoaderState
from plimsoll.options.load import LoadOptions
from tests.support.computers import PLAIN_LAPTOP
from tests.support.sparse_gguf import write_llama

GPU_OPTIONS = {"n_gpu_layers", "n_cpu_moe", "cpu_moe"}


def choices_on(devices, flags=None):
    loaders = SimpleNamespace(
        hardware=PLAIN_LAPTOP,
        choose=lambda facts, requested: Choice("llama.cpp", "It suits."),
        state=lambda name: LoaderState(name, True, "", devices=devices),
        option_names=lambda name: all_loaders()[name].option_names,
    )
    return LoadChoices(loaders, flags or LoadOptions())


@pytest.fixture
def model(catalog, tmp_path):
    def write(experts):
        path = write_llama(tmp_path / "model.gguf", 4, 256, 512, 4, 4, context=2048, experts=experts)
        return catalog.find(str(path))

    return write


@pytest.mark.parametrize(
    ("devices", "experts", "offered"),
    [((), 16, set()), (("vulkan",), 0, {"n_gpu_layers"}), (("cuda",), 16, GPU_OPTIONS)],
)
def test_gpu_options_need_a_gpu_and_expert_options_experts(model, devices, experts, offered):
    scope = choices_on(devices).scope(model(experts), LoadOptions())
    assert GPU_OPTIONS & set(scope.names) == offered
    assert ("no GPU" in scope.why) == (not devices)


def test_a_form_asks_only_for_what_applies_and_was_changed(model):
    entered = LoadOptions().model_dump() | {"n_ctx": 1024, "n_gpu_layers": 3, "load_in_4bit": True}
    asked = choices_on((), LoadOptions(memory_budget="2GiB")).asked(model(0), entered)
    assert asked.given() == {"n_ctx": 1024, "memory_budget": "2GiB"}
