"""What a request reports, on the greedy, sampling and beam paths."""

import numpy as np
import pytest

from plimsoll.core.events import Text
from plimsoll.loaders.heavy import ArrayLogits
from tests.sampling.scripted import Letters, ScriptedModel, random_model, softmax
from tests.support.in_process import Runner

every_path = pytest.mark.parametrize(
    "path",
    [
        {},
        {"repetition_penalty": 1.2},
        {"temperature": 1},
        {"num_beams": 3},
        {"num_beams": 3, "temperature": 1},
    ],
    ids=str,
)


@every_path
@pytest.mark.parametrize("bad", [np.nan, np.inf, "all forbidden"])
def test_unsound_logits_end_that_one_request(path, bad):
    model = random_model()
    sound = model.script

    def script(tokens):
        logits = sound(tokens)
        if tokens[0] == 9 and len(tokens) == 4:
            logits[slice(None) if bad == "all forbidden" else 3] = -np.inf if bad == "all forbidden" else bad
        return logits

    model.script = script
    options = path | {"max_new_tokens": 8, "ban_eos_token": True, "custom_token_bans": "3"}
    alone = Runner(model).run([1], **options)
    runner = Runner(model)
    broken, other = runner.add([9], **options), runner.add([1], **options)
    runner.finish()
    assert "NaN or infinity" in broken.failure and "--dtype" in broken.failure
    assert len(broken.text) == 3
    assert other.tokens == alone.tokens


@every_path
def test_banning_every_token_is_a_plain_error(path):
    reply = Runner(random_model(4)).run([1], custom_token_bans="1,2,3", ban_eos_token=True, **path)
    assert "forbid every token" in reply.failure


@every_path
def test_min_length_holds_the_end_back_for_just_that_long(path):
    reply = Runner(ScriptedModel(lambda _: [50, 1, 0], 3)).run([1], min_length=4, length_penalty=0, **path)
    assert (len(reply.tokens), reply.done.reason) == (4, "end")


@every_path
def test_logprobs_are_the_models_own_and_stream_with_the_text(path):
    model = random_model()
    reply = Runner(model).run(
        [1], logprobs=3, logit_bias={4: 2}, max_new_tokens=9, ban_eos_token=True, **path
    )
    assert [each.token for each in reply.done.logprobs] == reply.tokens
    for place, each in enumerate(reply.done.logprobs):
        expected = np.log(softmax(model.script((1, *reply.tokens[:place]))))
        assert [other.token for other in each.alternatives] == np.argsort(-expected)[:3].tolist()
        for entry in (each, *each.alternatives):
            assert entry.logprob == pytest.approx(expected[entry.token], abs=1e-5)
    texts = [event for event in reply.events if isinstance(event, Text)]
    assert all(b"".join(each.piece for each in text.logprobs).decode() == text.text for text in texts)


def test_logprobs_wait_for_a_whole_character_and_none_is_lost():
    pieces = (b"", b"\xed", b"\x95", b"\x9c", b"!")
    model = ScriptedModel(lambda tokens: np.eye(5)[len(tokens)], 5, Letters(pieces=pieces))
    reply = Runner(model).run([1], logprobs=0, stop="!")
    texts = [event for event in reply.events if isinstance(event, Text)]
    assert [(text.text, [each.token for each in text.logprobs]) for text in texts] == [
        ("한", [1, 2, 3]),
        ("", [4]),
    ]


def test_plain_greedy_never_copies_the_vocabulary():
    class OnlyBest(ArrayLogits):
        all = None

    model = random_model()
    expected = Runner(model).run([1], max_new_tokens=5).tokens
    model.wrap = OnlyBest
    assert Runner(model).run([1], max_new_tokens=5, top_k=3, min_p=0.1).tokens == expected


@pytest.mark.parametrize(
    "option",
    [{"penalty_alpha": 0.6}, {"guidance_scale": 1.5}, {"logit_bias": {99: 5}}, {"custom_token_bans": "99"}],
)
def test_an_option_without_effect_gets_one_notice(option):
    plain, reply = (Runner(random_model()).run([1], max_new_tokens=5, **each) for each in ({}, option))
    assert (reply.tokens, plain.done.notices) == (plain.tokens, ())
    [notice] = reply.done.notices
    assert next(iter(option)) in notice
