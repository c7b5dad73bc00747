from pathlib import Path

import pytest

from plimsoll.catalog.converting import conversion, mlx_conversion
from plimsoll.catalog.converting.targets import can_convert, targets
from plimsoll.core.model import ModelFacts


def model(kind, quant, problem=None):
    return ModelFacts("m", Path("m"), kind, size_bytes=1600, quant=quant, problem=problem)


def test_a_gguf_file_is_offered_only_smaller_quants(tmp_path):
    (tmp_path / "m-Q2_K.gguf").touch()
    found = targets(model("gguf", "Q3_K_M"), tmp_path, with_mlx=True)
    assert [(each.quant, each.exists) for each in found] == [
        ("IQ3_M", False),
        ("IQ3_S", False),
        ("Q3_K_S", False),
        ("Q2_K", True),
    ]
    assert all(each.requantises for each in found)


def test_a_folder_is_offered_mlx_only_where_it_is_usable(tmp_path):
    source = model("safetensors", "bfloat16")
    assert {each.format for each in targets(source, tmp_path, with_mlx=False)} == {"gguf"}
    found = targets(source, tmp_path, with_mlx=True)
    assert [(each.quant, each.size_bytes) for each in found if each.usual] == [
        ("Q4_K_M", 490),
        ("4-bit", 450),
    ]
    assert not any(each.requantises for each in found)
    check = {"gguf": conversion.checked_quant, "mlx": mlx_conversion.checked_bits}
    assert all(check[each.format](each.quant) for each in found if each.quant)


@pytest.mark.parametrize(
    ("source", "possible"),
    [
        (model("gguf", "Q2_K"), False),
        (model("gguf", "F16", "It is cut off."), False),
        (model("mlx", "4-bit"), False),
        (model("ggml", "Q4_0", "It is old."), True),
    ],
)
def test_which_models_can_be_converted(source, possible):
    assert can_convert(source) == possible
