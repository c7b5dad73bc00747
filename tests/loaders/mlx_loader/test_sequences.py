import math
from types import SimpleNamespace

import numpy as np
import pytest

from plimsoll.loaders.heavy import Step

GEMMA = {"head_dim": 32, "sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}


def read_then_write(model, prompts):
    for seq in range(len(prompts)):
        model.drop(seq)
    model.forward([Step(seq, prompt[:-1], False) for seq, prompt in enumerate(prompts)])
    steps = [Step(seq, prompt[-1:], True) for seq, prompt in enumerate(prompts)]
    return [logits.all() for logits in model.forward(steps)]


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


def test_a_fork_comes_to_hold_its_own_copy_and_the_report_says_so(make):
    import mlx.core as mx

    def held():
        mx.synchronize()
        return mx.get_active_memory()

    made = make()
    model = made.load()
    read_then_write(model, [made.prompt(200)])
    model.fork(0, 1)
    model.forward([Step(seq, [seq], True) for seq in (0, 1)])[0].all()
    before = held()
    model.drop(1)
    between = held()
    model.drop(0)
    assert model.report.forks_copy and before - between == pytest.approx(between - held(), rel=0.1)
    assert not make("MambaConfig", hidden_size=32, num_hidden_layers=1).load().report.forks_copy


def test_a_state_that_metal_s_kernel_would_cut_short_is_not_given_to_it(make, monkeypatch):
    from mlx_lm.models import ssm

    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_heads": 4, "head_dim": 16, "n_groups": 1}
    made = make("Mamba2Config", state_size=16, chunk_size=8, **sizes)
    model, prompt = made.load(), made.prompt(9)
    on_metal = {"default_device": lambda: ssm.mx.gpu, "metal": SimpleNamespace(is_available=lambda: True)}
    monkeypatch.setattr(ssm, "mx", SimpleNamespace(**vars(ssm.mx) | on_metal))
    np.testing.assert_allclose(read_then_write(model, [prompt])[0], made.expected_logits(prompt), atol=1e-3)


def test_a_quantised_cache_is_smaller_and_nearly_the_same(make):
    import mlx.core as mx

    made = make(initializer_range=0.05)
    prompt, held, errors = made.prompt(200), [], []
    for cache_type in ("f16", "q8_0", "q4_0"):
        model = made.load(cache_type=cache_type)
        assert (model.report.options.cache_type, model.report.notices) == (cache_type, ())
        errors.append(np.abs(read_then_write(model, [prompt])[0] - made.expected_logits(prompt)).max())
        mx.synchronize()
        before = mx.get_active_memory()
        model.drop(0)
        held.append(before - mx.get_active_memory())
    assert held[0] > 3 * held[1] > 4 * held[2] > 0
    assert errors[0] < errors[1] < 0.02 and errors[1] < errors[2] < 0.3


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


@pytest.mark.parametrize("cache_type", ["f16", "q8_0"])
def test_a_fork_takes_no_memory_and_a_rewind_gives_it_back(make, cache_type):
    import mlx.core as mx

    # MLX does not bother to give back less than 16 KiB of an array, so even the scales must be larger.
    made = make(head_dim=256, num_key_value_heads=2, num_hidden_layers=1)
    model, prompt = made.load(n_ctx=1024, cache_type=cache_type), made.prompt(900)
    expected = read_then_write(model, [prompt[:11]])[0]
    model.drop(0)

    def in_use():
        mx.synchronize()
        return mx.get_active_memory()

    bare = in_use()
    model.forward([Step(0, prompt, False)])
    full = in_use()
    model.fork(0, 1)
    assert in_use() == full
    model.drop(0)
    assert model.rewind(1, 10)
    assert in_use() - bare < (full - bare) / 10
    np.testing.assert_allclose(model.forward([Step(1, prompt[10:11], True)])[0].all(), expected, atol=1e-3)


def test_reading_a_prompt_computes_no_logits(make):
    import mlx.core as mx

    made = make(vocab_size=40_000)
    model = made.load()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    model.forward([Step(0, made.prompt(100), True)])[0].best()
    assert mx.get_peak_memory() - before < 100 * 40_000 * 4 / 5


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


def test_writing_a_token_copies_no_cache(make):
    import mlx.core as mx

    made = make(num_hidden_layers=5, head_dim=128)
    model = made.load(n_ctx=512)
    read_then_write(model, [made.prompt(200)])
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    model.forward([Step(0, [5], True)])[0].all()
    assert mx.get_peak_memory() - before < model._caches[0][0].keys.nbytes
