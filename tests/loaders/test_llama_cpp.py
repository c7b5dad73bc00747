import re

import psutil
import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import GIB
from plimsoll.core.work import Work
from plimsoll.loaders.llama_cpp import model as llama_model
from plimsoll.loaders.llama_cpp.library import Device, Library
from plimsoll.loaders.llama_cpp.placement import Shape, automatic_gpu_layers
from plimsoll.options.load import LoadOptions
from tests.support.computers import RTX_3060
from tests.support.in_process import Runner, load_model

LLAMA_13B = Shape(layers=41, weight_bytes=int(7.3 * GIB), cache_values_per_token=40 * 5120 * 2)


@pytest.mark.parametrize(
    ("n_ctx", "cache_type", "free_gib", "layers"),
    [
        (2048, "f16", [11], 41),
        (16384, "f16", [11], 21),
        (16384, "q4_0", [11], 38),
        (16384, "f16", [11, 11], 41),
        (2048, "f16", [0.2], 1),
        (2048, "f16", [], 0),
    ],
)
def test_automatic_gpu_layers_fit_and_are_never_zero_beside_a_gpu(n_ctx, cache_type, free_gib, layers):
    assert (
        automatic_gpu_layers(LLAMA_13B, n_ctx, cache_type, [int(free * GIB) for free in free_gib]) == layers
    )


def test_a_dry_run_reads_the_shape(smollm_gguf):
    shape = llama_model.read_shape(Library(), smollm_gguf)
    assert (shape.layers, shape.cache_values_per_token) == (31, 30 * 3 * 128)
    assert shape.weight_bytes == pytest.approx(smollm_gguf.stat().st_size, rel=0.25)


def load_beside_a_card(path, monkeypatch, devices):
    monkeypatch.setattr(Library, "devices", lambda self: devices)
    options = LoadOptions(n_ctx=512, threads=1)
    return llama_model.load_model(ModelFacts("m", path, "gguf"), options, RTX_3060, Work()).report


def test_with_a_gpu_in_reach_the_default_is_all_layers(smollm_gguf, monkeypatch):
    report = load_beside_a_card(smollm_gguf, monkeypatch, [Device("cuda", "RTX 3060", 11 * GIB, False)])
    assert (report.options.n_gpu_layers, report.device, report.notices) == (
        31,
        "RTX 3060, 31 of 31 layers",
        (),
    )


def test_a_cpu_build_beside_a_gpu_says_so(smollm_gguf, monkeypatch):
    report = load_beside_a_card(smollm_gguf, monkeypatch, [])
    assert report.device == "CPU" and "cannot use the NVIDIA GeForce RTX 3060" in report.notices[0]


@pytest.mark.parametrize(("cache_type", "cache_mib"), [("f16", 22.5), ("q8_0", 11.95), ("q4_0", 6.33)])
def test_the_options_reach_llama_cpp(smollm_gguf, monkeypatch, cache_type, cache_mib):
    import llama_cpp

    log = []
    monkeypatch.setattr(
        Library, "_on_log", lambda self, level, text, _: log.append(text.decode(errors="replace"))
    )
    options = {"n_ctx": 1024, "n_batch": 64, "threads": 1, "cache_type": cache_type}
    model = load_model("llama.cpp", ModelFacts("m", smollm_gguf, "gguf"), **options)
    context = model._context
    assert (llama_cpp.llama_n_ctx_seq(context), llama_cpp.llama_n_ubatch(context)) == (1024, 64)
    assert llama_cpp.llama_n_threads(context) == llama_cpp.llama_n_threads_batch(context) == 1
    assert float(re.search(r"llama_kv_cache: size = +([\d.]+)", "".join(log))[1]) == cache_mib
    prompt = model.tokenizer.encode("One, two, three, four,", True)
    assert len(Runner(model).run(prompt, max_new_tokens=4, ban_eos_token=True).tokens) == 4


@pytest.mark.skipif(not psutil.LINUX, reason="reads /proc")
@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("mlock", [True, False])
def test_mmap_and_mlock_do_what_they_say(app, smollm_gguf, mmap, mlock):
    backend = app.models.load(str(smollm_gguf), LoadOptions(mmap=mmap, mlock=mlock, n_ctx=256, threads=1))
    notices = backend.wait_until_ready().notices
    worker = psutil.Process(backend.status().pid)
    assert (str(smollm_gguf) in [mapped.path for mapped in worker.memory_maps()]) == mmap
    with open(f"/proc/{worker.pid}/status") as status:  # noqa: PTH123
        locked_kib = int(re.search(r"VmLck:\s+(\d+)", status.read())[1])
    assert (locked_kib > 100_000 or any("could not be locked" in notice for notice in notices)) == mlock


def test_an_unknown_architecture_is_named_with_the_library_s_version(smollm_gguf, tmp_path):
    path = tmp_path / "new.gguf"
    with smollm_gguf.open("rb") as source:
        path.write_bytes(source.read().replace(b"\x05\0\0\0\0\0\0\0llama", b"\x05\0\0\0\0\0\0\0novel", 1))
    with pytest.raises(PlimsollError, match=rf"{re.escape(Library().version)} .*'novel'.*newer llama\.cpp"):
        load_model("llama.cpp", ModelFacts("new", path, "gguf"))
