"""Beams fork, drop and resume sequences, and give `generate`'s result all the same."""

from types import SimpleNamespace

from tests.support.in_process import Runner

BEAMS = {"num_beams": 5, "max_new_tokens": 8}


class _EndingAt:
    """The model with other end tokens. A random one would never write its own."""

    def __init__(self, model, ends):
        self._model = model
        self.tokenizer = SimpleNamespace(
            end_ids=frozenset(ends), suppressed_ids=frozenset(), piece=model.tokenizer.piece
        )

    def __getattr__(self, name):
        return getattr(self._model, name)


def test_beam_search_equals_generate(case):
    prompt = case.prompt(19)
    assert case.runner().run(prompt, **BEAMS).tokens == case.expected(prompt, **BEAMS)


def test_beams_that_end_equal_generate(case):
    prompt = case.prompt(19)
    endless = case.expected(prompt, **BEAMS)
    ends = (endless[3], endless[6])
    options = BEAMS | {"length_penalty": 0.5, "no_repeat_ngram_size": 2, "repetition_penalty": 1.2}
    *expected, end = case.expected(prompt, eos_token_id=ends, **options)
    reply = Runner(_EndingAt(case.model, ends)).run(prompt, **options)
    assert end in ends
    assert (reply.tokens, reply.done.reason) == (expected, "end")


def test_searches_of_different_lengths_run_at_once_and_are_set_aside(case):
    """All three start together; the context holds only one of them to its end."""
    runner = Runner(case.load(n_ctx=80, n_seq=15, n_batch=16))
    prompts = [case.prompt(length) for length in (19, 1, 6)]
    replies = [runner.add(prompt, **BEAMS) for prompt in prompts]
    runner.finish()
    for prompt, reply in zip(prompts, replies, strict=True):
        assert (reply.tokens, reply.done.notices) == (case.expected(prompt, **BEAMS), ())
