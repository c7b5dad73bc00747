"""Chats on the real engine, with SmolLM2."""

import os
import signal

import pytest

from plimsoll.options.load import LoadOptions

pytest.importorskip("llama_cpp")


@pytest.fixture(autouse=True)
def model(app, smollm_gguf):
    app.settings.change_sampling({"temperature": 0, "max_new_tokens": 16})
    app.models.load(str(smollm_gguf), LoadOptions(n_ctx=256, threads=1))


@pytest.fixture
def ask(app, until):
    def send(chat_id, text):
        chat_id = app.chats.send(chat_id, text)
        until(lambda: app.chats.live(chat_id) is None)
        return chat_id, app.chats.messages(chat_id)[-1]

    return send


def test_a_chat_reuses_its_prompt_until_it_outgrows_the_context(ask):
    chat_id, first = ask(None, "What is the capital of France?")
    assert "Paris" in first.content
    assert (first.state, first.error) == ("done", None)
    assert first.model and first.seed is not None
    _, second = ask(chat_id, "And what is the capital of Italy?")
    assert "Rome" in second.content
    assert second.usage.cached_tokens >= first.usage.prompt_tokens
    _, third = ask(chat_id, "Remember this:" + " apple" * 165)
    assert third.state == "done"
    assert "oldest messages" in third.notes[0]


def test_a_killed_worker_keeps_the_text_and_the_next_message_works(app, ask, until):
    app.settings.change_sampling({"ban_eos_token": True, "max_new_tokens": 200})
    chat_id = app.chats.send(None, "Tell me a story.")
    seen = until(lambda: app.chats.live(chat_id).content)
    os.kill(app.engine.statuses()[-1].pid, signal.SIGKILL)
    until(lambda: app.chats.live(chat_id) is None)
    reply = app.chats.messages(chat_id)[-1]
    assert reply.state == "failed"
    assert reply.content.startswith(seen)
    assert "SIGKILL" in reply.error

    app.settings.change_sampling({"ban_eos_token": False, "max_new_tokens": 16})
    assert "Paris" in ask(chat_id, "What is the capital of France?")[1].content
