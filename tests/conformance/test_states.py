"""A sequence's state, exported by one model, lets a freshly loaded one go on exactly as the first would."""

import numpy as np
import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.heavy import END_OF_SOURCE, Step


def go_on(model, seq, tokens):
    """The logits after single tokens, and then after a chunk."""
    chunks = [tokens[:1], tokens[1:2], tokens[2:]]
    return np.array([model.forward([Step(seq, chunk, True)])[0].all() for chunk in chunks])


def read(model, seq, prompt, singly=0):
    model.drop(seq)
    model.forward([Step(seq, prompt[: len(prompt) - singly], False)])
    for token in prompt[len(prompt) - singly :]:
        model.forward([Step(seq, [token], True)])


def from_a_file(state):
    return np.frombuffer(state.tobytes(), np.uint8)  # read-only, as a mapped file is


def check_adoption(case, model, fresh):
    # Within Gemma's window; past it in one chunk; and past it with the ring turned.
    for length, singly in [(1, 0), (7, 2), (21, 0), (21, 3)]:
        read(model, 0, case.prompt(length), singly)
        state = model.export(0)
        expected = go_on(model, 0, case.prompt(5))
        fresh.adopt(1, length, from_a_file(state))
        if not case.traits.state_names_its_sequence:
            assert fresh.export(1).tobytes() == state.tobytes()
        np.testing.assert_array_equal(go_on(fresh, 1, case.prompt(5)), expected)
        fresh.drop(1)


@pytest.fixture
def model(case):
    if case.family == "t5":
        pytest.skip("an encoder-decoder model has no state for a file")
    if case.family in ("qwen", "moe"):
        pytest.skip("its cache is that of llama")
    return case.runner().model


def test_an_encoder_decoder_model_alone_exports_nothing(case):
    model = case.runner().model
    read(model, 0, [*case.prompt(5), END_OF_SOURCE, 0] if case.family == "t5" else case.prompt(5))
    assert (model.export(0) is None) == (case.family == "t5")


def test_a_fresh_model_goes_on_bit_for_bit(case, model):
    check_adoption(case, model, case.load())


def test_narrow_numbers_are_kept_bit_for_bit_and_refused_by_a_cache_of_wide_ones(case, model):
    if case.family not in ("llama", "hybrid"):
        pytest.skip("each load takes a second, and these two have keys, values and recurrent states")
    narrow = case.load(**case.traits.narrow)
    check_adoption(case, narrow, narrow)
    read(narrow, 0, case.prompt(5))
    with pytest.raises(PlimsollError, match="saved state"):
        model.adopt(0, 5, narrow.export(0))


def test_an_adopted_sequence_can_be_forked_and_cut_back(case, model):
    prompt = case.prompt(12)
    read(model, 0, prompt)
    state = model.export(0)
    keep = 8 if model.always_rewinds else len(prompt)
    assert keep == len(prompt) or model.rewind(0, keep)
    expected = go_on(model, 0, case.prompt(5))
    model.drop(0)
    model.adopt(1, len(prompt), state)
    state[:] = 0  # the model has its own copy
    model.fork(1, 2)
    model.drop(1)
    assert keep == len(prompt) or model.rewind(2, keep)
    np.testing.assert_allclose(go_on(model, 2, case.prompt(5)), expected, rtol=0, atol=1e-4)


def test_a_state_that_does_not_fit_is_refused_and_does_no_harm(case, model):
    prompt = case.prompt(12)
    read(model, 0, prompt)
    state = model.export(0)
    expected = go_on(model, 0, case.prompt(5))
    model.drop(0)
    for length, bad in [(11, state), (13, state), (12, state[: len(state) // 2]), (12, state[:0])]:
        with pytest.raises(PlimsollError, match="saved state"):
            model.adopt(0, length, bad)
        model.drop(0)
    model.adopt(0, 12, state)
    np.testing.assert_array_equal(go_on(model, 0, case.prompt(5)), expected)
