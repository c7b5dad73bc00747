"""The light half and the pure functions, which need no MLX."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import GIB, MIB
from plimsoll.loaders.mlx.limits import MemoryLimits, memory_limits
from plimsoll.loaders.mlx.precision import settle_precision
from plimsoll.loaders.mlx.support import RUN_AS
from plimsoll.loaders.registry import all_loaders, choose_loader
from plimsoll.loaders.state import LoaderState
from plimsoll.options.load import LoadOptions
from tests.support.computers import M2_PRO, PLAIN_LAPTOP, RTX_3060

FOLDER = ModelFacts("m", Path("m"), "safetensors", architecture="mistral")


def choose(facts, hardware, requested=None, broken=()):
    states = {name: LoaderState(name, name not in broken, "") for name in all_loaders()}
    return choose_loader(facts, requested, hardware, states).loader


def test_mlx_is_the_default_for_safetensors_on_apple_silicon():
    assert choose(FOLDER, M2_PRO) == "mlx"
    assert choose(FOLDER, M2_PRO, broken=["mlx"]) == "transformers"
    assert choose(replace(FOLDER, format="pytorch"), M2_PRO) == "transformers"


@pytest.mark.parametrize("hardware", [PLAIN_LAPTOP, RTX_3060])
def test_on_linux_mlx_is_the_last_resort(hardware):
    assert choose(FOLDER, hardware) == "transformers"
    assert choose(FOLDER, hardware, broken=["transformers"]) == "mlx"
    assert choose(replace(FOLDER, format="mlx"), hardware) == "mlx"


@pytest.mark.parametrize(
    ("changes", "config", "words"),
    [
        ({"encoder_decoder": True}, {}, "encoder-decoder"),
        ({"architecture": "bloom"}, {}, r"lacks its architecture \(bloom\)"),
        ({"architecture": "olmo"}, {}, "lacks its architecture"),
        ({"architecture": "recurrent_gemma"}, {}, "differ"),
        ({}, {"model_file": "own.py"}, "Python code of its own"),
        ({}, {"quantization_config": {"quant_method": "gptq", "bits": 4}}, "GPTQ"),
        ({}, {"text_config": {"quantization_config": {"quant_method": "fp8"}}}, "FP8"),
        ({}, {"quantization_config": {"quant_method": "awq", "version": "gemv"}}, "AWQ"),
        ({}, {"quantization_config": {"load_in_4bit": True}}, "bitsandbytes"),
    ],
)
def test_what_mlx_cannot_run_falls_to_transformers_on_a_mac(tmp_path, changes, config, words):
    pytest.importorskip("mlx_lm")
    (tmp_path / "config.json").write_text(json.dumps(config))
    facts = replace(FOLDER, path=tmp_path, **changes)
    assert choose(facts, M2_PRO) == "transformers"
    with pytest.raises(PlimsollError, match=f"{words}.*Leave the loader automatic"):
        choose(facts, M2_PRO, "mlx")


def test_an_mlx_folder_that_nothing_can_run_gets_the_reason_of_mlx():
    pytest.importorskip("mlx_lm")
    with pytest.raises(PlimsollError, match=r"architecture \(novel\) in version \d.*start.sh update"):
        choose(replace(FOLDER, format="mlx", architecture="novel"), M2_PRO)


def test_the_list_of_renamed_architectures_is_that_of_mlx_lm():
    assert pytest.importorskip("mlx_lm.utils").MODEL_REMAPPING == RUN_AS


@pytest.mark.parametrize(
    ("total", "working_set", "expected"),
    [
        (16 * GIB, 12 * GIB, MemoryLimits(12 * GIB, 12 * GIB, 384 * MIB)),
        (16 * GIB, 16 * GIB, MemoryLimits(14 * GIB, 14 * GIB, 448 * MIB)),  # raised with sysctl
        (128 * GIB, 96 * GIB, MemoryLimits(96 * GIB, 96 * GIB, GIB)),
        (8 * GIB, None, MemoryLimits(6 * GIB, 0, 192 * MIB)),
        (2 * GIB, None, MemoryLimits(GIB, 0, 128 * MIB)),
    ],
)
def test_memory_limits(total, working_set, expected):
    assert memory_limits(replace(M2_PRO, ram_total_bytes=total), working_set) == expected


@pytest.mark.parametrize(
    ("stored", "recurrent", "on_gpu", "expected"),
    [
        ("bfloat16", False, True, "bfloat16"),
        ("float16", False, True, "float16"),
        ("float32", False, True, "bfloat16"),
        ("float32", True, True, "float32"),
        ("bfloat16", False, False, "bfloat16"),
        ("float32", False, False, "float32"),
        ("float16", False, False, "float32"),
    ],
)
def test_the_automatic_dtype(stored, recurrent, on_gpu, expected):
    precision = settle_precision(LoadOptions(), stored, quantised=False, recurrent=recurrent, on_gpu=on_gpu)
    assert precision.dtype == expected
