import importlib.util
import re
from dataclasses import replace
from pathlib import Path

import pytest

import plimsoll
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.loaders.light import settle_common
from plimsoll.loaders.registry import all_loaders, choose_loader
from plimsoll.loaders.state import LoaderState
from plimsoll.options.load import LoadOptions
from tests.support.computers import M2_PRO, PLAIN_LAPTOP, RTX_3060

GGUF = ModelFacts("m.gguf", Path("m.gguf"), "gguf", architecture="llama", trained_context=2048)
FOLDER = ModelFacts("m", Path("m"), "safetensors", architecture="llama", trained_context=131072)


def states(*broken):
    return {name: LoaderState(name, name not in broken, f"{name} says why.") for name in all_loaders()}


@pytest.mark.parametrize("loader", all_loaders().values(), ids=list(all_loaders()))
def test_a_registered_loader_is_whole(loader):
    modules = ["cost", "probe", "tokenizer", "model", *["dry_run"] * loader.has_dry_run]
    assert [name for name in modules if not importlib.util.find_spec(f"{loader.package}.{name}")] == []
    assert set(loader.checked_options) <= set(loader.option_names) <= set(LoadOptions.declared())
    assert loader.name in LoadOptions.declared()["loader"].choices


def test_no_layer_above_the_loaders_branches_on_a_loader_s_name():
    names = "|".join(map(re.escape, all_loaders()))
    branch = re.compile(rf'loader[\w.]*(, [\w.]+\))? (==|!=|in|not in) \(?"({names})"')
    source = Path(plimsoll.__file__).parent
    above = [path for path in source.rglob("*.py") if not path.is_relative_to(source / "loaders")]
    assert [path for path in above if branch.search(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("hardware", [M2_PRO, RTX_3060, PLAIN_LAPTOP])
def test_gguf_goes_to_llama_cpp_everywhere(hardware):
    choice = choose_loader(GGUF, None, hardware, states())
    assert choice.loader == "llama.cpp" and "GGUF" in choice.why


@pytest.mark.parametrize("hardware", [RTX_3060, PLAIN_LAPTOP])
def test_a_folder_goes_to_transformers_on_linux_whatever_else_is_broken(hardware):
    assert choose_loader(FOLDER, None, hardware, states()).loader == "transformers"
    assert choose_loader(FOLDER, None, hardware, states("llama.cpp")).loader == "transformers"


def test_a_model_whose_loader_is_broken_gets_that_loader_s_reason():
    with pytest.raises(PlimsollError, match=r"needs llama\.cpp.*llama\.cpp says why"):
        choose_loader(GGUF, None, PLAIN_LAPTOP, states("llama.cpp"))


def test_a_loader_that_cannot_read_the_model_names_the_way_out():
    with pytest.raises(PlimsollError, match="convert --to gguf"):
        choose_loader(FOLDER, "llama.cpp", PLAIN_LAPTOP, states())


def test_a_model_s_own_problem_comes_first():
    with pytest.raises(PlimsollError, match="Shard 2 is missing"):
        choose_loader(replace(GGUF, problem="Shard 2 is missing."), None, PLAIN_LAPTOP, states())


def settle(facts, **options):
    return settle_common(all_loaders()["llama.cpp"], facts, LoadOptions().updated(options), M2_PRO)


def test_automatic_values_are_modest_and_need_no_notice():
    options, notices = settle(replace(GGUF, trained_context=131072))
    assert (options.n_ctx, options.threads, options.n_gpu_layers, notices) == (4096, 6, None, [])
    assert settle(GGUF)[0].n_ctx == 2048


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_ctx": 8192}, "trained on"),
        ({"threads": 12}, "6 cores"),
        ({"dtype": "half"}, "does not use dtype"),
    ],
)
def test_a_surprise_gets_one_notice(options, words):
    (notice,) = settle(GGUF, **options)[1]
    assert words in notice
