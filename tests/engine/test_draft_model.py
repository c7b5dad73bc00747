from plimsoll.engine.job import Request
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.in_process import Reply


def test_a_draft_model_is_planned_for_and_loaded_and_one_that_cannot_pay_is_named(app, smollm_gguf):
    facts, alone = app.catalog.find(str(smollm_gguf)), LoadOptions(n_ctx=256, threads=1)
    paired = alone.updated({"model_draft": str(smollm_gguf)})
    one, two = (app.planner.glance(facts, options).cost for options in (alone, paired))
    assert (two.weights, two.cache, two.runtime) == (2 * one.weights, 2 * one.cache, one.runtime)

    backend = app.models.load(str(smollm_gguf), paired)
    assert any("cannot make this model faster" in notice for notice in backend.wait_until_ready().notices)
    sampling = SamplingOptions(max_new_tokens=3, ban_eos_token=True)
    assert len(Reply(list(backend.submit(Request([100, 200], sampling)))).tokens) == 3


def test_a_model_loads_without_a_draft_model_that_it_cannot_use_and_says_why(app, tiny):
    cases = [
        ("llama", "absent.gguf", "absent.gguf"),
        ("llama", tiny.folder("llama"), "reads only GGUF"),
        ("llama", tiny.gguf("mamba"), "cannot be a draft model"),
        ("mamba", tiny.gguf("llama"), "cache cannot go back"),
    ]
    for family, draft, words in cases:
        backend = app.models.load(str(tiny.gguf(family)), LoadOptions(model_draft=str(draft), threads=1))
        (notice,) = (notice for notice in backend.wait_until_ready().notices if "draft model" in notice)
        assert notice.startswith("The draft model is not used.") and words in notice
        sampling = SamplingOptions(max_new_tokens=3, ban_eos_token=True)
        assert len(Reply(list(backend.submit(Request([100, 200], sampling)))).tokens) == 3
