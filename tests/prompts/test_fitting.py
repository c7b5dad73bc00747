import itertools
import random

import pytest

from plimsoll.core.errors import ContextOverflow
from plimsoll.prompts.fitting import Fitted, fit_chat

SYSTEM = {"role": "system", "content": "rules"}


def say(role, name, words):
    return {"role": role, "content": name + " word" * (words - 1)}


def render(messages):
    return "\n".join(message["content"] for message in messages)


def count(text):
    return len(text.split())


def fit(messages, n_ctx, max_new_tokens=None, pinned=()):
    return fit_chat(messages, render, count, n_ctx, max_new_tokens, pinned)


def names(chat):
    return [line.split()[0] for line in chat.rendered.splitlines()]


def turns(number, words=10):
    return [say(role, f"{role}{n}", words) for n in range(number) for role in ("user", "assistant")]


def test_a_chat_that_fits_is_left_alone():
    messages = [SYSTEM, say("assistant", "greeting", 5), *turns(3), say("user", "new", 5)]
    assert fit(messages, 100) == Fitted(render(messages), 71, (), ())


@pytest.mark.parametrize("seed", range(4))
def test_old_turns_leave_whole_and_in_blocks(seed):
    chance = random.Random(seed)
    messages, prompts = [SYSTEM], []
    for turn in range(200):
        messages.append(say("user", f"user{turn}", chance.randint(3, 30)))
        chat = fit(messages, 2000)
        kept = names(chat)
        assert chat.rendered == render([SYSTEM, *messages[1 - len(kept) :]])
        assert chat.unseen == tuple(range(1, len(messages) - len(kept) + 1))
        assert kept[1].startswith("user")
        assert chat.tokens <= 1500
        if left_out := len(messages) - len(kept):
            assert chat.tokens > 450
            assert f"the {left_out} oldest messages" in chat.notes[0]
        else:
            assert chat.notes == ()
        prompts.append(chat.rendered)
        messages.append(say("assistant", f"assistant{turn}", chance.randint(3, 60)))
    rereads = sum(not later.startswith(earlier) for earlier, later in itertools.pairwise(prompts))
    assert 5 <= rereads <= 16  # dropping only what must go would make it over 100


def test_the_reply_length_decides_the_room_left():
    messages = [*turns(4), say("user", "new", 10)]
    assert fit(messages, 100, max_new_tokens=10).tokens == 90
    assert 10 < fit(messages, 100, max_new_tokens=10_000).tokens <= 50


def test_the_newest_message_may_take_the_replys_room():
    assert names(fit([SYSTEM, *turns(2), say("user", "new", 98)], 100)) == ["rules", "new"]


def test_a_newest_message_that_cannot_fit_is_an_error_with_both_figures():
    with pytest.raises(ContextOverflow, match=r"1,501 tokens.* 1,000"):
        fit([SYSTEM, *turns(2), say("user", "new", 1500)], 1000)


@pytest.mark.parametrize("words", [200, 20_000])
def test_a_refused_paste_does_not_take_the_earlier_turns_with_it(words):
    chat = fit([*turns(1), say("user", "paste", words), say("user", "new", 5)], 100)
    assert names(chat) == ["user0", "assistant0", "new"]
    assert chat.notes == (
        "The model did not see an earlier message that is too long for the context of 100 tokens.",
    )


def test_pinned_messages_stay_in_their_order():
    messages = [SYSTEM, *turns(50), say("user", "new", 5)]
    chat = fit(messages, 200, pinned={3, 8, 100})
    assert names(chat)[:3] == ["rules", "user1", "assistant3"]
    assert names(chat)[-2:] == ["assistant49", "new"]
    assert chat.tokens <= 150
    assert len(chat.unseen) + len(names(chat)) == len(messages)
    assert not {3, 8, 100} & set(chat.unseen)


def test_pins_that_cannot_fit_are_named_as_the_cause():
    with pytest.raises(ContextOverflow, match=r"pinned messages .* 125 tokens.* Unpin"):
        fit([*turns(9), say("user", "new", 5)], 100, pinned=range(12))


@pytest.mark.parametrize("word", [" w", " word", " extraordinarily"])
def test_the_work_follows_the_context_and_not_the_length_of_the_chat(word):
    counted = []

    def noting_count(text):
        counted.append(count(text))
        return counted[-1]

    for length in range(5000, 5040):
        messages = [{**each, "content": word * 10} for each in turns(length)]
        assert fit_chat([*messages, say("user", "new", 5)], render, noting_count, 1000).tokens > 230
    assert sum(counted) / 40 < 3000  # each chat has 100,000
