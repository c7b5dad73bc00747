import math
from types import SimpleNamespace

import numpy as np
import pytest

from plimsoll.loaders.heavy import Step
from tests.support.in_process import read_then_write

GEMMA = {"head_dim": 32, "sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}


@pytest.mark.parametrize("cache_type", ["f16", "q8_0", "q4_0"])
@pytest.mark.parametrize(("config_name", "settings"), [("LlamaConfig", {}), ("Gemma3TextConfig", GEMMA)])
def test_sequences_share_one_pass_and_give_what_they_would_alone(make, config_name, settings, cache_type):
    made = make(config_name, **settings)
    model, prompts = made.load(cache_type=cache_type), [made.prompt(length) for length in (30, 2, 9)]
    alone = [read_then_write(model, [prompt])[0] for prompt in prompts]
    network, shapes = model._network, []
    model._network = lambda tokens, cache: shapes.append(tokens.shape) or network(tokens, cache=cache)
    np.testing.assert_allclose(read_then_write(model, prompts), alone, atol=1e-3)
    assert shapes == [(1, 29), (1, 1), (1, 8), (3, 1)]


def test_a_state_that_metal_s_kernel_would_cut_short_is_not_given_to_it(make, monkeypatch):
    from mlx_lm.models import ssm

    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_heads": 4, "head_dim": 16, "n_groups": 1}
    made = make("Mamba2Config", state_size=16, chunk_size=8, **sizes)
    model, prompt = made.load(), made.prompt(9)
    on_metal = {"default_device": lambda: ssm.mx.gpu, "metal": SimpleNamespace(is_available=lambda: True)}
    monkeypatch.setattr(ssm, "mx", SimpleNamespace(**vars(ssm.mx) | on_metal))
    np.testing.assert_allclose(read_then_write(model, [prompt])[0], made.expected_logits(prompt), atol=1e-3)


@pytest.mark.parametrize(
    ("config_name", "settings", "in_effect", "words"),
    [
        ("Gemma3TextConfig", GEMMA, "q8_0", "sliding-window layers, which stays"),
        ("Gemma2Config", {"head_dim": 32}, "f16", "kind of attention"),
        ("LlamaConfig", {"head_dim": 24}, "f16", "kind of attention"),
        ("MambaConfig", {"hidden_size": 32, "num_hidden_layers": 1}, "f16", "recurrent"),
    ],
)
def test_a_cache_that_cannot_be_quantised_gets_one_notice(make, config_name, settings, in_effect, words):
    made = make(config_name, **settings)
    model = made.load(cache_type="q8_0")
    (notice,) = model.report.notices
    assert words in notice and model.report.options.cache_type == in_effect
    assert np.isfinite(read_then_write(model, [made.prompt(12)])).all()


def test_a_snapshot_survives_being_restored_and_written_over(make):
    made = make("Gemma3TextConfig", **GEMMA)
    model, prompt = made.load(), made.prompt(21)
    model.forward([Step(0, prompt[:20], False)])
    snapshot = model.snapshot(0)
    model.fork(0, 1)
    for seq in (0, 1, 0):
        for token in range(10):
            model.forward([Step(seq, [token], True)])
        model.restore(seq, 20, snapshot)
        (logits,) = model.forward([Step(seq, prompt[20:], True)])
        np.testing.assert_allclose(logits.all(), made.expected_logits(prompt), atol=2e-3)


def test_one_nan_makes_the_best_logit_nan(make):
    made = make()
    made.reference.lm_head.weight.data[200] = math.nan
    made.reference.save_pretrained(made.folder)
    assert math.isnan(made.load().forward([Step(0, [5], True)])[0].best()[1])


@pytest.mark.parametrize("lengths", [(9,), (9, 4)], ids=["alone", "together"])
def test_the_first_layers_are_sent_off_before_the_last_are_built(make, monkeypatch, lengths):
    import mlx.core as mx

    made = make(num_hidden_layers=6)
    model, prompts = made.load(), [made.prompt(length) for length in lengths]
    layers_built, send = [], mx.async_eval

    def note_and_send(*arrays):
        layers_built.append(sum(layer.offset == lengths[0] for layer in model._caches[0]))
        send(*arrays)

    monkeypatch.setattr(mx, "async_eval", note_and_send)
    rows = read_then_write(model, prompts)
    assert layers_built == [1, 5, 6]
    np.testing.assert_allclose(rows, [made.expected_logits(prompt) for prompt in prompts], atol=1e-3)
