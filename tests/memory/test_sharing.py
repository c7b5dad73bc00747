"""Plans beside other models, and longer contexts, on recorded computers."""

from dataclasses import replace

import pytest

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.core.units import GIB
from plimsoll.loaders.registry import all_loaders
from plimsoll.memory.longer_context import longest_context
from plimsoll.memory.plan import Subject, make_plan
from plimsoll.memory.sharing import beside, is_as_good
from plimsoll.options.load import LoadOptions
from tests.support import sparse_gguf
from tests.support.computers import M2_PRO, PLAIN_LAPTOP, RTX_3060

AUTOMATIC = LoadOptions()
COMPUTERS = {
    "card": RTX_3060,
    "metal": replace(M2_PRO, ram_available_bytes=15 * GIB, metal_limit_bytes=11 * GIB),
    "cpu": replace(PLAIN_LAPTOP, ram_total_bytes=16 * GIB, ram_available_bytes=13 * GIB),
}


@pytest.fixture(params=COMPUTERS)
def subject(request, catalog, tmp_path):
    path = sparse_gguf.write_llama(tmp_path / "8b.gguf", 32, 4096, 14336, 32, 8, 2**20)
    facts = catalog.find(str(path))
    return Subject(facts, read_shape(facts), all_loaders()["llama.cpp"], COMPUTERS[request.param])


def test_an_8b_model_has_room_for_one_small_companion_but_not_for_two_of_its_size(subject):
    alone = make_plan(subject, AUTOMATIC)
    small = make_plan(replace(subject, shape=subject.shape.with_weights_scaled(0.1)), AUTOMATIC)
    assert is_as_good(make_plan(*beside(subject, AUTOMATIC, [small])), alone)
    assert not is_as_good(make_plan(*beside(subject, AUTOMATIC, [alone, alone])), alone)


def test_the_longest_context_is_the_last_that_fits_without_leaving_the_gpu(subject):
    present = make_plan(subject, AUTOMATIC)
    longest = longest_context(subject, AUTOMATIC, present)
    at, beyond = (make_plan(subject, LoadOptions(n_ctx=n_ctx)) for n_ctx in (longest, longest + 256))
    assert longest > 32768 and (at.verdict, at.gpu_layers) == ("fits", present.gpu_layers)
    assert beyond.verdict != "fits" or beyond.gpu_layers < present.gpu_layers
    trained_short = replace(subject, facts=replace(subject.facts, trained_context=20_000))
    assert longest_context(trained_short, AUTOMATIC, present) == 20_000
