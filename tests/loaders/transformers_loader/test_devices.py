"""What loading and running do on CUDA and Metal, and with offloaded layers, as far as a CPU can show it."""

import os
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import core_model_loading
from transformers.quantizers import quantizer_mxfp4

from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import GIB, MIB
from plimsoll.core.work import Work
from plimsoll.loaders.transformers import model as loading
from plimsoll.loaders.transformers.devices import MetalHoard
from plimsoll.loaders.transformers.offloading import place_by_name
from plimsoll.memory.hardware import read_hardware
from tests.loaders.transformers_loader.folders import edit_config, generated, save_small
from tests.loaders.transformers_loader.test_loading import OPTIONS, PROMPT, error_of, reply

QUANTISABLE = {"hidden_size": 128, "intermediate_size": 128, "head_dim": 32, "initializer_range": 0.02}


@pytest.fixture
def load_without_room(catalog, folder):
    def load(**options):
        tiny = replace(read_hardware(), ram_total_bytes=1000, ram_available_bytes=1000)
        options = OPTIONS.updated({"n_gpu_layers": 0} | options)
        return loading.load_model(catalog.find(str(folder)), options, tiny, Work())

    return load


@pytest.mark.parametrize("family", ["llama", "bloom", "rwkv", "bart", "m2m_100"])  # each way of running
def test_even_the_embeddings_may_be_offloaded(folder, load_without_room, family):
    network = save_small(family, folder, **{"forced_eos_token_id": None} if family == "bart" else {})
    model = load_without_room()
    assert model.network.device.type == "meta"
    assert reply(model, 3, ban_eos_token=True) == generated(network, PROMPT, 3, min_new_tokens=3)


def test_experts_that_would_have_to_stay_in_the_files_are_refused(folder, load_without_room):
    save_small("mixtral", folder)
    with pytest.raises(PlimsollError, match="does not fit in memory"):
        load_without_room()


def test_what_is_quantised_on_a_cpu_stays_in_memory(folder, load_without_room):
    network = save_small("llama", folder, **QUANTISABLE)
    model = load_without_room(load_in_8bit=True)
    assert model.report.device == "CPU"
    assert 0 < error_of(model, network) < 0.05


def test_the_layers_that_overflow_a_card_are_not_quantised(folder, load, monkeypatch):
    """The card is chosen as on CUDA. Then the CPU takes its place, and fetches the other layers."""
    network = save_small("llama", folder, num_hidden_layers=12, **QUANTISABLE)
    room = {"device_map": "auto", "max_memory": {0: MIB // 2, "cpu": GIB}}
    monkeypatch.setattr(loading, "placement_arguments", lambda *_: dict(room))

    def with_the_cpu_for_the_card(*arguments):
        places = place_by_name(*arguments)
        return {name: torch.device("cpu") if place == 0 else place for name, place in places.items()}

    monkeypatch.setattr(loading, "place_by_name", with_the_cpu_for_the_card)
    model = load(load_in_4bit=True, n_gpu_layers=0)
    first, *_, last = (layer.mlp.up_proj for layer in model.network.model.layers)
    assert (type(first).__name__, type(last), last.weight.is_meta) == ("Linear4bit", torch.nn.Linear, True)
    assert error_of(model, network) < 0.3


def save_mxfp4(folder):
    network = save_small("gpt_oss", folder)
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = weights.pop(name).shape
        # Each half of a byte is 0.5, and the scale is an eighth.
        weights[f"{name}_blocks"] = torch.full((experts, outputs, inputs // 32, 16), 0x11, dtype=torch.uint8)
        weights[f"{name}_scales"] = torch.full((experts, outputs, inputs // 32), 124, dtype=torch.uint8)
        network.get_parameter(name).data.fill_(1 / 16)
    save_file(weights, folder / "model.safetensors")
    edit_config(folder, quantization_config={"quant_method": "mxfp4"})
    return network


def test_mxfp4_is_widened_even_where_the_hub_s_kernels_could_run(folder, load, monkeypatch):
    network = save_mxfp4(folder)
    monkeypatch.setattr(quantizer_mxfp4, "is_triton_available", lambda *_: True)  # as with a CUDA build
    model = load(n_gpu_layers=0)
    assert model.network.model.layers[0].mlp.experts.down_proj.is_floating_point()
    assert error_of(model, network) < 0.01


def test_what_is_widened_on_a_cpu_stays_in_memory(folder, load_without_room):
    """The loader's own figure for MXFP4 is up to a third too high, so the plan alone may refuse it."""
    network = save_mxfp4(folder)
    assert error_of(load_without_room(), network) < 0.01


def test_weights_for_metal_are_cast_on_one_thread(folder, load, monkeypatch):
    save_small("llama", folder)
    settle, copy, threads = loading.settle, core_model_loading._materialize_copy, set()

    def watched_copy(*arguments, **keywords):
        threads.add(threading.current_thread())
        return copy(*arguments, **keywords)

    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(core_model_loading, "_materialize_copy", watched_copy)
    monkeypatch.setattr(loading, "settle", lambda *arguments: replace(settle(*arguments), device="mps"))
    monkeypatch.setattr(loading, "placement_arguments", lambda *_: {"device_map": "cpu"})
    load(dtype="float16")
    assert threads == {threading.current_thread()}


def test_what_metal_hoards_is_freed_now_and_then_but_not_at_every_step():
    held = []

    def empty_cache():
        held.append(4 * GIB)

    mps = SimpleNamespace(driver_allocated_memory=lambda: held[-1], synchronize=list, empty_cache=empty_cache)
    hoard = MetalHoard(mps)
    held.append(4 * GIB)
    for _ in range(100):
        held.append(max(held[-1], 5 * GIB) + 64 * MIB)  # a step needs a heap of 1 GiB, and leaves a little
        hoard.trim()
    assert max(held) < 6 * GIB and held.count(4 * GIB) < 15
