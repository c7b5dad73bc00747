import pytest

from plimsoll.catalog.hub.files import files_to_fetch
from plimsoll.catalog.hub.hub_id import HubId, parse_hub_id
from plimsoll.core.errors import PlimsollError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" o/r.1 ", HubId("o/r.1")),
        ("o/r:Q8_0", HubId("o/r", "Q8_0")),
        ("hf.co/o/r:Q8_0", HubId("o/r", "Q8_0")),
        ("https://huggingface.co/o/r/tree/main", HubId("o/r")),
        ("https://huggingface.co/o/r/tree/main/Q6_K", HubId("o/r", "Q6_K")),
        ("https://huggingface.co/o/r/blob/main/config.json", HubId("o/r")),
        ("https://huggingface.co/o/r/resolve/v2/a%20b.gguf?download=true", HubId("o/r", "a b.gguf", "v2")),
        ("https://example.org/o/r", None),
        ("../r", None),
        ("/o/r", None),
        ("model", None),
    ],
)
def test_hub_ids(text, expected):
    assert parse_hub_id(text) == expected


@pytest.mark.parametrize(
    ("choice", "files", "expected"),
    [
        (None, "m-Q8_0 m-Q4_K_M m-UD-Q4_K_M m-Q4_0", "m-Q4_K_M"),
        (None, "m.Q2_K m.Q3_K_L m.Q5_K_M m.f16", "m.Q5_K_M"),
        (None, "m-Q4_1 m-Q4_K_S m-IQ4_NL", "m-Q4_K_S"),
        (None, "model mmproj-Q4_K_M", "mmproj-Q4_K_M model"),
        ("f16", "m-BF16 m-F16 mmproj-F16", "mmproj-F16 m-F16"),
        ("Q6_K", "m-Q6_K_L m-Q6_K", "m-Q6_K"),
        ("Q4_K_XL", "m-UD-Q4_K_XL m-Q4_K_M", "m-UD-Q4_K_XL"),
        ("Q4_0", "m_q4_0-it m-it-mmproj", "m-it-mmproj m_q4_0-it"),
        ("b-Q8_0.gguf", "a-Q8_0 b-Q8_0", "b-Q8_0"),
        (
            "Q8_0",
            "Q8_0/m-00002-of-00002 Q8_0/m-00001-of-00002",
            "Q8_0/m-00001-of-00002 Q8_0/m-00002-of-00002",
        ),
        ("Q8_0", "m-q8_0 m-q8_0-00001-of-00002 m-q8_0-00002-of-00002", "m-q8_0"),
    ],
)
def test_one_quant_is_chosen(choice, files, expected):
    chosen = files_to_fetch(HubId("o/r", choice), [f"{stem}.gguf" for stem in files.split()])
    assert chosen == [f"{stem}.gguf" for stem in expected.split()]


def test_of_a_folder_only_one_copy_of_the_weights_is_fetched_and_last():
    needed = ["chat_template.jinja", "config.json", "model.safetensors.index.json", "tokenizer.model"]
    weights = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]
    rest = ["README.md", "consolidated.safetensors", "onnx/config.json", "pytorch_model.bin", "modeling.py"]
    assert files_to_fetch(HubId("o/r"), rest + weights + needed) == needed + weights


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["m-Q4_0.gguf", "m-F16.gguf"], "It has: F16, Q4_0"),
        (["config.json", "model.safetensors"], "convert o/r --to gguf --quant Q8_0"),
        (["config.json", "model.onnx"], "neither GGUF"),
    ],
)
def test_what_a_repository_lacks_is_explained(files, words):
    with pytest.raises(PlimsollError, match=words):
        files_to_fetch(HubId("o/r", "Q8_0"), files)
