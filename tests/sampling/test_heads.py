"""A GPU's way, taken on the CPU: the head of the logits leaves the very candidates of the whole row."""

import numpy as np
import pytest

from plimsoll.loaders.device_logits import HEAD_SIZE, DeviceLogits
from plimsoll.loaders.heavy import ArrayLogits
from plimsoll.options.distribution import SAMPLER_NAMES
from tests.sampling.scripted import ScriptedModel, sampler_for
from tests.support.in_process import Runner

SIZE = 3001
DEFAULT = {"temperature": 0.7, "top_p": 0.95}


@pytest.fixture(params=["torch", "mlx"])
def on_device(request):
    """Makes logits of an array's rows, and lists what is fetched in its `fetches`."""
    if request.param == "torch":
        from torch import tensor as array

        from plimsoll.loaders.transformers.sequences import TorchRows as Rows
    else:
        array = pytest.importorskip("mlx.core").array
        from plimsoll.loaders.mlx.logits import MlxRows as Rows

    class Counted(Rows):
        def fetch(self, rows):
            scores = super().fetch(rows)
            make.fetches.append(("whole", len(scores)))
            return scores

        def fetch_heads(self, temperatures):
            heads = super().fetch_heads(temperatures)
            make.fetches.append(("heads", len(heads)))
            return heads

    def make(values, gives_heads=True):
        rows = Counted(array(np.array(values, dtype=np.float32)), gives_heads)
        return [DeviceLogits(rows, index) for index in range(len(values))]

    make.fetches = []
    return make


def some_row(random, size=SIZE):
    """From flat to sharp, on either side of zero, with ties as in 16 bits, and with forbidden tokens."""
    row = random.gumbel(random.choice([-30, 0, 15]), random.choice([0.3, 1, 1.5, 2, 4]), size)
    if random.random() < 0.5:
        row = np.round(row * 8) / 8
    if random.random() < 0.2:
        row[random.random(size) < random.choice([0.3, 0.9])] = -np.inf
    return row.astype(np.float32)


def some_options(random, row):
    likely = np.argsort(-row)[: random.choice([3, 40, 900])].tolist()
    choices = {
        "temperature": [0, 1e-4, 0.2, 0.7, 0.7, 1.5],
        "top_p": [0, 0.5, 0.9, 0.95, 0.999],
        "top_k": [1, 40, 500, 600],
        "min_p": [1e-4, 0.05, 1],
        "repetition_penalty": [0.8, 1.1, 2],
        "presence_penalty": [-1, 0.5, 2],
        "frequency_penalty": [-0.5, 0.5],
        "encoder_repetition_penalty": [0.7, 1.3],
        "dry_multiplier": [0.8],
        "no_repeat_ngram_size": [1, 2],
        "custom_token_bans": [likely, likely[::2], random.integers(0, len(row), 400).tolist()],
        "logit_bias": [{likely[0]: -3}, {likely[-1]: 9}],
        "temperature_last": [True],
        "sampler_priority": [random.permutation(SAMPLER_NAMES).tolist()],
        "typical_p": [0.8],
        "top_n_sigma": [2],
        "dynamic_temperature": [True],
        "mirostat_mode": [1, 2],
        "xtc_probability": [1],
    }
    odds = {"temperature": 0.8, "top_p": 0.7, "top_k": 0.25, "min_p": 0.25, "custom_token_bans": 0.3}
    options = {
        name: values[random.integers(len(values))]
        for name, values in choices.items()
        if random.random() < odds.get(name, 0.1)
    }
    return options | {"history": random.choice(likely, 200).tolist()}


@pytest.mark.parametrize("size", [5, HEAD_SIZE, SIZE, 150_001])
def test_a_head_has_every_logit_above_its_floor_and_the_sum_of_the_others(on_device, size):
    random = np.random.default_rng(size)
    rows = [random.normal(0, 3, size), np.round(random.normal(0, 3, size)), np.arange(size) / -100]
    for row, logits in zip(np.float32(rows), on_device(rows), strict=True):
        head = logits.head(0.7)
        assert head.floor == np.sort(row)[-min(size, HEAD_SIZE)]
        assert head.tokens.tolist() == np.flatnonzero(row > head.floor).tolist()
        assert head.values.tolist() == row[head.tokens].tolist()
        gaps = np.float64(row[row <= head.floor]) - head.floor
        assert head.rest == pytest.approx(np.exp(gaps / 0.7).sum(), rel=1e-5)


def test_where_a_head_tells_it_leaves_the_candidates_of_the_whole_row(on_device):
    told = 0
    for seed in range(600):
        random = np.random.default_rng(seed)
        row = some_row(random)
        options = some_options(random, row)
        sampler = sampler_for(SIZE, seed=seed, **options)
        if (left := sampler.by_head(*on_device([row]))) is None:
            continue
        told += 1
        assert sampler.choose(*on_device([row])) == sampler.choose(ArrayLogits(row)), seed
        if not sampler.greedy:
            whole = sampler.candidates(row.copy)
            assert left.tokens.tolist() == whole.tokens.tolist(), seed
            assert left.scores.tolist() == whole.scores.tolist(), seed
    assert 150 < told < 450


def test_a_penalty_outside_the_head_still_moves_top_p(on_device):
    """The tail holds a third of the weight, until the penalty takes that away."""
    row = np.full(SIZE, np.log(0.33 / SIZE), dtype=np.float32)
    row[:4] = np.log([0.3, 0.2, 0.1, 0.07])
    plain = sampler_for(SIZE, top_p=0.55)
    assert plain.by_head(*on_device([row])).tokens.tolist() == [0, 1, 2]
    for options in ({"repetition_penalty": 3}, {"custom_token_bans": list(range(4, SIZE))}):
        sampler = sampler_for(SIZE, range(4, SIZE), top_p=0.55, repetition_penalty_range=0, **options)
        assert sampler.candidates(row.copy).tokens.tolist() == [0, 1]
        assert sampler.by_head(*on_device([row])) is None


class DeviceModel(ScriptedModel):
    def __init__(self, script, on_device):
        super().__init__(script, SIZE)
        self._on_device = on_device

    def forward(self, steps):
        rows = [logits.all() for logits in super().forward(steps)]
        return self._on_device(rows) if rows else []


def sharp(tokens):
    row = np.random.default_rng(sum(tokens)).gumbel(0, 3, SIZE)
    row[0] = -50
    return row


def test_a_step_waits_once_for_replies_with_different_options(on_device):
    requests = [
        DEFAULT,
        {"temperature": 0.3, "top_p": 0.9, "ban_eos_token": True},
        {"temperature": 1, "top_k": 40, "repetition_penalty": 1.1},
        {"temperature": 0, "presence_penalty": 1},
    ]

    def replies(model):
        runner = Runner(model)
        added = [runner.add([seed + 1], seed, max_new_tokens=9, **each) for seed, each in enumerate(requests)]
        runner.finish()
        return [reply.tokens for reply in added]

    assert replies(DeviceModel(sharp, on_device)) == replies(ScriptedModel(sharp, SIZE))
    assert on_device.fetches == [("heads", 4)] * 9


def test_only_the_row_that_needs_it_is_copied_whole(on_device):
    runner = Runner(DeviceModel(sharp, on_device))
    for options in ({"logprobs": 2}, {}, {}):
        runner.add([1], max_new_tokens=2, **DEFAULT, **options)
    runner.finish()
    assert on_device.fetches == [("whole", 1), ("heads", 3)] * 2


def test_a_reply_that_heads_do_not_serve_seldom_asks_for_one(on_device):
    options = {"temperature": 50, "top_p": 0.95, "max_new_tokens": 60, "ban_eos_token": True}
    reply = Runner(DeviceModel(sharp, on_device)).run([1], **options)
    assert reply.tokens == Runner(ScriptedModel(sharp, SIZE)).run([1], **options).tokens
    assert 0 < on_device.fetches.count(("heads", 1)) < 10


@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e20])
def test_unsound_logits_are_still_noticed(on_device, fault):
    def script(tokens):
        return np.where(np.arange(SIZE) == 77, fault, sharp(tokens))

    assert "NaN or infinity" in Runner(DeviceModel(script, on_device)).run([1], **DEFAULT).failure


def test_on_a_cpu_no_head_is_made(on_device):
    first, second = on_device([sharp([1]), sharp([2])], gives_heads=False)
    sampler = sampler_for(SIZE, **DEFAULT)
    for logits in (first, second):
        sampler.expect(logits)
        sampler.choose(logits)
    assert on_device.fetches == [("whole", 2)]


def test_pytorch_reads_from_the_device_once_and_sends_it_nothing():
    """The meta device has no values, so any other reading raises."""
    import torch

    from plimsoll.loaders.transformers.sequences import TorchRows
    from tests.loaders.transformers_loader.test_device_traffic import Uploads

    copied = []

    class Traffic(Uploads):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            if function is not torch.Tensor.cpu:
                return super().__torch_function__(function, types, arguments, keywords)
            copied.append(arguments[0].nbytes)
            return torch.zeros(arguments[0].shape)

    rows = TorchRows(torch.empty(2, 150_000, dtype=torch.bfloat16, device="meta"), gives_heads=True)
    rows.expect_head(0.3)
    with Traffic() as traffic:
        assert rows.head(0, 0.7) and rows.head(1, 0.3)
    assert copied == [2 * (2 * HEAD_SIZE + 2) * 4] and traffic.count == 0
