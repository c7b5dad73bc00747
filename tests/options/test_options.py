import pytest

from plimsoll import __version__
from plimsoll.core.errors import PlimsollError
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import SettingsStore
from tests.fuzzing.mutations import MULTIPLYING_YAML


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"ctx-size": "2048"}, {"n_ctx": 2048}),
        (
            {"n_gpu_layers": -1, "threads": "0", "n_ctx": "auto"},
            dict.fromkeys(["n_gpu_layers", "threads", "n_ctx"]),
        ),
        ({"n_gpu_layers": 0}, {"n_gpu_layers": 0}),
        ({"precision": "FP16"}, {"dtype": "float16"}),
        ({"compute_dtype": "half"}, {"dtype": "float16"}),
        ({"bf16": True}, {"dtype": "bfloat16"}),
        ({"bf16": False}, {}),
        ({"loader": "Transformers", "cache_type": "fp16"}, {"loader": "transformers", "cache_type": "f16"}),
    ],
)
def test_other_spellings(changes, expected):
    assert LoadOptions().updated(changes).given() == expected


def test_seed_zero_is_a_seed_and_minus_one_is_not():
    assert [SamplingOptions().updated({"seed": seed}).seed for seed in (0, -1)] == [0, None]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"temprature": 1}, f"Plimsoll {__version__} has no option temprature. Did you mean temperature?"),
        ({"top_p": 1.5}, "top_p cannot be 1.5: it must be less than or equal to 1."),
        ({"temperature": "nan"}, "temperature cannot be 'nan': it must be a finite number."),
    ],
)
def test_a_mistake_is_one_plain_line(changes, words):
    with pytest.raises(PlimsollError) as error:
        SamplingOptions().updated(changes)
    assert str(error.value) == words


def test_a_flag_wins_for_one_run_until_the_page_changes_that_option(tmp_path):
    path = tmp_path / "settings.yaml"
    store = SettingsStore(path, {"temperature": 0, "top_k": 5})
    store.change_sampling({"top_k": 9, "stop": ["\n한"]})
    assert (store.sampling().temperature, store.sampling().top_k) == (0, 9)
    assert SettingsStore(path).sampling().given() == {"top_k": 9, "stop": ["\n한"]}


def test_keys_that_are_not_ours_are_kept(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text("dark_theme: true\n")
    SettingsStore(path).update(last_model="m")
    assert path.read_text() == "last_model: m\ndark_theme: true\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sampling:\n  top_k: 1\n top_p: [", "line 3"),
        ("- a list", "name: value"),
        ("preset: a\nlast_model: 2026-13-45", "line 2"),
        ("last_model: !!bool x", "not a possible bool"),
        pytest.param(MULTIPLYING_YAML, "repeat too much", id="aliases"),
        ("a: &a [*a]", "repeat too much"),
        ("sampling: {top_p: 7}", "top_p cannot be 7"),
        ("model_folders: 3", "model_folders is wrong"),
    ],
)
def test_a_broken_file_is_named_and_never_overwritten(tmp_path, text, words):
    path = tmp_path / "settings.yaml"
    path.write_text(text)
    store = SettingsStore(path)
    store.change_sampling({"top_k": 3})
    assert words in store.problem and str(path) in store.problem
    assert (store.sampling().top_k, path.read_text()) == (3, text)


def test_an_edit_of_the_settings_file_while_running_is_not_written_over(tmp_path):
    path = tmp_path / "settings.yaml"
    store = SettingsStore(path)
    path.write_text("model_folders: [/models]\n")
    store.update(last_model="a")
    after = SettingsStore(path).current
    assert (after.model_folders, after.last_model) == (("/models",), "a")
    path.write_text("model_folders: [/mod")
    store.update(last_model="b")
    assert path.read_text() == "model_folders: [/mod"
    assert "changes are not saved" in store.problem
