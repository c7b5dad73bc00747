import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.catalog.inspecting.model_file import inspect_file
from plimsoll.catalog.inspecting.model_folder import inspect_folder
from plimsoll.catalog.inspecting.recommended import from_generation_config, from_gguf
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.options.parameters import Parameters
from plimsoll.options.preset_file import read_preset
from plimsoll.options.presets import Presets
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import SettingsStore
from tests.support.sparse_gguf import F32, write_sparse

MODEL = ModelFacts("m", Path("m"), "gguf", recommended_sampling=(("temperature", 0.6), ("top_k", 20)))


@pytest.fixture
def presets(folders):
    folders.presets.mkdir(parents=True)
    return Presets(folders.presets, folders.shipped_presets)


@pytest.fixture
def start(folders, presets):
    """Each call is a restart, with these flags."""

    def start(preset=None, **flags):
        settings = SettingsStore(folders.settings, flags)
        return Parameters(settings, presets, preset), settings

    return start


def main_four(sampling):
    options = sampling.options
    return sampling.label, options.temperature, options.top_p, options.top_k


def test_ours_are_whole_and_described(presets):
    assert [preset.name for preset in presets.usable()] == ["Balanced", "Creative", "Greedy", "Precise"]
    assert all(preset.description and not preset.ignored for preset in presets.usable())
    assert presets.problems() == []


def test_each_layer_wins_over_the_one_before(start):
    parameters, settings = start()
    assert main_four(parameters.for_page(None)) == ("Automatic", 0.7, 0.95, 0)
    assert main_four(parameters.for_page(MODEL)) == ("Automatic", 0.6, 0.95, 20)
    parameters.choose("precise")
    assert main_four(parameters.for_page(MODEL)) == ("Precise", 0.2, 0.9, 0)
    settings.change_sampling({"top_k": 7, "top_p": 0.5})
    assert main_four(start()[0].for_page(MODEL)) == ("Precise (edited)", 0.2, 0.5, 7)
    assert main_four(start(top_k=3)[0].for_page(MODEL)) == ("Precise (edited)", 0.2, 0.5, 3)


def test_choosing_resets_the_samplers_and_keeps_the_rest(start):
    parameters, settings = start(temperature=2, seed=4)
    settings.change_sampling({"top_k": 7, "stop": ["END"]})
    parameters.choose("Automatic")
    sampling = parameters.for_page(MODEL)
    assert main_four(sampling) == ("Automatic", 0.6, 0.95, 20)
    assert (sampling.options.stop, sampling.options.seed) == (("END",), 4)


def test_the_flag_s_preset_lasts_one_run_unless_the_page_builds_on_it(start):
    start()[1].change_sampling({"top_k": 7, "max_new_tokens": 9})
    parameters, settings = start("Precise")
    settings.update(last_model="m")
    assert main_four(parameters.for_page(MODEL)) == ("Precise", 0.2, 0.9, 0)
    assert parameters.for_page(MODEL).options.max_new_tokens == 9
    assert main_four(start()[0].for_page(MODEL)) == ("Automatic (edited)", 0.6, 0.95, 7)
    settings.change_sampling({"top_p": 0.5})
    assert main_four(start()[0].for_page(MODEL)) == ("Precise (edited)", 0.2, 0.5, 0)


def test_the_page_changes_nothing_for_programs(start):
    parameters, settings = start(top_p=0.5, max_new_tokens=9)
    parameters.choose("Creative")
    settings.change_sampling({"stop": ["END"]})
    assert main_four(parameters.for_programs(MODEL)) == ("Automatic (edited)", 0.6, 0.5, 20)
    named = parameters.for_programs(MODEL, "Precise")
    assert main_four(named) == ("Precise", 0.2, 0.9, 0)
    assert (named.options.stop, named.options.max_new_tokens) == ((), 9)
    with pytest.raises(PlimsollError, match=r"no preset '\.\./settings'\. There are Automatic, Balanced"):
        parameters.for_programs(MODEL, "../settings")


def test_save_rename_and_delete(start, presets):
    parameters, settings = start()
    settings.change_sampling({"min_p": 0.1, "top_p": 1, "seed": 3})
    parameters.save("Mine", MODEL)
    assert (presets.folder / "Mine.yaml").read_text() == "temperature: 0.6\ntop_k: 20\nmin_p: 0.1\n"
    settings.change_sampling({"top_k": 5})
    for taken in ("mine", "Precise", "automatic"):
        with pytest.raises(PlimsollError, match="already a preset"):
            parameters.save(taken, MODEL)
    parameters.rename("Mine", "Ours")
    assert main_four(start()[0].for_page(None)) == ("Ours (edited)", 0.6, 1, 5)
    parameters.save("Ours", MODEL, replace=True)
    assert main_four(start()[0].for_page(None)) == ("Ours", 0.6, 1, 5)
    parameters.delete("Ours")
    assert (parameters.for_page(None).label, list(presets.folder.iterdir())) == ("Automatic", [])
    with pytest.raises(PlimsollError, match="comes with Plimsoll"):
        parameters.delete("Precise")


def test_a_name_over_the_limit_is_refused_and_the_preset_keeps_its_own(presets):
    longest = presets.save("n" * 60, SamplingOptions())
    for attempt in (
        lambda: presets.save("m" * 61, SamplingOptions()),
        lambda: presets.rename(longest.name, "m" * 61),
    ):
        with pytest.raises(PlimsollError, match="at most 60 characters"):
            attempt()
    assert list(presets.folder.iterdir()) == [longest.path]


@given(name=st.text(st.sampled_from("./\\%2F:é한 a\0\ud800"), max_size=12))
def test_any_name_is_kept_as_typed_inside_the_folder_or_refused(tmp_path_factory, name):
    home = tmp_path_factory.mktemp("names")
    presets = Presets(home / "presets", home / "none")
    if not name.strip() or "\0" in name or "\ud800" in name:
        with pytest.raises(PlimsollError, match="ordinary characters"):
            presets.save(name, SamplingOptions())
    else:
        assert presets.save(name, SamplingOptions()).name == " ".join(name.split())
        assert presets.get(unicodedata.normalize("NFD", name)).path.parent == home / "presets"


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("Bad.yaml", "top_p: [", "not valid YAML"),
        ("Bad.yml", "top_p: 7", "top_p cannot be 7"),
        ("Bad.yaml", "temprature: 1", "sets no sampling option"),
        ("Bad.yaml", "", "is empty"),
        ("Bad.yaml", "top_k:", "top_k cannot be None"),
        ("Bad.txt", "Some notes.", "must hold lines"),
        ("Bad.txt", "top_k=len('ab')", "top_k cannot be"),
    ],
)
def test_a_bad_file_is_named_skipped_and_never_overwritten(presets, file, text, words):
    path = presets.folder / file
    path.write_text(text)
    presets.save("Good", SamplingOptions())
    (problem,) = presets.problems()
    assert words in problem and str(path) in problem
    assert len(presets.usable()) == 5
    for attempt in (
        lambda: presets.save("bad", SamplingOptions()),
        lambda: presets.save("Bad", SamplingOptions(), replace=True),
        lambda: presets.rename("Good", "Bad"),
    ):
        with pytest.raises(PlimsollError, match=words):
            attempt()
    assert path.read_text() == text


def test_a_chosen_preset_that_goes_is_announced(start, presets):
    parameters, _ = start()
    parameters.save("Mine", None)
    (presets.folder / "Mine.yaml").unlink()
    assert parameters.chosen() == (None, "The preset Mine cannot be read, so Automatic applies.")


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("a.yaml", "{}", {"temperature": 1, "top_p": 1}),
        ("a.yaml", "temperature: 1.5\ndynatemp: 0.5", {"dynamic_temperature": True, "dynatemp_high": 2}),
        ("a.yaml", "temperature: 2\ndynamic_temperature_low: 0.1", {"dynatemp_low": 0.1, "dynatemp_high": 2}),
        ("a.txt", "\ufeffdo_sample=False\r\ntop_p = 0.85,\r\ntokens=9", {"do_sample": False, "top_k": 50}),
    ],
)
def test_textgen_s_forms(tmp_path, file, text, expected):
    (tmp_path / file).write_text(text)
    preset = read_preset("a", tmp_path / file)
    assert expected.items() <= preset.values.items() and not preset.ignored


def test_an_unknown_key_is_named_and_the_rest_applies(tmp_path):
    (tmp_path / "a.yaml").write_text("top_k: 3\nwarp: 9")
    preset = read_preset("a", tmp_path / "a.yaml")
    assert preset.values["top_k"] == 3 and "no option warp" in preset.notice


def test_textgen_s_own_presets_are_read_whole(samples):
    for folder, count in (("presets-2023", 11), ("presets-current", 3), ("made/presets", 1)):
        presets = Presets(samples / "textgen" / folder, samples / "none")
        assert [preset.ignored for preset in presets.usable()] == [()] * count


def test_a_model_s_files_recommend_sampling(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    config = {"temperature": 0.6, "top_p": 7, "top_k": "many", "num_beams": 4, "repetition_penalty": 1.05}
    (tmp_path / "generation_config.json").write_text(json.dumps(config))
    found = inspect_folder(tmp_path).facts.recommended_sampling
    assert dict(found) == {"temperature": 0.6, "repetition_penalty": 1.05}
    keys = {"sampling.top_p": 0.95, "sampling.temp": 0.3, "sampling.top_k": 20}
    path = write_sparse(tmp_path / "a.gguf", "general", keys, {"token_embd.weight": ((32, 32), F32)})
    found = inspect_file(path).facts.recommended_sampling
    assert dict(found) == {"temperature": 0.3, "top_p": 0.95, "top_k": 20}
    assert from_generation_config({"do_sample": False, "temperature": 1.0}) == (("temperature", 0),)
    assert from_gguf({"general.sampling.penalty_repeat": 1.1, "general.sampling.penalty_last_n": 0}) == ()
