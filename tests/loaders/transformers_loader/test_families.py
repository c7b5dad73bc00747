"""Every family that is listed as safe, and the known traps, against a plain forward pass."""

import pytest
import torch
from transformers.cache_utils import DynamicLayer

from plimsoll.loaders.heavy import END_OF_SOURCE, Step
from plimsoll.loaders.transformers import families
from plimsoll.loaders.transformers.checkpoint import fix_long_rope
from plimsoll.loaders.transformers.packed.causal import PackedCaches
from plimsoll.loaders.transformers.rereading import Rereading
from plimsoll.loaders.transformers.separate import SeparateCaches
from tests.loaders.transformers_loader.networks import Checked, small_config, small_network, tokens

RECURRENT = sorted({*families.CONTINUES, *families.CONTINUES_WHEN_RECORDING, "jamba"})


def exercise(model):
    """Chunks on a cache that is not empty, rows of different lengths, a fork, going back twice, a saved
    state, and guesses."""
    model.read({0: tokens(11), 1: tokens(2)})
    snapshot = model.caches.snapshot(0)
    model.read({0: tokens(19), 1: tokens(1), 2: tokens(5)}, wanted=[0, 1])
    model.fork(0, 3)
    model.write(3, 0, 1, 2)
    for seq in (0, 3):
        model.go_back(seq, 11, snapshot)
        model.read({seq: tokens(3, seed=seq)})
    unsaved = isinstance(model.caches, Rereading) or model.network.config.model_type in ("jamba", "phimoe")
    assert model.move(0, 1) != unsaved
    model.write(1, 3)
    if model.caches.checks_drafts:
        model.read({1: tokens(2)}, wanted=[1], drafted=1)


def count_calls(module):
    shapes = []
    module.register_forward_hook(lambda module, inputs, output: shapes.append(tuple(output.shape[:2])))
    return shapes


@pytest.mark.parametrize("family", sorted(families.PACKED))
def test_packed(family):
    model = Checked(small_network(family))
    assert isinstance(model.caches, PackedCaches) and not model.caches.forks_copy
    exercise(model)


def test_packed_with_eager_attention():
    exercise(Checked(small_network("mistral"), attn_implementation="eager"))


@pytest.mark.parametrize("family", sorted(families.STACKED))
def test_stacked(family):
    model = Checked(small_network(family))
    exercise(model)
    shapes = count_calls(model.network.get_input_embeddings())
    model.write(0, 1, 2)
    assert shapes == [(3, 1)]


@pytest.mark.parametrize("family", [*RECURRENT, "phimoe"])
def test_in_turn(family):
    model = Checked(small_network(family))
    assert isinstance(model.caches, SeparateCaches)
    assert model.caches.forks_copy == (family not in ("mamba", "mamba2", "falcon_mamba"))
    exercise(model)


@pytest.mark.parametrize("family", ["gemma2", "gemma3_text", "gpt_oss", "mistral"])
def test_windows_far_shorter_than_the_context_are_kept_as_windows(family):
    model = Checked(small_network(family), n_ctx=4096)
    assert not model.caches.always_rewinds
    exercise(model)


@pytest.mark.parametrize("family", [*sorted(families.UNCACHED), "rwkv"])
def test_state_that_cannot_be_kept_apart_is_not_kept(family):
    model = Checked(small_network(family))
    assert isinstance(model.caches, Rereading)
    exercise(model)


@pytest.mark.parametrize("family", ["mamba", "jamba"])
def test_the_check_notices_a_state_that_is_dropped(family, monkeypatch):
    monkeypatch.setattr(families, "CONTINUES", {family})
    monkeypatch.setattr(families, "CONTINUES_WHEN_RECORDING", set())
    with pytest.raises(AssertionError, match="not close"):
        exercise(Checked(small_network(family)))


def test_all_steps_share_one_pass_and_only_wanted_logits_are_computed():
    model = Checked(small_network("llama"))
    read = count_calls(model.network.get_input_embeddings())
    scored = count_calls(model.network.get_output_embeddings())
    model.read({0: tokens(7), 1: tokens(4), 2: tokens(9)})
    model.read({0: tokens(1), 1: tokens(6), 2: tokens(1)}, wanted=[0, 2])
    assert (read, scored) == ([(1, 20), (1, 8)], [(1, 0), (1, 2)])


def test_a_snapshot_holds_only_what_cannot_rewind():
    model = Checked(small_network("lfm2"))
    model.read({0: tokens(20)})
    convolution, attention = model.caches.snapshot(0).layers
    assert convolution.conv_states[0] is not None
    assert type(attention) is DynamicLayer and attention.keys is attention.values is None


def test_nan_in_one_sequence_stays_there():
    model = Checked(small_network("llama", tie_word_embeddings=False))
    model.network.get_input_embeddings().weight.data[1] = torch.nan
    with torch.inference_mode():
        assert model.caches.run([Step(0, [1] * 9, True)]).isnan().all()
    model.read({1: tokens(3), 2: tokens(7)})
    model.held[0] = []
    model.read({0: [1], 1: tokens(1), 2: tokens(1)}, wanted=[1, 2])
    model.drop(0)
    model.read({0: tokens(2), 1: tokens(2)}, wanted=[0, 1])


def test_long_rope_does_not_change_under_a_cache():
    def network(n_ctx):
        factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4}
        settings = {"original_max_position_embeddings": 16, "max_position_embeddings": 128}
        config = small_config("phi3", rope_parameters={"rope_type": "longrope", **factors}, **settings)
        notice = fix_long_rope(config, n_ctx)
        return small_network("phi3", rope_parameters=config.rope_parameters, **settings), notice

    unchanged, notice = network(16)
    assert notice is None
    with pytest.raises(AssertionError, match="not close"):
        exercise(Checked(unchanged))
    fixed, notice = network(128)
    assert "above 16 tokens" in notice
    exercise(Checked(fixed))


@pytest.mark.parametrize("family", [*sorted(families.PACKED_ENCODER_DECODERS), "m2m_100", "umt5"])
def test_encoder_decoder(family):
    model = Checked(small_network(family))
    first, second = ([*tokens(length), END_OF_SOURCE, 0] for length in (13, 10))
    model.read({0: first[:5], 1: second[:-1]})
    model.fork(0, 2)  # within the source
    model.fork(1, 4)  # before it is encoded
    model.read({0: first[5:] + tokens(6), 1: [0], 2: [END_OF_SOURCE, 0], 4: [0, 5]}, wanted=[0, 1, 2, 4])
    model.fork(0, 3)
    model.write(3, 1, 0, 2)  # rows at different positions
    model.go_back(0, 17)
    model.go_back(1, 11)  # to just after the source
    model.go_back(3, 13)  # to just before its end
    model.read({0: tokens(1), 1: [0], 3: [*tokens(2), END_OF_SOURCE, 0]}, wanted=[0, 1, 3])
    model.write(0, 1, 2, 3)


def test_sources_are_encoded_together_and_once():
    model = Checked(small_network("t5"))
    encoded = count_calls(model.network.get_encoder().final_layer_norm)
    model.read({seq: [*tokens(9 + seq), END_OF_SOURCE] for seq in range(3)})
    model.read({seq: [0] for seq in range(3)}, wanted=range(3))
    model.fork(1, 3)
    model.write(0, 1, 2, 3)
    assert encoded == [(3, 11)]
