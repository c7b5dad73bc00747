import pytest

from plimsoll.core.errors import PlimsollError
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


def test_a_draft_model_that_is_missing_or_of_another_format_is_named(app, smollm_gguf, smollm_folder):
    facts = app.catalog.find(str(smollm_gguf))
    for name, words in (("absent.gguf", "absent.gguf"), (str(smollm_folder), "reads only GGUF")):
        with pytest.raises(PlimsollError, match=f"The draft model cannot be used.*{words}"):
            app.planner.glance(facts, LoadOptions(model_draft=name))
