"""Weights kept in 16 bits give the logits of float32 ones."""

import pytest
import torch

from plimsoll.catalog.inspecting.shapes import read_shape
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Step
from plimsoll.loaders.transformers import cost, families
from plimsoll.loaders.transformers.compact import CompactLinear, make_compact
from plimsoll.memory.hardware import read_hardware
from tests.loaders.transformers_loader.folders import save
from tests.loaders.transformers_loader.networks import Checked, plain_logits, small_network, tokens
from tests.support.computers import PLAIN_LAPTOP

pytestmark = pytest.mark.skipif("avx2" not in read_hardware().cpu_features, reason="FBGEMM needs AVX2")


def rounded(network):
    for weights in network.parameters():
        weights.data = weights.data.bfloat16().float()
    return network


def count(network, kind):
    return sum(type(module) is kind for module in network.modules())


@pytest.mark.parametrize("family", sorted(families.COMPACT))
def test_every_matrix_of_a_listed_family_is_compact_and_right(family):
    network = rounded(small_network(family))
    model = Checked(network, prepare=lambda: make_compact(network, Work()))
    matrices = [weights for weights in network.parameters() if weights.ndim > 1]
    assert matrices == [network.get_input_embeddings().weight]
    model.read({0: tokens(11), 1: tokens(2)})
    model.write(0, 1)


@pytest.mark.parametrize("factor", [1.0001, 2.0**20, 2.0**-20], ids=["finer", "too large", "too small"])
def test_weights_that_float16_would_change_are_left_as_they_are(factor):
    network = rounded(small_network("llama"))
    network.model.layers[1].mlp.up_proj.weight.data *= factor
    make_compact(network, Work())
    assert type(network.model.layers[1].mlp.up_proj) is torch.nn.Linear
    assert count(network, torch.nn.Linear) == 1


@pytest.mark.parametrize("tied", [True, False])
def test_a_16_bit_folder_loads_compact_as_planned(load, catalog, folder, tied):
    network = rounded(small_network("llama", tie_word_embeddings=tied))
    expected = plain_logits(network, tokens(9))
    save(network.bfloat16(), folder)
    facts, model = catalog.find(str(folder)), load(n_ctx=64)
    torch.testing.assert_close(torch.from_numpy(model.forward([Step(0, tokens(9), True)])[0].all()), expected)
    compact = [module for module in model.network.modules() if type(module) is CompactLinear]
    held = sum(2 * layer.in_features * layer.out_features for layer in compact)
    held += sum(weights.nbytes for weights in model.network.parameters())
    plan = cost.footprint(facts, read_shape(facts), model.report.options, PLAIN_LAPTOP).host
    assert plan.weights == pytest.approx(held, rel=0.01)
    assert plan.total - plan.runtime >= 4 * network.num_parameters()  # as it is while it loads


def test_a_float32_folder_stays_as_it_is(load, folder):
    save(rounded(small_network("llama")), folder)
    assert count(load().network, CompactLinear) == 0
