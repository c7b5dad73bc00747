import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from tests.catalog.builders import folder_files, gguf, write, write_files, write_ollama, write_snapshot


@pytest.fixture(autouse=True)
def some_models(models, home):
    write_files(
        models,
        {"Mistral-7B.gguf": gguf(), "one/only.gguf": gguf(), "two/a.gguf": gguf(), "two/b.gguf": gguf()},
    )
    write(models / "one/mmproj.gguf", gguf({"general.architecture": "clip"}))
    write_files(models / "folder", folder_files())
    write_ollama(home / ".ollama/models", "registry.ollama.ai/library/phi/latest", gguf())
    write_snapshot(
        home / ".cache/huggingface/hub", "Own/Repo", {"r.Q4_K_S.gguf": gguf(), "r.Q8_0.gguf": gguf()}
    )


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" mistral-7b ", "Mistral-7B.gguf"),
        ("{models}/Mistral-7B.gguf", "Mistral-7B.gguf"),
        ("{models}/one", "one/only.gguf"),
        ("one", "one/only.gguf"),
        ("only.gguf", "one/only.gguf"),
        ("{models}/folder/model.safetensors", "folder"),
        ("phi", "phi:latest"),
        ("own/repo", "Own/Repo:Q4_K_S"),
        ("Own/Repo:q8_0", "Own/Repo:Q8_0"),
        ("https://huggingface.co/Own/Repo/blob/main/r.Q8_0.gguf", "Own/Repo:Q8_0"),
    ],
)
def test_ways_to_name_a_model_that_is_here_need_no_network(own_catalog, models, hub, typed, name):
    assert own_catalog.resolve(typed.format(models=models), Work()).name == name
    assert hub.requests == []


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("mistrl-7b.gguf", "Did you mean “Mistral-7B.gguf”"),
        ("models/Mistral-8B.gguf", "Did you mean “Mistral-7B.gguf”"),
        ("zzz", "put the model in"),
        ("two", r"holds 2 models \(a.gguf, b.gguf\)"),
        ("~/.cache/huggingface/hub/models--Own--Repo/refs", "holds no model"),
        ("", "Name a model"),
    ],
)
def test_an_unknown_name_is_explained(own_catalog, hub, typed, words):
    with pytest.raises(PlimsollError, match=words):
        own_catalog.resolve(typed, Work())
    assert hub.requests == []


@given(st.text(st.sampled_from("a\0~:*[é\ud800 "), max_size=5) | st.just("x" * 5000))
def test_any_text_gets_a_model_or_a_plain_error(own_catalog, name):
    try:
        assert own_catalog.find(name).path.exists()
    except PlimsollError as error:
        assert str(error).endswith((".", "?"))
