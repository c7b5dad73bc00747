import itertools
import random

import pytest

from plimsoll.core.errors import ContextOverflow
from plimsoll.core.prompt import Prompt
from plimsoll.prompts.chat import RenderedChat
from plimsoll.prompts.fitting import fit_chat

SYSTEM = {"role": "system", "content": "rules"}


def say(role, name, words):
    return {"role": role, "content": name + " word" * (words - 1)}


def render(messages):
    return RenderedChat(Prompt("\n".join(message["content"] for message in messages)))


def count(prompt):
    return len(prompt.text.split())


def fit(messages, n_ctx, max_new_tokens=None):
    return fit_chat(messages, render, count, n_ctx, max_new_tokens)


def names(chat):
    return [line.split()[0] for line in chat.prompt.text.splitlines()]


def turns(number, words=10):
    return [say(role, f"{role}{n}", words) for n in range(number) for role in ("user", "assistant")]


def test_a_chat_that_fits_is_left_alone():
    messages = [SYSTEM, say("assistant", "greeting", 5), *turns(3), say("user", "new", 5)]
    assert fit(messages, 100) == render(messages)


@pytest.mark.parametrize("seed", range(4))
def test_old_turns_leave_whole_and_in_blocks(seed):
    chance = random.Random(seed)
    messages, prompts = [SYSTEM], []
    for turn in range(200):
        messages.append(say("user", f"user{turn}", chance.randint(3, 30)))
        chat = fit(messages, 2000)
        kept = names(chat)
        assert chat.prompt == render([SYSTEM, *messages[1 - len(kept) :]]).prompt
        assert kept[1].startswith("user")
        assert count(chat.prompt) <= 1500
        if left_out := len(messages) - len(kept):
            assert count(chat.prompt) > 450
            assert f"the {left_out} oldest messages" in chat.notes[0]
        else:
            assert chat.notes == ()
        prompts.append(chat.prompt.text)
        messages.append(say("assistant", f"assistant{turn}", chance.randint(3, 60)))
    rereads = sum(not later.startswith(earlier) for earlier, later in itertools.pairwise(prompts))
    assert 5 <= rereads <= 16  # dropping only what must go would make it over 100


def test_the_reply_length_decides_the_room_left():
    messages = [*turns(4), say("user", "new", 10)]
    assert count(fit(messages, 100, max_new_tokens=10).prompt) == 90
    assert 10 < count(fit(messages, 100, max_new_tokens=10_000).prompt) <= 50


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


def test_the_work_follows_the_context_and_not_the_length_of_the_chat():
    counted = []

    def noting_count(prompt):
        counted.append(count(prompt))
        return counted[-1]

    fit_chat([*turns(5000), say("user", "new", 5)], render, noting_count, 1000)
    assert sum(counted) < 10_000  # the chat has 100,000
