import itertools
import json
import re
import subprocess
import sys

import psutil
import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import GIB
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Step
from plimsoll.loaders.llama_cpp import model as llama_model
from plimsoll.loaders.llama_cpp.library import Device, Library
from plimsoll.options.load import LoadOptions
from plimsoll.worker.drafting.costs import Costs
from plimsoll.worker.drafting.draft_model import DraftModel
from plimsoll.worker.drafting.guesser import Drafting
from tests.support.computers import RTX_3060
from tests.support.in_process import Runner, load_model


def load_beside_a_card(path, monkeypatch, devices):
    monkeypatch.setattr(Library, "devices", lambda self: devices)
    options = LoadOptions(n_ctx=512, threads=1, cache_type="f16")
    return llama_model.load_model(ModelFacts("m", path, "gguf"), options, RTX_3060, Work()).report


def test_with_a_gpu_in_reach_the_default_is_all_layers(smollm_gguf, monkeypatch):
    report = load_beside_a_card(smollm_gguf, monkeypatch, [Device("cuda", "RTX 3060", 11 * GIB, False)])
    assert (report.options.n_gpu_layers, report.device, report.notices) == (
        31,
        "RTX 3060, 31 of 31 layers",
        (),
    )


@pytest.mark.parametrize(("layers", "asked"), [(0, []), (99, ["memory", "start"])])
def test_a_gpu_is_touched_only_for_layers_that_go_to_it(tiny, request, layers, asked):
    if Library().devices():
        pytest.skip("the layers would go to the real GPU too")
    command = [sys.executable, "-m", "tests.support.pretend_gpu", tiny.gguf("llama"), str(layers)]
    answer = subprocess.run(command, cwd=request.config.rootpath, stdout=subprocess.PIPE, check=True).stdout
    assert json.loads(answer) == [asked, layers > 0, 2]


def test_a_back_end_that_finds_no_gpu_is_not_blamed_for_a_bad_file(tmp_path, monkeypatch):
    import llama_cpp

    library = Library()
    error = b"ggml_cuda_init: failed to initialize CUDA: unknown error\n"
    monkeypatch.setattr(llama_cpp, "llama_backend_init", lambda: library._on_log(4, error, None))
    (tmp_path / "m.gguf").write_bytes(b"not a model")
    with pytest.raises(PlimsollError, match=r"magic.* may be damaged"):
        library.open_model(tmp_path / "m.gguf", llama_cpp.llama_model_default_params())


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


def test_a_failure_that_only_the_log_tells_of_ends_the_worker(smollm_gguf, monkeypatch):
    """As on Metal, where llama_decode has already reported success."""
    import llama_cpp

    model = load_model("llama.cpp", ModelFacts("m", smollm_gguf, "gguf"), n_ctx=256)

    def synchronize(_):
        for line in (
            b"ggml_metal_synchronize: error: command buffer 0 failed with status 5\n",
            b"error: Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)\n",
        ):
            model._library._on_log(4, line, None)

    monkeypatch.setattr(llama_cpp, "llama_synchronize", synchronize)
    with pytest.raises(SystemExit, match="Insufficient Memory"):
        Runner(model).run([100])


def test_a_long_chunk_gives_way_and_leaves_the_sequence_as_it_was(smollm_gguf, monkeypatch):
    monkeypatch.setattr("plimsoll.loaders.llama_cpp.sequences._ASKING_SECONDS", 0)
    model = load_model("llama.cpp", ModelFacts("m", smollm_gguf, "gguf"), n_ctx=256, n_gpu_layers=0)
    chunk, asked = range(1000, 1000 + model.tile), itertools.count()
    model.forward([Step(0, [5, 6], False), Step(1, [5, 6], False)])
    assert not model.read_unless(Step(0, chunk, False), lambda: next(asked) == 100)
    assert all(model.read_unless(Step(seq, chunk, False), lambda: False) for seq in (0, 1))
    interrupted, undisturbed = (model.forward([Step(seq, [7], True)])[0].best() for seq in (0, 1))
    assert interrupted == pytest.approx(undisturbed, abs=0.3)
    assert len(model.export(0)) == len(model.export(1))


def test_copying_a_text_is_drafted_and_comes_out_the_same(smollm_gguf):
    model = load_model("llama.cpp", ModelFacts("m", smollm_gguf, "gguf"), n_ctx=256, threads=1)
    line = "The harbour master counted seven green boats and wrote their names in his book.\n"
    prompt = model.tokenizer.encode(line * 3, True)
    plain = Runner(model).run(prompt, max_new_tokens=24)
    drafted = Runner(model, Drafting(Costs({3: 1.5, 7: 2}))).run(prompt, max_new_tokens=24)
    assert drafted.text == plain.text and drafted.text.startswith(line)
    assert drafted.done.usage.right_guesses >= 16


def test_a_quantised_cache_turns_flash_attention_back_on(smollm_gguf):
    facts = ModelFacts("m", smollm_gguf, "gguf")
    report = load_model("llama.cpp", facts, n_ctx=256, cache_type="q8_0", flash_attention=False).report
    assert report.options.flash_attention and "needs flash attention" in report.notices[0]


def test_an_error_has_its_cause_although_a_second_model_has_loaded(tiny):
    first, _second = (load_model("llama.cpp", ModelFacts("m", tiny.gguf("llama"), "gguf")) for _ in range(2))
    with pytest.raises(PlimsollError, match="invalid token"):
        first.forward([Step(0, [first.vocabulary_size], True)])


def test_a_real_draft_model_guesses_for_another(smollm_gguf):
    facts = ModelFacts("m", smollm_gguf, "gguf")
    model, draft = (load_model("llama.cpp", facts, n_ctx=256, threads=1) for _ in range(2))
    prompt = model.tokenizer.encode("Monday, Tuesday,", True)
    drafting = Drafting(Costs({3: 1.2}, draft_model=0.05), DraftModel(draft))
    drafted = Runner(model, drafting).run(prompt, max_new_tokens=9)
    assert drafted.text.startswith(" Wednesday, Thursday, Friday") and drafted.done.usage.right_guesses >= 5
