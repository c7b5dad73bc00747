"""What can be done to a message. Nothing here may lose one."""

import contextlib
import itertools
import json
import threading
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.chats.database import Database
from plimsoll.chats.generation import Extras, Plan, Rewrite
from plimsoll.chats.service import Chats
from plimsoll.chats.store import ChatStore
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Done, Text, Usage
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.core.work import Stage
from plimsoll.options.parameters import Sampling
from plimsoll.options.sampling import SamplingOptions
from plimsoll.web.live.chat_views import facts
from tests.chats.stored import ids, store_chat, texts


@pytest.fixture
def chat(chats):
    return store_chat(chats, "Q1", "A1", "Q2", "A2")


def test_an_edit_is_a_version_that_keeps_what_followed(chats, chat):
    before = chats.messages(chat)
    chats.edit(chat, before[1].id, "Better")
    after = chats.messages(chat)
    assert texts(chats, chat) == ["Q1", "Better", "Q2", "A2"]
    assert (after[1].versions, after[1].edited) == ((before[1].id, after[1].id), True)
    chats.select(chat, before[1].id)
    assert ids(chats, chat) == [message.id for message in before]
    assert texts(chats, chat) == ["Q1", "A1", "Q2", "A2"]


def test_an_edit_that_is_sent_gets_a_new_reply(chats, chat, backend, ended):
    first = ids(chats, chat)[0]
    chats.edit_and_send(chat, first, "Other")
    backend.answer("New")
    ended(chat)
    assert (backend.requests[0].prompt.text, texts(chats, chat)) == ("[user:Other]", ["Other", "New"])
    chats.select(chat, first)
    assert texts(chats, chat) == ["Q1", "A1", "Q2", "A2"]


def test_each_version_remembers_the_branch_below_it(chats, chat):
    old = ids(chats, chat)
    chats.edit(chat, old[3], "A2 again")
    chats.edit(chat, old[0], "Q1 again")
    chats.select(chat, old[0])
    assert texts(chats, chat) == ["Q1", "A1", "Q2", "A2 again"]


def test_the_last_reply_grows_in_place_and_an_earlier_one_in_a_version(chats, chat, backend, ended):
    old = ids(chats, chat)
    chats.continue_reply(chat)
    backend.answer(" and more")
    assert (ended(chat).id, ended(chat).content) == (old[3], "A2 and more")
    assert backend.requests[0].prompt.text.endswith("[user:Q2]A2")
    chats.continue_reply(chat, old[1])
    backend.answer("!")
    assert (ended(chat).content, len(ended(chat).versions)) == ("A1!", 2)
    chats.select(chat, old[1])
    assert texts(chats, chat) == ["Q1", "A1", "Q2", "A2 and more"]


def test_a_reply_starts_with_what_was_asked_for(chats, backend, ended):
    chat = chats.send(None, "Hi", begin="Ahoy,")
    backend.answer(" sailor")
    assert (ended(chat).content, ended(chat).preset) == ("Ahoy, sailor", "Calm")
    assert backend.requests[0].prompt.text == "[user:Hi]Ahoy,"


def test_impersonating_suggests_a_message_and_stores_none(chats, chat, backend, until):
    suggestion_id = chats.impersonate(chat, "Why")
    backend.answer(" so?")
    until(lambda: chats.live(chat) is None)
    suggestion = chats.suggestion(chat)
    assert (suggestion.id, suggestion.content, suggestion.state) == (suggestion_id, "Why so?", "done")
    assert texts(chats, chat) == ["Q1", "A1", "Q2", "A2"]


def test_deleting_takes_one_message_and_can_be_undone(chats, chat):
    before = chats.messages(chat)
    chats.delete_message(chat, before[1].id)
    assert texts(chats, chat) == ["Q1", "Q2", "A2"]
    chats.restore_message(chat, before[1].id)
    assert chats.messages(chat) == before


def test_deleting_a_version_shows_another_and_a_lone_question_can_be_answered(chats, chat, backend, ended):
    chats.edit(chat, ids(chats, chat)[3], "Second")
    chats.delete_message(chat, ids(chats, chat)[3])
    assert (ended(chat).content, len(ended(chat).versions)) == ("A2", 1)
    chats.delete_message(chat, ids(chats, chat)[3])
    with pytest.raises(PlimsollError, match="Only a reply"):
        chats.continue_reply(chat)
    chats.regenerate(chat)
    backend.answer("Third")
    ended(chat)
    assert texts(chats, chat) == ["Q1", "A1", "Q2", "Third"]


def test_a_branch_takes_the_set_up_the_files_and_the_pins(chats, chat):
    chats.change_setup(chat, {"system_prompt": "Be brief."})
    chats.keep_file(chat, "key", "A long text")
    chats.pin_message(chat, ids(chats, chat)[0], True)
    other = chats.branch_off(chat, ids(chats, chat)[1])
    chats.delete(chat)
    assert [(each.content, each.pinned) for each in chats.messages(other)] == [("Q1", True), ("A1", False)]
    assert (chats.setup(other).system_prompt, chats.read_file(other, "key")) == ("Be brief.", "A long text")
    assert chats.summary(other).title == "Q1 (branch)"


def test_a_stale_tab_is_refused(chats, chat):
    with pytest.raises(PlimsollError, match="changed in another tab"):
        chats.send(chat, "Late", after=ids(chats, chat)[1])
    elsewhere = ids(chats, store_chat(chats, "Other"))[0]
    for message_id in (elsewhere, -1, 2**80):
        with pytest.raises(PlimsollError, match="no longer exists"):
            chats.edit(chat, message_id, "Late")
    assert texts(chats, chat) == ["Q1", "A1", "Q2", "A2"]


def test_the_tree_stands_still_while_a_reply_is_written(chats, midway):
    chat, _ = midway
    question, reply = ids(chats, chat)
    for change in (chats.delete_message, chats.select, chats.continue_reply, chats.branch_off):
        with pytest.raises(PlimsollError, match="still being written"):
            change(chat, reply)
    chats.pin_message(chat, question, True)
    assert chats.messages(chat)[0].pinned


def test_reasoning_is_kept_apart_from_the_answer(chats, backend, database, ended):
    template = backend.model.tokenizer.chat_template + "{% if add_generation_prompt %}<think>{% endif %}"
    backend.model = replace(backend.model, tokenizer=TokenizerInfo(template))
    chat = chats.send(None, "Hi")
    backend.answer("Let me see.</think>\n\nHello")
    ended(chat)
    stored = ChatStore(database).branch(chat)[-1]
    assert (stored.reasoning, stored.content) == ("Let me see.", "Hello")


def test_a_reply_records_which_messages_it_did_not_see(chats, backend, ended):
    chat = store_chat(chats, *[f"Message {number:02} " + "x" * 30 for number in range(20)])
    chats.pin_message(chat, ids(chats, chat)[2], True)
    chats.send(chat, "Last")
    backend.answer("Yes")
    unseen, prompt = ended(chat).unseen, backend.requests[0].prompt.text
    assert len(unseen) == 2
    for message in chats.messages(chat)[:-1]:
        assert any(first <= message.id <= last for first, last in unseen) == (message.content not in prompt)


def test_words_are_saved_though_the_model_then_stalls(chats, database, midway, until):
    chat, job = midway
    job.emit(Text(", and then"))
    until(lambda: ChatStore(database).branch(chat)[-1].content == "So far, and then")


def test_a_writer_can_take_the_models_place(database, backend, until):
    go_on = threading.Event()

    def write(cancel):
        yield from (Extras({"parts": 2}), Stage("Reading part 1"))
        go_on.wait(30)
        yield from (Text("Draft"), Rewrite("Final"), Done("end", Usage(), seed=1))

    sampling = Sampling(SamplingOptions())
    chats = Chats(database, lambda: backend, lambda turn: Plan(write), lambda model: sampling)
    chat = chats.send(None, "", extras={"file": "a"}, files={"a": "Text"}, title="a.txt")
    until(lambda: chats.live(chat).activity == Stage("Reading part 1"))
    go_on.set()
    until(lambda: chats.live(chat) is None)
    stored = [(each.content, each.extras) for each in chats.messages(chat)]
    assert (stored, chats.summary(chat).title) == ([("", {"file": "a"}), ("Final", {"parts": 2})], "a.txt")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["edit", "select", "delete", "undo"]), st.integers(0, 50))))
def test_whatever_is_done_each_message_stays_within_reach_and_survives_an_export(steps):
    with contextlib.closing(Database(None)) as database, contextlib.closing(Database(None)) as second:
        chats = Chats(database, None, None, None)
        chat, deleted = store_chat(chats, "a", "b", "c", "d"), []
        alive = set(ids(chats, chat))
        for number, (step, pick) in enumerate(steps):
            target = sorted(alive)[pick % len(alive)]
            if step == "edit":
                chats.edit(chat, target, str(number))
            elif step == "select":
                chats.select(chat, target)
                assert target in ids(chats, chat)
            elif step == "delete" and len(alive) > 1:
                chats.delete_message(chat, target)
                deleted.append(target)
            elif step == "undo" and deleted:
                chats.restore_message(chat, deleted.pop(pick % len(deleted)))
            alive = (alive | set(ids(chats, chat))).difference(deleted)

        [record] = chats.export(chat)
        copy = Chats(second, None, None, None)
        copy.import_json(json.dumps([record]).encode())
        assert list(copy.export(chat)) == [record]

        reached, ahead = set(), set(chats.messages(chat)[0].versions)
        while ahead:
            chats.select(chat, here := ahead.pop())
            reached.add(here)
            ahead |= {version for each in chats.messages(chat) for version in each.versions} - reached
        assert reached == alive


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_deletions_can_be_undone_in_any_order(chats, order):
    chat = store_chat(chats, *"abcdef")
    deleted = ids(chats, chat)[1:4]
    for each in deleted:
        chats.delete_message(chat, each)
    for place in order:
        chats.restore_message(chat, deleted[place])
        assert texts(chats, chat)[-2:] == ["e", "f"]
    assert texts(chats, chat) == list("abcdef")


def test_a_branch_is_not_told_the_story_of_later_messages(chats):
    chat = store_chat(chats, *"abcd", setup={"story": "They met.", "story_covers": 2})
    early, late = (chats.setup(chats.branch_off(chat, each)) for each in ids(chats, chat)[:2])
    assert (early.story, early.story_covers, late.story, late.story_covers) == ("", 0, "They met.", 2)


def test_an_edited_reply_that_is_continued_and_cut_off_offers_to_go_on(chats, chat, backend, ended):
    chats.edit(chat, ids(chats, chat)[-1], "Well")
    assert not facts(chats.messages(chat)[-1])["cutShort"]
    chats.continue_reply(chat)
    job = backend.next_job()
    job.emit(Text(", then"))
    job.emit(Done("length", Usage(), seed=1))
    assert facts(ended(chat))["cutShort"]
