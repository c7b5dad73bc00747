import pytest

from plimsoll.core.events import ProcessorFailed
from plimsoll.worker.drafting.costs import Costs
from plimsoll.worker.drafting.guesser import Drafting
from plimsoll.worker.protocol import Survey
from tests.support.in_process import Runner
from tests.support.processors import processing, processor
from tests.worker.toy_model import POISON, ToyModel

PROMPT = [2, 3, 4]
# It depends on every token, so a wrong history gives another reply.
TILT = "logits[(sum(tokens) + 7 * len(tokens.reply)) % 25 + 2] += 2"
LONG = {"max_new_tokens": 12, "ban_eos_token": True}


class Tilted(ToyModel):
    def _logits(self, tokens):
        logits = super()._logits(tokens)
        logits._values[(sum(tokens) + 7 * (len(tokens) - len(PROMPT))) % 25 + 2] += 2
        return logits


def run(processors=(), model=None, **options):
    return Runner(model or ToyModel(n_ctx=256)).run(PROMPT, processors=processors, **LONG | options)


def faults(reply):
    return [event for event in reply.events if isinstance(event, ProcessorFailed)]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"temperature": 0.8, "top_p": 0.8, "repetition_penalty": 1.5, "logit_bias": {5: 1}},
        {"num_beams": 3},
        {"num_beams": 3, "temperature": 1},
        {"survey": Survey(5, after_samplers=True), "temperature": 0.5},
    ],
    ids=["greedy", "sampling", "beams", "sampled beams", "next tokens"],
)
def test_it_is_as_if_the_model_had_given_the_changed_logits(tmp_path, options):
    def outcome(reply):
        return reply.tokens, reply.done.logprobs

    found = outcome(run([processor(tmp_path, processing(TILT))], **options))
    assert found == outcome(run(model=Tilted(n_ctx=256), **options)) != outcome(run(**options))


def test_processors_run_in_order_and_may_return_another_row(tmp_path):
    first = processor(tmp_path, processing("return np.arange(len(logits)) % 10"), name="first")
    second = processor(tmp_path, processing("logits[9] = -1"), name="second")
    assert run([first, second], max_new_tokens=1).tokens == [19]
    assert run([second, first], max_new_tokens=1).tokens == [9]


def test_with_drafting_it_is_called_once_for_each_token_and_never_for_a_guess(tmp_path):
    source = """
def make(settings, tokenizer):
    written = []

    def process(tokens, logits):
        assert list(tokens.reply) == written
        written.append(len(written) % 4 + 2 if len(written) != 17 else 9)
        logits[written[-1]] = 50

    return process
"""
    runner = Runner(ToyModel(), Drafting(Costs({1: 1.02, 3: 1.05, 7: 1.1})))
    reply = runner.run(PROMPT, processors=[processor(tmp_path, source)], max_new_tokens=30)
    assert reply.tokens == [place % 4 + 2 if place != 17 else 9 for place in range(30)]
    assert 0 < reply.done.usage.right_guesses < reply.done.usage.guessed_tokens


def test_kept_first_logits_and_reported_logprobs_stay_the_models_own(tmp_path):
    runner, own = Runner(ToyModel()), [processor(tmp_path, processing("logits[7] += 50"))]
    replies = [runner.run(PROMPT, processors=each, max_new_tokens=1, logprobs=3) for each in (own, (), own)]
    plain = run(max_new_tokens=1, logprobs=3, ban_eos_token=False)
    assert len(runner.model.calls) <= 2
    assert [reply.tokens for reply in replies] == [[7], plain.tokens, [7]] and plain.tokens != [7]
    assert replies[0].done.logprobs[0].alternatives == plain.done.logprobs[0].alternatives


@pytest.mark.parametrize("beams", [1, 2])
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import absent_package", "No module named 'absent_package' (steer.py, line 1)"),
        ("def make(:", "SyntaxError"),
        ("", "has no attribute 'make'"),
        ("def make(settings, tokenizer): pass", "It gave NoneType where a function was wanted."),
        (processing("logits[9] = 99; 1 / 0"), "ZeroDivisionError: division by zero (steer.py, line 4)"),
        (processing("raise SystemExit"), "SystemExit"),
        (processing("import asyncio; raise asyncio.CancelledError"), "CancelledError"),
        (processing("tokenizer.piece(-1)"), "no token -1"),
        (processing("return logits[None]"), "shape (1, 28) where numbers of shape (28,)"),
        (processing("return logits > 0"), "It gave bool"),
        (processing("return list(logits)"), "It gave list"),
        (processing("logits[3] = np.nan"), "NaN"),
        (processing("logits[:] = -np.inf"), "forbade every token"),
        (processing("logits[:] = np.finfo('float32').min"), "forbade every token"),
    ],
)
def test_a_faulty_one_is_reported_once_and_leaves_no_trace(tmp_path, source, words, beams):
    sound = processor(tmp_path, processing(TILT), name="sound")
    reply = run([processor(tmp_path, source), sound], num_beams=beams)
    (fault,) = faults(reply)
    assert fault.extension == "mine" and words in fault.words
    assert reply.tokens == run([sound], num_beams=beams).tokens


def test_the_models_own_nan_is_not_blamed_on_an_extension(tmp_path):
    reply = Runner(ToyModel()).run([POISON], processors=[processor(tmp_path, processing("pass"))])
    assert "The model's output holds NaN" in reply.failure and not faults(reply)


def test_bans_outrank_a_processor_that_leaves_nothing_else(tmp_path):
    reply = run([processor(tmp_path, processing("logits[0] = np.inf"))])
    assert reply.tokens == run().tokens and not faults(reply)
    assert "of mine were passed over" in reply.done.notices[0]


def test_files_are_read_again_only_at_another_revision(tmp_path):
    runner = Runner(ToyModel())

    def first_token(body, revision):
        own = processor(tmp_path, processing(body), revision=revision)
        return runner.run(PROMPT, processors=[own], max_new_tokens=1).tokens[0]

    assert first_token("logits[5] = 50", 1) == first_token("logits[11] = 50", 1) == 5
    assert first_token("logits[11] = 50", 2) == 11
