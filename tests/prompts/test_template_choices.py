import shutil
from pathlib import Path

import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.engine.backend import LoadedModel
from plimsoll.options.load import LoadOptions
from plimsoll.options.settings import SettingsStore
from plimsoll.prompts.template_choices import TemplateChoices

TOKENIZER = TokenizerInfo(special_tokens={"bos_token": "<s>", "eos_token": "</s>"})
MODEL = LoadedModel(ModelFacts("m", Path("m.gguf"), "gguf"), "", "", LoadOptions(), "CPU", TOKENIZER, ())


@pytest.fixture
def choices(tmp_path, renderer):
    return TemplateChoices(tmp_path / "templates", SettingsStore(tmp_path / "settings.yaml"), renderer)


def test_each_shipped_template_stops_where_its_turn_ends(choices):
    samples = {name: choices.sample(MODEL, source) for name, source in choices.offer().sources.items()}
    assert {name: sample.stop for name, sample in samples.items()} == {
        "Alpaca": ("### Instruction:",),
        "ChatML": ("<|im_end|>", "<|im_start|>"),
        "Gemma": ("<end_of_turn>", "<start_of_turn>"),
        "Llama 3": ("<|eot_id|>",),
        "Mistral": ("</s>",),
        "Phi-3": ("<|end|>", "<|user|>"),
        "Vicuna": ("</s>", "USER:"),
    }
    assert all("Answer briefly." in sample.prompt.text for sample in samples.values())


@pytest.mark.parametrize(
    ("ours", "makers"), [("ChatML", "Qwen-Qwen2.5-7B-Instruct"), ("Gemma", "google-gemma-2-2b-it")]
)
def test_ours_write_what_the_makers_do(choices, sample_templates, ours, makers):
    source = choices.offer().sources[ours]
    assert choices.sample(MODEL, source) == choices.sample(MODEL, sample_templates[makers])


def test_the_users_files_are_offered_and_a_bad_one_is_named(choices, samples):
    shutil.copytree(samples / "textgen/instruction-templates/jinja-form", choices.folder)
    choices.folder.chmod(0o700)
    (choices.folder / "bad.yaml").write_text("[")
    offer = choices.offer()
    assert choices.sample(MODEL, offer.sources["Llama-v3"]).stop == ("<|eot_id|>",)
    assert ["bad.yaml" in problem for problem in offer.problems] == [True]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("\n{% if %}", "line 2"),
        ("Hello", "message out"),
        (" ", "must be text"),
        pytest.param("x" * 200_001, "200,000 characters", id="long"),
    ],
)
def test_a_template_that_does_not_work_is_not_saved(choices, tmp_path, source, cause):
    with pytest.raises(PlimsollError, match=cause):
        choices.choose(MODEL, source)
    assert not (tmp_path / "settings.yaml").exists()


def test_a_choice_is_remembered_until_it_is_taken_back(choices, tmp_path):
    choices.choose(MODEL, choices.offer().sources["Alpaca"])
    assert SettingsStore(tmp_path / "settings.yaml").current.templates["m"].stop == ("### Instruction:",)
    assert choices.name_in_use(MODEL) == "Alpaca"
    choices.choose(MODEL, None)
    assert SettingsStore(tmp_path / "settings.yaml").current.templates == {}
