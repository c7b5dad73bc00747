"""The plan in front of real loads."""

import json
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from plimsoll.app import App, Runtime
from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt
from plimsoll.core.units import GIB, MIB
from plimsoll.engine import local_worker, planner
from plimsoll.engine.job import Request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support import sparse_gguf
from tests.support.in_process import Reply, Runner, load_model
from tests.support.server import plimsoll
from tests.support.waiting import wait_for

SHORT = Request(Prompt("One, two, three,"), SamplingOptions(temperature=0, max_new_tokens=1))
TOO_LONG = LoadOptions(n_ctx=8192, cache_type="f16", memory_budget="320MiB", threads=1)


def test_the_plan_command_on_the_13b_case(tmp_path):
    flags = [
        "--model",
        sparse_gguf.write_13b(tmp_path / "13b.gguf"),
        "--n-ctx",
        16384,
        "--memory-budget",
        "10.6GiB",
    ]
    result = plimsoll("plan", *flags, "--json", data_dir=tmp_path)
    plan = json.loads(result.stdout)
    assert (result.returncode, plan["verdict"], plan["budget_bytes"]) == (0, "too_big", int(10.6 * GIB))
    assert (plan["cache_bytes"], plan["options"]["cache_type"]) == (12.5 * GIB, "f16")
    assert plan["total_bytes"] > plan["weights_bytes"] + plan["cache_bytes"]
    assert all(way["verdict"] == "fits" and way["total_bytes"] <= 10.6 * GIB for way in plan["alternatives"])
    assert max(way["options"]["n_ctx"] for way in plan["alternatives"] if not way["quant"]) > 12_000
    assert "--cache-type q4_0 --n-ctx" in plimsoll("plan", *flags, data_dir=tmp_path).stdout

    refused = plimsoll(*flags, "--listen-port", 0, data_dir=tmp_path)
    assert refused.returncode == 1 and "12.5 GiB of cache" in refused.stderr and "--force" in refused.stderr


def test_a_refusal_starts_no_worker_and_spares_the_loaded_model_and_an_alternative_loads(
    app, smollm_gguf, monkeypatch
):
    first = app.models.load(str(smollm_gguf), LoadOptions(n_ctx=256, threads=1))
    first.wait_until_ready()
    with monkeypatch.context() as patch:
        patch.setattr(local_worker, "WorkerLink", None)
        refused = app.models.load(str(smollm_gguf), TOO_LONG)
        with pytest.raises(PlimsollError, match="does not fit"):
            refused.wait_until_ready()
    assert app.models.backend() is first
    advice = refused.status().advice
    whole = next(way for way in advice.alternatives if way.plan.options.n_ctx == 8192)
    model = app.models.load_alternative(advice, whole).wait_until_ready()
    assert (model.n_ctx, model.options.cache_type, model.forced) == (8192, whole.changes["cache_type"], False)


def test_a_smaller_quant_is_made_and_loaded_in_one_step(app, tiny):
    facts = app.catalog.find(str(tiny.gguf("llama")))
    app.loaders.checked_states()
    whole = app.planner.advise(facts, LoadOptions(n_ctx=512)).plan.cost.total
    advice = app.planner.advise(facts, LoadOptions(n_ctx=512, memory_budget=str(whole - 20 * MIB)))
    (way,) = advice.alternatives
    assert app.models.load_alternative(advice, way).wait_until_ready().facts.quant == way.quant == "Q8_0"


def test_the_model_that_will_be_replaced_counts_as_gone(app, tiny, monkeypatch):
    app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1)).wait_until_ready()
    monkeypatch.setattr(planner, "refresh_hardware", lambda known: replace(known, ram_available_bytes=0))
    assert app.planner.in_main_memory().ram_available_bytes > 10 * MIB
    app.models.unload()
    assert app.planner.in_main_memory().ram_available_bytes == 0


def test_an_override_is_remembered_for_that_model_and_other_flags_are_not(folders, smollm_gguf, tiny):
    with closing(Runtime(folders, TOO_LONG.updated({"force": True}))) as runtime:
        assert "does not fit" in runtime.models.load(str(smollm_gguf)).wait_until_ready().notices[0]
    with closing(App(folders)) as app:
        assert app.models.options_for(app.catalog.find(str(smollm_gguf))).given() == {"force": True}
        assert app.models.options_for(app.catalog.find(str(tiny.gguf("llama")))).given() == {}


def test_settings_are_remembered_for_each_model(app, tiny):
    for family, n_ctx in (("llama", 300), ("qwen", 400)):
        app.models.load(str(tiny.gguf(family)), LoadOptions(n_ctx=n_ctx)).wait_until_ready()
    assert app.models.load(str(tiny.gguf("llama"))).wait_until_ready().n_ctx == 300


def test_a_resting_model_gives_its_memory_back_and_the_next_request_wakes_it(app, smollm_gguf):
    backend = app.models.load(str(smollm_gguf), LoadOptions(n_ctx=256, threads=1))
    backend.wait_until_ready()
    pid = backend.status().pid
    backend.rest("It was idle.")
    assert not psutil.pid_exists(pid)
    wait_for(lambda: backend.status().state == "resting")
    with pytest.raises(PlimsollError, match="does not fit"):
        app.models.load(str(smollm_gguf), TOO_LONG).wait_until_ready()
    assert Reply(list(app.models.backend().submit(SHORT))).text == " four"


def test_twenty_loads_and_unloads_return_to_the_starting_memory(app, tiny):
    def load_and_unload():
        Reply(list(app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1)).submit(SHORT))).done  # noqa: B018
        app.models.unload()

    def held():
        ours = psutil.Process()
        return ours.memory_info().rss, ours.num_fds(), ours.num_threads(), len(ours.children())

    load_and_unload()
    before = held()
    for _ in range(20):
        load_and_unload()
    after = held()
    assert after[0] - before[0] < 8 * MIB
    # The last worker's thread may still be closing its pipes.
    assert after[1] - before[1] <= 3 and after[2] - before[2] <= 3 and after[3] <= before[3]


@pytest.mark.parametrize("kind", ["linear", "yarn"])
def test_rope_scaling_equals_transformers(tiny, catalog, kind):
    import torch
    import transformers

    scaled = {"rope_type": kind, "factor": 2.0, "rope_theta": 500.0, "original_max_position_embeddings": 2048}
    oracle = transformers.AutoModelForCausalLM.from_pretrained(tiny.folder("llama"), rope_parameters=scaled)
    prompt = list(range(300, 340))
    expected = oracle.generate(torch.tensor([prompt]), max_new_tokens=8, do_sample=False)[0, 40:].tolist()
    facts = catalog.find(str(tiny.gguf("llama")))
    replies = [
        Runner(load_model("llama.cpp", facts, n_ctx=4096, rope_scaling=scaling))
        .run(prompt, max_new_tokens=8)
        .tokens
        for scaling in (kind, "none")
    ]
    assert replies[0] == expected != replies[1]
