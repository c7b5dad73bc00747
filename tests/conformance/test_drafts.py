"""A step that checks guessed tokens gives what a step for each would, and the guesses can be taken back."""

import numpy as np
import pytest

from plimsoll.loaders.heavy import MOST_DRAFTED, Step


@pytest.fixture
def model(case):
    if not case.model.report.checks_drafts:
        pytest.skip("its cache cannot take tokens back")
    return case.runner().model


def one_at_a_time(model, prompt, tokens):
    """The logits after each of `tokens`."""
    model.forward([Step(3, prompt, False)])
    rows = [model.forward([Step(3, [token], True)])[0].all() for token in tokens]
    model.drop(3)
    return rows


def assert_same(outputs, expected):
    assert len(outputs) == len(expected)
    for logits, row in zip(outputs, expected, strict=True):
        # llama.cpp's attention rounds to 16 bits, in a way that depends on the width of the batch.
        np.testing.assert_allclose(logits.all(), row, rtol=0, atol=0.01 * np.abs(row).max())
        assert logits.best() == (logits.all().argmax(), logits.all().max())


def test_drafts_are_checked_wherever_the_cache_can_take_them_back(case):
    keeps_only_a_window = case.family == "gemma" and case.traits.keeps_only_a_window
    expected = case.family not in ("mamba", "hybrid", "t5") and not keeps_only_a_window
    assert case.model.report.checks_drafts == expected


def test_each_guess_gets_the_logits_of_a_step_of_its_own(case, model):
    prompt, tokens = case.prompt(20), case.prompt(MOST_DRAFTED + 1)
    expected = one_at_a_time(model, prompt, tokens)
    model.forward([Step(0, prompt, False)])
    assert_same(model.forward([Step(0, tokens, True, MOST_DRAFTED)]), expected)


def test_guesses_that_are_taken_back_leave_no_trace(case, model):
    prompt, right, wrong = case.prompt(20), case.prompt(4), case.prompt(3)
    expected = one_at_a_time(model, prompt, right)
    model.forward([Step(0, prompt, False)])
    assert_same(model.forward([Step(0, right[:2] + wrong, True, 4)])[:2], expected[:2])
    assert model.rewind(0, len(prompt) + 2)
    assert_same(model.forward([Step(0, right[2:3] + wrong, True, 3)])[:1], expected[2:3])
    assert model.rewind(0, len(prompt) + 3)
    assert_same(model.forward([Step(0, right[3:], True)]), expected[3:])


def test_outputs_keep_the_order_of_steps_that_guess_read_and_write(case, model):
    prompts = [case.prompt(length) for length in (9, 5, 7)]
    tokens = [case.prompt(3), case.prompt(1), case.prompt(2)]
    expected = [row for pair in zip(prompts, tokens, strict=True) for row in one_at_a_time(model, *pair)]
    model.forward([Step(0, prompts[0], False), Step(1, prompts[1], False)])
    steps = [
        Step(0, tokens[0], True, 2),
        Step(3, case.prompt(6), False),
        Step(1, tokens[1], True),
        Step(2, prompts[2] + tokens[2], True, 1),
    ]
    assert_same(model.forward(steps), expected)
