"""What sequences hold, by MLX's own count for the whole process."""

import gc

import numpy as np
import pytest

from plimsoll.loaders.heavy import Step
from tests.support.in_process import read_then_write


def load_to_measure(made, **options):
    import mlx.core as mx

    model = made.load(**options)
    # A reused buffer may be two pages larger than asked for, and which ones are free depends on timing.
    mx.set_cache_limit(0)
    mx.clear_cache()
    gc.collect()  # or the arrays of an earlier test could be freed between two readings
    return model


def in_use():
    import mlx.core as mx

    mx.synchronize()
    return mx.get_active_memory()


def peak_of(work):
    import mlx.core as mx

    before = in_use()
    mx.reset_peak_memory()
    work()
    return mx.get_peak_memory() - before


def test_a_fork_comes_to_hold_its_own_copy_and_the_report_says_so(make):
    made = make()
    model = load_to_measure(made)
    read_then_write(model, [made.prompt(200)])
    model.fork(0, 1)
    model.forward([Step(seq, [seq], True) for seq in (0, 1)])[0].all()
    before = in_use()
    model.drop(1)
    between = in_use()
    model.drop(0)
    assert model.report.forks_copy and before - between == pytest.approx(between - in_use(), rel=0.1)
    assert not make("MambaConfig", hidden_size=32, num_hidden_layers=1).load().report.forks_copy


def test_a_quantised_cache_is_smaller_and_nearly_the_same(make):
    made = make(initializer_range=0.05)
    prompt, held, errors = made.prompt(200), [], []
    for cache_type in ("f16", "q8_0", "q4_0"):
        model = load_to_measure(made, cache_type=cache_type)
        assert (model.report.options.cache_type, model.report.notices) == (cache_type, ())
        errors.append(np.abs(read_then_write(model, [prompt])[0] - made.expected_logits(prompt)).max())
        before = in_use()
        model.drop(0)
        held.append(before - in_use())
    assert held[0] > 3 * held[1] > 4 * held[2] > 0
    assert errors[0] < errors[1] < 0.02 and errors[1] < errors[2] < 0.3


@pytest.mark.parametrize("cache_type", ["f16", "q8_0"])
def test_a_fork_takes_no_memory_and_a_rewind_gives_it_back(make, cache_type):
    # MLX does not bother to give back less than 16 KiB of an array, so even the scales must be larger.
    made = make(head_dim=256, num_key_value_heads=2, num_hidden_layers=1)
    model, prompt = load_to_measure(made, n_ctx=1024, cache_type=cache_type), made.prompt(900)
    expected = read_then_write(model, [prompt[:11]])[0]
    model.drop(0)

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
    made = make(vocab_size=40_000)
    model = load_to_measure(made)
    assert peak_of(lambda: model.forward([Step(0, made.prompt(100), True)])[0].best()) < 100 * 40_000 * 4 / 5


def test_writing_a_token_copies_no_cache(make):
    made = make(num_hidden_layers=5, head_dim=128)
    model = load_to_measure(made, n_ctx=512)
    read_then_write(model, [made.prompt(200)])
    assert peak_of(lambda: model.forward([Step(0, [5], True)])[0].all()) < model._caches[0][0].keys.nbytes
