import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.core.errors import PlimsollError
from plimsoll.loaders.heavy import MOST_DRAFTED
from plimsoll.worker.drafting.costs import Costs, known_costs
from plimsoll.worker.drafting.draft_model import DraftModel, require_suitable
from plimsoll.worker.drafting.guesser import Drafting
from plimsoll.worker.drafting.lookup import Lookup
from plimsoll.worker.protocol import Survey
from tests.support.in_process import Runner
from tests.worker.toy_model import ToyModel, ToyTokenizer, logits_after

GPU = Costs({1: 1.02, 3: 1.05, 7: 1.1, 15: 1.3})
CPU = Costs({1: 1.7, 3: 1.9, 7: 3.4, 15: 6.2})


class Reciting(ToyModel):
    """Whatever it is told, it goes on with `text`."""

    def __init__(self, text, **options):
        super().__init__(n_ctx=2048, **options)
        self.text = text

    def _logits(self, tokens):
        logits = super()._logits([])
        logits._values[self.text[min(len(tokens), len(self.text) - 1)]] = 100
        return logits


def noise(length, seed=0):
    return np.random.default_rng(seed).integers(2, 27, length).tolist()


def cost_of_reciting(text, start, drafting):
    """In plain steps for each token."""
    runner = Runner(Reciting(text), drafting)
    assert runner.run(text[:start], max_new_tokens=len(text) - start).tokens == text[start:]
    steps = [step for (step,) in runner.model.calls if step.wants_logits]
    return sum(drafting.costs.checking.get(step.drafted, 1) for step in steps) / (len(text) - start)


@given(st.lists(st.sampled_from([-1, 5, 0xD800, 250_000]), min_size=1, max_size=40), st.integers(1, 4))
def test_a_lookup_guesses_what_followed_the_same_ending_before(lane, stride):
    lookup = Lookup()
    for end in range(1, len(lane) + 1, stride):
        text = lane[:end]
        lookup.follow(text)
        followers = {text[at] for at in range(2, end) if text[at - 2 : at] == text[-2:]}
        assert bool(list(lookup.chances(1))) == bool(followers)
        if followers:
            assert lookup.guesses(text, 1)[0] in followers


def test_the_length_follows_the_odds_and_the_cost_down_to_none():
    assert [CPU.best_draft([chance] * MOST_DRAFTED).count for chance in (0.5, 0.8, 1)] == [0, 3, 15]
    assert GPU.best_draft([0.5] * MOST_DRAFTED).count == 7
    assert Costs({1: 2, 3: 4}).best_draft([1] * MOST_DRAFTED).count == 0
    assert GPU.best_draft([0.5] * MOST_DRAFTED, per_guess=0.6).count == 0


def test_where_rows_attend_apart_a_long_context_makes_drafts_dearer():
    apart = replace(CPU, rows_double_at=800)
    assert [apart.at(length).best_draft([0.8] * MOST_DRAFTED).count for length in (50, 8000)] == [3, 0]
    assert GPU.at(8000) == GPU


@pytest.mark.parametrize(("costs", "most"), [(GPU, 0.25), (CPU, 0.6)])
def test_copying_with_a_few_changes_takes_far_fewer_steps(costs, most):
    original = noise(300)
    edited = [2 + token % 25 if at % 60 == 30 else token for at, token in enumerate(original)]
    assert cost_of_reciting(original + edited, 300, Drafting(costs)) < most


@pytest.mark.parametrize("costs", [GPU, CPU])
def test_a_text_that_cannot_be_guessed_loses_under_two_percent(costs):
    assert cost_of_reciting(noise(1200), 600, Drafting(costs)) < 1.02


def test_a_good_draft_model_is_used_and_a_bad_one_is_given_up():
    text, costs = noise(600), Costs(CPU.checking, draft_model=0.05)
    good, bad = Reciting(text, n_batch=64), Reciting(noise(600, seed=1), n_batch=64)
    assert cost_of_reciting(text, 200, Drafting(costs, DraftModel(good))) < 0.5
    assert cost_of_reciting(text, 200, Drafting(costs, DraftModel(bad))) < 1.05
    assert not good.broken_promises


def test_sampling_with_drafts_has_the_model_s_own_distribution():
    def likely(tokens):
        logits = logits_after(tokens)
        best = 2 + np.argsort(logits[2:27])[-2:]
        return dict(zip(best.tolist(), np.exp(logits[best]) / np.exp(logits[best]).sum(), strict=True))

    expected = {(2,): 1.0}
    for _ in range(4):
        expected = {(*text, t): p * q for text, p in expected.items() for t, q in likely(text).items()}
    sampling = {"temperature": 1, "top_k": 2, "top_p": 1, "min_p": 0, "max_new_tokens": 4}
    sampling |= {"logit_bias": {0: -100, 1: -100}}
    drafted, plain = Runner(ToyModel(), Drafting(GPU, DraftModel(ToyModel()))), Runner(ToyModel())
    replies = [drafted.run([2], seed=seed, **sampling) for seed in range(800)]
    seen = Counter((2, *reply.tokens) for reply in replies)
    assert set(seen) <= set(expected)
    assert sum((seen[text] - 800 * p) ** 2 / (800 * p) for text, p in expected.items()) < 37.7  # p = 0.001
    assert {reply.done.usage.right_guesses for reply in replies} == {0, 1}
    for seed, reply in enumerate(replies[:100]):
        assert reply.tokens == plain.run([2], seed=seed, **sampling).tokens


def test_a_stop_string_among_the_guesses_ends_the_reply_there():
    text = list(itertools.islice(itertools.cycle(range(2, 22)), 100))
    reply = Runner(Reciting(text), Drafting(GPU)).run(text[:60], stop=["fg"])
    assert (reply.text, reply.done.reason, reply.done.usage.right_guesses) == ("abcde", "stop_string", 5)


def test_a_known_text_is_scored_in_wide_steps_with_the_same_result():
    survey = Survey(1, along=tuple(noise(40)))
    wide, narrow = Runner(ToyModel()), Runner(ToyModel(always_rewinds=False))
    assert wide.run([2], survey=survey).done.logprobs == narrow.run([2], survey=survey).done.logprobs
    assert (len(wide.model.calls), len(narrow.model.calls)) == (3, 40)


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"checking": 3}', b"\xff", b'{"checking": {"1": 0}}'])
def test_costs_are_measured_once_and_again_if_their_file_is_damaged(tmp_path, monkeypatch, damage):
    monkeypatch.setattr("psutil.cpu_percent", lambda seconds: 0)
    file = tmp_path / "costs.json"
    file.write_bytes(damage)
    first, second = ToyModel(), ToyModel()
    assert known_costs(first, None, file) == known_costs(second, None, file)
    assert first.calls and not second.calls and not first.broken_promises and not first.sequences[0]


def test_costs_from_a_busy_computer_serve_only_until_it_is_quiet(tmp_path, monkeypatch):
    measured = []
    for percent in (90, 90, 0, 0, 90):
        monkeypatch.setattr("psutil.cpu_percent", lambda seconds, percent=percent: percent)
        known_costs(model := ToyModel(), None, tmp_path / "costs.json")
        measured.append(bool(model.calls))
    assert measured == [True, False, True, False, False]


def test_an_unsuitable_draft_model_is_refused_by_name():
    class Shifted(ToyTokenizer):
        def piece(self, token):
            return super().piece(token + 1)

    other = ToyModel()
    other.tokenizer = Shifted()
    with pytest.raises(PlimsollError, match=r"tiny .* vocabulary differs"):
        require_suitable(other, "tiny", ToyModel())
    with pytest.raises(PlimsollError, match=r"tiny .* cannot go back"):
        require_suitable(ToyModel(always_rewinds=False), "tiny", ToyModel())
