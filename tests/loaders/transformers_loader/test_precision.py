"""The choice of device, format, attention and placement, for computers described by their readings."""

import itertools
from dataclasses import replace
from pathlib import Path

import pytest

from plimsoll.core.hardware import Gpu, Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import GIB
from plimsoll.loaders.transformers.placement import describe, placement_arguments
from plimsoll.loaders.transformers.precision import Runtime, Traits, count_parameters, settle
from plimsoll.options.load import LoadOptions

OLD_PC = Hardware("Linux", "x86_64", "Core i7-8700", 6, 16 * GIB, 12 * GIB, cpu_features=frozenset({"avx2"}))


def with_card(name, size):
    return replace(OLD_PC, gpus=(Gpu("cuda", name, size * GIB, (size - 1) * GIB),))


MAC = Hardware(
    "Darwin", "arm64", "Apple M1", 4, 16 * GIB, 10 * GIB, gpus=(Gpu("metal", "M1", 16 * GIB, GIB),)
)
COMPUTERS = {
    "old PC": (OLD_PC, Runtime()),
    "EPYC": (replace(OLD_PC, cpu_features=frozenset({"avx2", "avx512_bf16"})), Runtime()),
    "4090": (with_card("RTX 4090", 24), Runtime("cuda", True, (8, 9), has_flash_attention=True)),
    "3060": (with_card("RTX 3060", 12), Runtime("cuda", True, (8, 6))),
    "T4": (with_card("Tesla T4", 16), Runtime("cuda", False, (7, 5), has_flash_attention=True)),
    "CPU build": (with_card("RTX 4090", 24), Runtime()),
    "Mac": (MAC, Runtime("mps", True)),
    "macOS 13": (MAC, Runtime("mps", False)),
}
LLAMA = Traits("llama", 10**9)
LARGE = Traits("llama", 7 * 10**9)
GEMMA = Traits("gemma2", 10**9, supports_sdpa=False)
FLASH = {"attn_implementation": "flash_attention_2"}


def settled(computer, traits=LLAMA, problems=(), **options):
    hardware, runtime = COMPUTERS[computer]
    runtime = replace(runtime, bitsandbytes_problems=dict.fromkeys(problems, "It is broken."))
    return settle(LoadOptions(**options), traits, hardware, runtime)


@pytest.mark.parametrize(
    ("computer", "traits", "device", "dtype"),
    [
        ("old PC", LLAMA, "cpu", "float32"),
        ("EPYC", LLAMA, "cpu", "bfloat16"),
        ("4090", LLAMA, "cuda", "bfloat16"),
        ("T4", LLAMA, "cuda", "float16"),
        ("T4", GEMMA, "cuda", "float32"),
        ("Mac", GEMMA, "mps", "bfloat16"),
        ("macOS 13", LLAMA, "mps", "float16"),
        ("4090", replace(LLAMA, quantisation="awq"), "cuda", "float16"),
    ],
)
def test_automatic_choices_need_no_notice(computer, traits, device, dtype):
    result = settled(computer, traits)
    assert (result.device, result.options.dtype, result.notices) == (device, dtype, ())


@pytest.mark.parametrize(
    ("computer", "traits", "asked", "corrected", "says"),
    [
        ("4090", LLAMA, FLASH | {"dtype": "float32"}, {"attn_implementation": "sdpa"}, "float32"),
        ("3060", LLAMA, FLASH, {"attn_implementation": "sdpa"}, "flash-attn package"),
        ("T4", LLAMA, FLASH, {"attn_implementation": "sdpa"}, "Ampere"),
        ("old PC", LLAMA, FLASH, {"attn_implementation": "sdpa"}, "NVIDIA GPU"),
        ("Mac", GEMMA, FLASH, {"attn_implementation": "eager"}, "NVIDIA GPU"),
        ("EPYC", GEMMA, {"attn_implementation": "sdpa"}, {"attn_implementation": "eager"}, "cannot use SDPA"),
        ("4090", GEMMA, {"dtype": "float16"}, {"dtype": "bfloat16"}, "overflows"),
        ("T4", LLAMA, {"dtype": "bfloat16"}, {"dtype": "float16"}, "cannot compute in bfloat16"),
        ("old PC", LARGE, {}, {"dtype": "bfloat16"}, "would not fit"),
        ("CPU build", LLAMA, {}, {"n_gpu_layers": 0}, "cannot use the RTX 4090"),
        ("4090", LLAMA, {"n_gpu_layers": 9}, {"n_gpu_layers": None}, "heeds only 0"),
        ("4090", LLAMA, {"load_in_4bit": True, "load_in_8bit": True}, {"load_in_8bit": False}, "Both"),
        (
            "4090",
            replace(LLAMA, quantisation="gptq"),
            {"load_in_4bit": True},
            {"load_in_4bit": False},
            "gptq",
        ),
        ("3060", replace(LLAMA, quantisation="fp8"), {}, {"dtype": "bfloat16"}, "widened"),
        ("4090", replace(LLAMA, quantisation="fp8"), {}, {"dtype": "bfloat16"}, "FP8 weights are widened"),
        (
            "4090",
            replace(LLAMA, quantisation="mxfp4"),
            {},
            {"dtype": "bfloat16"},
            "MXFP4 weights are widened",
        ),
    ],
)
def test_what_cannot_work_is_corrected_with_one_notice(computer, traits, asked, corrected, says):
    result = settled(computer, traits, **asked)
    assert result.options.given().items() >= corrected.items()
    (notice,) = result.notices
    assert says in notice


def test_mxfp4_is_not_widened_to_a_float32_that_would_not_fit():
    facts = ModelFacts("gpt-oss", Path(), "safetensors", size_bytes=2 * GIB)
    traits = Traits("gpt_oss", count_parameters(facts, "mxfp4"), "mxfp4")
    assert settled("old PC", traits).options.dtype == "bfloat16"


def test_flash_attention_is_used_where_it_can_run():
    result = settled("4090", **FLASH)
    assert (result.options.attn_implementation, result.notices) == ("flash_attention_2", ())


def test_no_gpu_layers_means_the_cpu_and_its_format():
    result = settled("4090", n_gpu_layers=0)
    assert (result.device, result.options.dtype, result.notices) == ("cpu", "float32", ())


@pytest.mark.parametrize(
    ("traits", "problems", "instead"),
    [
        (LLAMA, [4], "in bfloat16 instead: 1.9 GiB, which fits"),
        (LARGE, [4], "in 8-bit instead: 6.5 GiB, which fits"),
        (LARGE, [4, 8], "in bfloat16 instead: 13.0 GiB, which may not fit"),
    ],
)
def test_4_bit_that_does_not_work_falls_back_to_what_fits(traits, problems, instead):
    result = settled("Mac", traits, problems, load_in_4bit=True)
    (notice,) = result.notices
    assert "It is broken." in notice and instead in notice
    assert (result.options.load_in_4bit, result.options.load_in_8bit) == (False, "8-bit" in instead)


def test_what_is_settled_needs_no_further_correction():
    dtypes = (None, "float32", "bfloat16", "float16")
    attentions = (None, "sdpa", "eager", "flash_attention_2")
    for computer, traits, dtype, attention in itertools.product(
        COMPUTERS, (LARGE, GEMMA), dtypes, attentions
    ):
        first = settled(computer, traits, [4], dtype=dtype, attn_implementation=attention, load_in_4bit=True)
        again = settled(computer, traits, [4], **first.options.given())
        assert len(set(first.notices)) == len(first.notices)
        assert (again.options, again.notices) == (first.options, ())


def test_each_card_keeps_room_for_its_share_of_the_cache():
    arguments = placement_arguments(settled("4090"), OLD_PC, [20 * GIB, GIB], cache_bytes=3 * GIB)
    assert arguments["device_map"] == "auto"
    assert (arguments["max_memory"][0], arguments["max_memory"][1]) == (18 * GIB, 0)


@pytest.mark.parametrize(
    ("places", "device"),
    [
        ({"cpu"}, "CPU"),
        ({"mps"}, "Metal"),
        ({"1"}, "T4"),
        ({"0", "1"}, "A10 + T4"),
        ({"0", "cpu"}, "A10, with layers offloaded to main memory"),
        ({"0", "cpu", "disk"}, "A10, with layers offloaded to main memory and disk"),
    ],
)
def test_the_device_is_where_the_layers_are(places, device):
    described, notice = describe(places, {"0": "A10", "1": "T4"})
    assert (described, bool(notice)) == (device, "offloaded" in device)
