import threading
from dataclasses import replace

import pytest

from plimsoll.chats.service import Chats
from plimsoll.chats.store import ChatStore
from plimsoll.chats.text import MAX_CHARACTERS, title_from
from plimsoll.core.errors import Cancelled, NoModel, PlimsollError
from plimsoll.core.events import Done, Failed, Progress, Text, Usage
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.core.work import Stage


def test_a_reply_streams_and_is_stored_with_its_facts(chats, backend, database, until, ended):
    chat_id = chats.send(None, "Hi")
    job, revision = backend.next_job(), chats.revision(chat_id)
    assert chats.live(chat_id).activity == Stage("Waiting")
    job.emit(Progress(1, 4))
    until(lambda: chats.live(chat_id).activity == Stage("Reading the prompt", 0.25))
    job.emit(Text(" "))
    job.emit(Text(" Hello"))
    until(lambda: chats.live(chat_id).content == "Hello")
    assert chats.messages(chat_id)[-1] == replace(chats.live(chat_id), versions=(2,))
    assert (chats.live(chat_id).state, chats.live(chat_id).activity) == ("streaming", None)
    assert chats.revision(chat_id) == revision

    usage = Usage(4, 1, 2, 0.5, 0.25, 2)
    job.emit(Done("length", usage, seed=2**64 - 1, explanation="It was cut short."))
    reply = ended(chat_id)
    assert chats.revision(chat_id) != revision
    assert (reply.content, reply.state, reply.finish_reason) == ("Hello", "done", "length")
    assert (reply.model, reply.seed, reply.usage) == ("puppet", 2**64 - 1, usage)
    assert reply.notes == ("It was cut short.",)
    assert ChatStore(database).branch(chat_id)[-1] == reply


def test_regenerating_keeps_the_old_reply_and_goes_on_from_the_new(chats, backend, database, ended):
    chat_id = chats.send(None, "Hi")
    backend.answer("One")
    first = ended(chat_id)
    chats.regenerate(chat_id)
    backend.answer("Two")
    ended(chat_id)
    chats.send(chat_id, "More")
    backend.answer("Three")
    ended(chat_id)
    prompts = [request.prompt.text for request in backend.requests]
    assert prompts == ["[user:Hi]", "[user:Hi]", "[user:Hi][assistant:Two][user:More]"]
    with database.reading() as connection:
        row = connection.execute("SELECT content, selected FROM messages WHERE id = ?", [first.id]).fetchone()
    assert tuple(row) == ("One", 0)


def test_the_list_has_the_last_used_chat_first(chats):
    older = chats.send(None, "Older")
    revision = chats.list_revision
    newer = chats.send(None, "Newer")
    assert chats.list_revision != revision
    assert [(chat.id, chat.title) for chat in chats.list()] == [(newer, "Newer"), (older, "Older")]
    chats.stop(older)
    chats.send(older, "Again")
    assert [chat.id for chat in chats.list(limit=1)] == [older]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("\n Two\n\nlines\0", "Two lines"),
        ("words " * 50, "words " * 9 + "words…"),
        ("語" * 99, "語" * 59 + "…"),
    ],
)
def test_titles(text, title):
    assert title_from(text) == title


def test_a_refused_message_stores_nothing(chats, midway):
    chat_id, _ = midway
    for target, text, words in [
        (None, " \n", "empty"),
        (None, "x" * (MAX_CHARACTERS + 1), "4,000,001 characters"),
        ("unknown\ud800", "Hi", "no longer exists"),
        (chat_id, "Hi", "still being written"),
    ]:
        with pytest.raises(PlimsollError, match=words):
            chats.send(target, text)
    with pytest.raises(PlimsollError, match="still being written"):
        chats.regenerate(chat_id)
    assert (len(chats.list()), len(chats.messages(chat_id))) == (1, 2)


def test_without_a_model_nothing_is_stored(database, planner):
    def no_model():
        raise NoModel

    chats = Chats(database, no_model, planner, None)
    with pytest.raises(NoModel):
        chats.send(None, "Hi")
    assert chats.list() == []


def test_odd_characters_are_kept(chats, backend, ended):
    chat_id = chats.send(None, "a\0b \ud83d \ud83d\ude42")
    backend.answer("c\0d")
    ended(chat_id)
    assert [message.content for message in chats.messages(chat_id)] == ["a\0b \ufffd 🙂", "c\0d"]


def test_stop_keeps_the_text_and_spares_other_chats(chats, backend, midway, ended):
    other = chats.send(None, "Other")
    chats.stop(midway[0])
    reply = ended(midway[0])
    assert (reply.content, reply.state, reply.finish_reason) == ("So far", "done", "cancelled")
    backend.answer("Whole")
    assert ended(other).finish_reason == "end"


@pytest.mark.parametrize(
    ("ending", "stored"),
    [
        (Done("cancelled", Usage(reply_tokens=2), seed=1), ("cancelled", Usage(reply_tokens=2), None)),
        (Failed("It died."), (None, None, "It died.")),
    ],
)
def test_a_reply_says_how_it_ended_only_once_it_is_stored(
    chats, midway, before_its_last_save, ended, ending, stored
):
    chat_id, job = midway
    with before_its_last_save(job, ending):
        live = chats.messages(chat_id)[-1]
        assert (live.content, live.finish_reason, live.usage, live.error) == ("So far", None, None, None)
    reply = ended(chat_id)
    assert (reply.finish_reason, reply.usage, reply.error) == stored


def test_stop_works_while_the_model_loads(chats, backend, ended):
    backend.ready.clear()
    chat_id = chats.send(None, "Hi")
    assert chats.live(chat_id).activity == Stage("Loading the model")
    backend.stage = Stage("Downloading", 0.5)
    assert chats.live(chat_id).activity == backend.stage
    chats.stop(chat_id)
    assert ended(chat_id).finish_reason == "cancelled"
    assert backend.requests == []


def test_stop_works_while_the_prompt_is_counted(chats, backend, ended):
    counting, release = threading.Event(), threading.Event()
    backend.encode = lambda prompt: [counting.set(), release.wait()]
    chat_id = chats.send(None, "Hi")
    assert counting.wait(30)
    chats.stop(chat_id)
    assert ended(chat_id).finish_reason == "cancelled"
    release.set()


@pytest.mark.parametrize("method", ["wait_until_ready", "encode", "submit"])
@pytest.mark.parametrize(
    "error", [PlimsollError("oops"), Cancelled("oops"), KeyError("oops"), SystemExit("oops")]
)
def test_whatever_is_raised_the_reply_says_why_and_the_chat_goes_on(chats, backend, ended, method, error):
    def fail(*arguments):
        raise error

    setattr(backend, method, fail)
    chat_id = chats.send(None, "Hi")
    reply = ended(chat_id)
    assert reply.state == "failed"
    assert "oops" in reply.error
    delattr(backend, method)
    chats.send(chat_id, "Again")
    backend.answer("Yes")
    assert ended(chat_id).content == "Yes"
    assert backend.requests[-1].prompt.text == "[user:Hi][user:Again]"


def test_a_failure_keeps_the_text_before_it(midway, ended):
    chat_id, job = midway
    job.emit(Failed("It died."))
    reply = ended(chat_id)
    assert (reply.content, reply.state, reply.error) == ("So far", "failed", "It died.")


def test_an_overlong_message_is_kept_whole_and_the_chat_goes_on(chats, backend, ended):
    chat_id = chats.send(None, "x" * 1000)
    error = ended(chat_id).error
    assert "1,007 tokens" in error and "context of 400" in error
    assert chats.messages(chat_id)[0].content == "x" * 1000
    chats.send(chat_id, "Hi")
    backend.answer("Hello")
    assert "too long" in ended(chat_id).notes[0]


def test_the_plain_template_brings_its_note_and_stop_strings(chats, backend, ended):
    backend.model = replace(backend.model, tokenizer=TokenizerInfo())
    chat_id = chats.send(None, "Hi")
    backend.answer("Hello")
    assert "no chat template" in ended(chat_id).notes[0]
    assert {"END", "\nUser:"} <= set(backend.requests[0].sampling.stop)


def test_a_chat_deleted_mid_reply_stays_deleted(chats, midway, until):
    chat_id, job = midway
    revision = chats.revision(chat_id)
    chats.delete(chat_id)
    assert job.cancelled.is_set()
    assert chats.revision(chat_id) != revision
    until(lambda: chats.live(chat_id) is None)
    assert (chats.list(), chats.messages(chat_id)) == ([], [])


@pytest.mark.parametrize("hangs", [False, True])
def test_close_saves_the_reply_in_progress(chats, backend, database, until, monkeypatch, hangs):
    if hangs:
        backend.on_cancel = lambda job: None
        monkeypatch.setattr("plimsoll.chats.generation._STOP_SECONDS", 0.01)
    chat_id = chats.send(None, "Hi")
    job = backend.next_job()
    job.emit(Text("So"))
    job.emit(Text(" far"))
    until(lambda: chats.live(chat_id).content == "So far")
    chats.close()
    reply = ChatStore(database).branch(chat_id)[-1]
    assert (reply.content, reply.finish_reason) == ("So far", "cancelled")
    with pytest.raises(PlimsollError, match="shutting down"):
        chats.send(chat_id, "More")
    job.emit(Failed("Too late."))


def test_a_reply_found_unfinished_at_start_keeps_its_text(database, backend, planner, chats, midway, until):
    chat_id, _ = midway
    until(lambda: ChatStore(database).branch(chat_id)[-1].content)
    restarted = Chats(database, lambda: backend, planner, None)
    reply = restarted.messages(chat_id)[-1]
    assert (reply.content, reply.state) == ("So far", "failed")
    assert "interrupted" in reply.error


def test_a_full_disk_is_announced_and_the_reply_is_saved_later(chats, backend, database, disk_full, ended):
    chat_id = chats.send(None, "Hi")
    with disk_full():
        backend.answer("long" * 9000)
        reply = ended(chat_id)
        assert reply.content == "long" * 9000
        assert "not saved yet" in reply.notes[0]
        with pytest.raises(PlimsollError, match="disk is full"):
            chats.send(None, "long" * 9000)
        assert len(chats.list()) == 1
    chats.close()
    assert ChatStore(database).branch(chat_id)[-1] == replace(reply, notes=())
