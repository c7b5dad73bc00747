"""The prompt cache on disk, in the whole program."""

from contextlib import closing

import httpx
import pytest

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.units import GIB
from plimsoll.notebook.writing import Writing
from plimsoll.options.load import LoadOptions
from tests.support.server import serve
from tests.support.waiting import wait_for

pytest.importorskip("llama_cpp")

LONG = " ".join(f"Ship {number} carries tea." for number in range(50))


def ask(app, chat_id, text):
    chat_id = app.chats.send(chat_id, text)
    wait_for(lambda: app.chats.live(chat_id) is None)
    reply = app.chats.messages(chat_id)[-1]
    assert reply.state == "done", reply.error
    return chat_id, reply


def saved(folders):
    return sorted(folders.prompt_cache.rglob("*.state"))


def running(start, model="a.gguf"):
    app = start()
    app.settings.change_sampling({"temperature": 0, "max_new_tokens": 4, "ban_eos_token": True})
    app.models.load(model)
    return app


def test_the_api_gives_the_same_reply_from_the_disk_after_sigterm(smollm_gguf, tmp_path):
    body = {"messages": [{"role": "user", "content": LONG}], "temperature": 0, "max_tokens": 6}
    answers = []
    for _ in range(2):
        with serve(
            "--nowebui", "--api-port", 0, "--model", smollm_gguf, "--n-ctx", 1024, data_dir=tmp_path
        ) as server:
            address = f"{server.api_url}/v1/chat/completions"
            answers.append(httpx.post(address, json=body, trust_env=False, timeout=120).json())
    first, second = (answer["usage"] for answer in answers)
    assert first["prompt_tokens_details"]["cached_tokens"] == 0
    assert second["prompt_tokens_details"]["cached_tokens"] == second["prompt_tokens"] - 1
    assert answers[0]["choices"] == answers[1]["choices"]


def test_a_chat_outlasts_a_switch_of_model_but_not_its_deletion(start, folders):
    app = running(start)
    chat_id, first = ask(app, None, LONG)
    ask(app, app.chats.create(temporary=True), f"Secret. {LONG}")
    app.models.load("a.gguf", LoadOptions(cache_type="q8_0")).wait_until_ready()
    (entry,) = saved(folders)
    app.chats.regenerate(chat_id)
    wait_for(lambda: app.chats.live(chat_id) is None)
    assert app.chats.messages(chat_id)[-1].usage.cached_tokens == 0

    used_at = entry.stat().st_mtime_ns
    app.saved_prompts.open(chat_id)
    app.models.load("a.gguf", LoadOptions())
    wait_for(lambda: entry.stat().st_mtime_ns != used_at, "the opened chat to be read ahead")
    assert ask(app, chat_id, "And coffee?")[1].usage.cached_tokens >= first.usage.prompt_tokens

    app.models.unload()
    assert len(saved(folders)) == 2
    app.chats.delete(chat_id)
    assert not saved(folders)


def test_a_reply_is_written_again_from_the_disk_beyond_a_sliding_window(start, tiny):
    app = running(start, str(tiny.gguf("gemma")))
    chat_id, first = ask(app, None, LONG)
    app.models.load(str(tiny.gguf("gemma")))
    app.chats.regenerate(chat_id)
    wait_for(lambda: app.chats.live(chat_id) is None)
    again = app.chats.messages(chat_id)[-1]
    assert again.usage.cached_tokens > first.usage.prompt_tokens - 16
    assert again.content == first.content


def test_a_document_is_saved_while_the_model_is_idle_until_the_cache_is_turned_off(start, folders):
    app = running(start)

    def write_on(text):
        document = app.notebook.create()
        revision = app.notebook.save(document.id, document.view().revision, Writing(text), "test").revision
        app.notebook.write_on(document.id, revision, len(text))
        wait_for(lambda: saved(folders), "the entry")
        return document.id

    app.notebook.delete(write_on(LONG))
    assert not saved(folders)
    write_on(f"Again. {LONG}")
    chat_id, _ = ask(app, None, LONG)  # which is yet to be saved
    app.saved_prompts.set_limit(0)
    ask(app, chat_id, LONG)
    app.close()
    assert not saved(folders)
    with closing(App(folders)) as restarted:
        assert restarted.saved_prompts.admit("chat") is None


def test_a_folder_that_cannot_be_written_costs_only_the_cache(start, folders):
    folders.prompt_cache.write_text("a file in its place")
    app = running(start)
    ask(app, None, LONG)
    assert "Could not write to" in app.saved_prompts.use().problem


def test_a_start_removes_what_a_crash_left_and_keeps_to_the_limit(folders):
    with closing(App(folders)) as app:
        folder = folders.prompt_cache / app.saved_prompts.admit("chat")
        for limit in (-1, float("nan"), 1e9):
            with pytest.raises(PlimsollError, match="must be from 0 to"):
                app.saved_prompts.set_limit(limit)
        app.saved_prompts.set_limit(150 / GIB)
    for name in ("a.state", "b.state", "c.part"):
        (folder / name).write_bytes(bytes(100))
    (strangers := folders.prompt_cache / "photographs").mkdir()
    with closing(App(folders)) as app:
        assert [path.suffix for path in folder.iterdir()] == [".state"]
        assert app.saved_prompts.clear() == 100
        assert strangers.exists() and not folder.exists()
