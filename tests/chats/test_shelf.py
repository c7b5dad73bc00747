"""Finding, deleting, exporting and importing chats."""

import json
import unicodedata

import pytest

from plimsoll.chats import archive
from plimsoll.chats.service import Chats
from plimsoll.core.errors import PlimsollError
from tests.chats.stored import ids, store_chat, texts


def found(chats, query):
    return [hit.chat.id for hit in chats.search(query)]


@pytest.mark.parametrize(
    ("text", "queries", "misses"),
    [
        ("The harbours of Málaga", ["HARB", "malaga harbours", '"of"', "Má"], ["arbour", "harbours Cádiz"]),
        ("대한민국의 수도는 서울입니다", ["서울", "민국", "수도 서울", "울"], ["울서", "부산"]),
        (unicodedata.normalize("NFD", "한글"), ["한글"], ["하"]),
        ("中国的首都是北京。我用Python写", ["北京", "首都是", "京", "python", "用Python"], ["京北", "北海"]),
        ("東京タワーへ行く", ["タワー", "行く", "\uff02東京"], ["タへ"]),
        ("กรุงเทพเป็นเมืองหลวง", ["เมือง"], ["เชียง"]),
        (
            "a OR b NEAR(c) d*",
            ["OR", "NEAR(c", "d*"],
            ['"', "*", "-", "", "\0", "\ud800", "words:a", "x " * 999],
        ),
    ],
)
def test_search(chats, text, queries, misses):
    chat = store_chat(chats, "First", text, title="Named")
    assert [found(chats, query) for query in queries] == [[chat]] * len(queries)
    assert [found(chats, query) for query in misses] == [[]] * len(misses)


def test_search_follows_replies_titles_and_deletions(chats, backend, ended):
    chat = chats.send(None, "Hi")
    backend.answer("Deep below, there is a Kraken asleep.")
    reply = ended(chat)
    [hit] = chats.search("krak")
    assert (hit.message_id, hit.excerpt) == (reply.id, ("Deep below, there is a ", "Krak", "en asleep."))
    chats.rename(chat, " Sea \n monsters ")
    assert [(hit.chat.title, hit.message_id) for hit in chats.search("monster")] == [("Sea monsters", None)]
    chats.delete_message(chat, reply.id)
    assert found(chats, "kraken") == []
    chats.delete(chat)
    assert found(chats, "monsters") == found(chats, "hi") == []
    with pytest.raises(PlimsollError, match="no longer exists"):
        chats.rename(chat, "Late")


def test_pinned_chats_come_first(chats):
    older, newer = store_chat(chats, "Older"), store_chat(chats, "Newer")
    chats.pin(older, True)
    assert [(chat.id, chat.pinned) for chat in chats.list()] == [(older, True), (newer, False)]


def test_a_deleted_chat_comes_back_with_its_reply_until_the_next_start(chats, database, midway, ended):
    chat, _ = midway
    chats.delete(chat)
    chats.restore(chat)
    assert ended(chat).content == "So far"
    chats.keep_file(chat, "key", "Text")
    chats.delete(chat)
    with pytest.raises(PlimsollError, match="no longer be brought back"):
        Chats(database, None, None, None).restore(chat)
    with database.reading() as connection:
        for table in ("messages", "message_words", "title_words", "chat_files"):
            assert connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] == 0


def test_a_temporary_chat_never_reaches_the_disk(chats, backend, tmp_path, ended):
    def on_disk():
        return {path: path.read_bytes() for path in tmp_path.glob("plimsoll.db*") if "shm" not in path.name}

    before = on_disk()
    chat = chats.create(temporary=True)
    chats.send(chat, "A secret", files={"key": "A secret file"})
    backend.answer("Kept")
    branch = chats.branch_off(chat, ended(chat).id)
    assert set(found(chats, "secret")) == {chat, branch}
    assert [each.temporary for each in chats.list()] == [True, True]
    assert list(chats.export(None)) == []
    assert on_disk() == before


def test_greetings_are_versions_until_the_user_speaks(chats, backend, ended):
    chat = chats.create(greetings=["Hello", "Ahoy"])
    assert (texts(chats, chat), len(chats.messages(chat)[0].versions)) == (["Hello"], 2)
    chats.greet(chat, ["Welcome"])
    chats.send(chat, "Hi")
    backend.answer("Yes")
    ended(chat)
    chats.greet(chat, ["Too late"])
    assert texts(chats, chat) == ["Welcome", "Hi", "Yes"]


def test_an_export_holds_everything_and_importing_it_twice_adds_it_once(chats):
    reply = {"content": "안녕", "reasoning": "Hm.", "model": "m", "seed": 2**64 - 1, "extras": {"a": [1]}}
    chat = store_chat(chats, "Hi", reply, pinned=True, setup={"system_prompt": "Be brief."}, files={"k": "v"})
    exported = "".join(archive.as_json(chats.export(None)))
    [record] = json.loads(exported)
    assert record["messages"] == [{"role": "user", "content": "Hi"}, {"role": "assistant", **reply}]
    assert (record["title"], record["pinned"], record["files"]) == ("Hi", True, {"k": "v"})
    assert "".join(archive.as_markdown([record])).split("\n\n") == [
        *["# Hi", "## System", "Be brief.", "## You", "Hi", "## Assistant (m)"],
        *["<details><summary>Reasoning</summary>", "Hm.", "</details>", "안녕", ""],
    ]
    assert chats.import_json(exported.encode()).already_here == 1

    chats.edit(chat, ids(chats, chat)[0], "Newer")
    [copy] = chats.import_json(exported.encode()).chat_ids
    assert (texts(chats, chat), texts(chats, copy)) == (["Newer", "안녕"], ["Hi", "안녕"])


def test_a_bad_chat_in_a_file_is_named_and_the_others_come_in(chats):
    loop = {"role": "user", "content": "", "parent": 0}
    entries = [
        {"title": "Odd", "messages": [{"role": "robot", "content": "Beep"}]},
        {"messages": [{"role": "user", "content": "Half \ud800"}], "id": "temporary-1"},
        {"messages": [], "tree": [loop]},
        7,
    ]
    imported = chats.import_json(json.dumps(entries).encode())
    assert [(chat.title, chat.temporary) for chat in chats.list()] == [("Half \ufffd", False)]
    assert [problem.split(":")[0] for problem in imported.problems] == [
        f"Chat {name} was skipped" for name in ("1 (Odd)", 3, 4)
    ]


@pytest.mark.parametrize("content", [b"", b"# Markdown", b"\xff\xfe\x00", b"7", b"[" * 100_000, b"[1e999]"])
def test_a_file_that_is_no_export_is_refused(chats, content):
    with pytest.raises(PlimsollError, match="Choose a JSON file"):
        chats.import_json(content)


def test_a_reply_that_the_disk_would_not_take_can_be_exported(chats, backend, disk_full, ended):
    chat = chats.send(None, "Hi")
    with disk_full():
        backend.answer("long" * 9000)
        ended(chat)
        [record] = chats.export(chat)
    assert record["messages"][1]["content"] == "long" * 9000


def test_a_greeting_that_was_edited_or_continued_is_not_replaced(chats, backend, ended):
    edited, continued = chats.create(greetings=["Hello"]), chats.create(greetings=["Once"])
    chats.edit(edited, ids(chats, edited)[0], "My own opening")
    chats.continue_reply(continued)
    backend.answer(" upon a time")
    ended(continued)
    for chat in (edited, continued):
        chats.greet(chat, ["Welcome"])
    assert texts(chats, edited) + texts(chats, continued) == ["My own opening", "Once upon a time"]
