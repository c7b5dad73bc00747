from dataclasses import replace

from plimsoll.chats.message import Message
from plimsoll.web.live.feeds import Snapshot
from plimsoll.web.live.transcript import TranscriptFeed


class ScriptedChats:
    """One chat, whose last reply is in progress."""

    def __init__(self, length):
        self.branch = [Message(n, "assistant", "Earlier.", parent_id=n - 1) for n in range(length)]
        self.branch.append(Message(length, "assistant", "", "streaming"))
        self.number = 0
        self.reads = 0

    def write(self, text):
        self.branch[-1] = replace(self.branch[-1], content=self.branch[-1].content + text)

    def revision(self, chat):
        return self.number

    def messages(self, chat, count, since):
        self.reads += 1
        last = self.branch[-count:]
        return [each for each in self.branch if each in last or (since and each.id >= since)]

    def live(self, chat):
        return self.branch[-1] if self.branch[-1].state == "streaming" else None

    def all_live(self, chat):
        return [reply] if (reply := self.live(chat)) else []

    def summary(self, chat):
        return None

    suggestion = summary


def opened(chats):
    feed = TranscriptFeed(chats)
    feed.open("chat")
    while feed.poll():
        pass
    return feed


def test_streaming_reads_and_sends_only_the_end_of_the_reply():
    chats = ScriptedChats(1000)
    feed = opened(chats)
    chats.reads = 0
    for number in range(50):
        chats.write(f"Paragraph {number}.\n\n")
        [change] = feed.poll()["changes"]
        assert (change["keep"], change["blocks"]) == (number, [f"<p>Paragraph {number}.</p>"])
    assert chats.reads == 0


def test_a_new_turn_sends_no_old_message_and_takes_none_off_the_page():
    chats = ScriptedChats(1000)
    feed = opened(chats)
    chats.branch.append(Message(2000, "user", "More."))
    chats.number += 1
    feed.trim()
    news = feed.poll()
    assert [change["id"] for change in news["changes"]] == [2000]
    assert news["outline"]["order"] == [*range(961, 1001), 2000]


def test_a_page_that_has_grown_long_is_cut_back_when_the_reader_returns_to_its_end():
    feed = opened(ScriptedChats(1000))
    feed.reach(500)
    assert feed.poll()["outline"]["order"] == [*range(500, 1001)]
    feed.trim()
    assert feed.poll()["outline"]["order"] == [*range(961, 1001)]


def test_messages_appear_in_a_view_whose_first_message_was_replaced():
    chats = ScriptedChats(0)
    feed = opened(chats)
    chats.branch = [Message(7, "assistant", "Another version.")]
    chats.number += 1
    assert feed.poll()["outline"]["order"] == [7]


def test_a_snapshot_is_read_when_its_key_changes_and_sent_when_its_value_does():
    state = {"key": 1, "value": "first"}
    feed = Snapshot(1, lambda: state["value"], key=lambda: state["key"])
    assert feed.poll() == "first"
    state["key"] = 2
    assert feed.poll() is None
    state["value"] = "second"
    assert feed.poll() is None
    feed.refresh()
    assert feed.poll() == "second"


def test_tokens_are_sent_together_at_most_ten_times_a_second():
    chats = ScriptedChats(2)
    feed = opened(chats)
    for word in ("One", " two", " three"):
        chats.write(word)
    [change] = feed.poll()["changes"]
    assert "One two three" in str(change) and feed.poll() is None
    assert feed.interval >= 0.1
