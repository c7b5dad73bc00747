"""Documents in chats, with a tiny model. It writes noise, so its prompts are checked."""

from contextlib import closing

import pytest

from plimsoll.app import App
from plimsoll.chats import archive
from plimsoll.chats.attachments.excerpt import excerpt
from plimsoll.chats.attachments.wording import instruction_in, is_about_the_reply
from plimsoll.core.errors import PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.results import Answer
from plimsoll.documents.service import Analyses
from plimsoll.documents.task import DEFAULT_INSTRUCTION
from plimsoll.options.load import LoadOptions
from plimsoll.web.live import setup_views
from tests.conftest import CACHE
from tests.support.waiting import wait_for

pytest.importorskip("llama_cpp")

SHORT = Document("short.txt", "The lighthouse keeper is called Ingrid.")


def log(ship, days=70):
    lines = [f"On day {day} the {ship} sailed north and the crew mended the nets." for day in range(days)]
    lines[days // 2] = "The cook hid the brass key inside a pumpkin."
    return Document(f"{ship}.txt", "\n\n".join(lines))


class Driver:
    def __init__(self, app, model):
        self.app = app
        app.settings.change_sampling({"temperature": 0, "max_new_tokens": 8})
        self.backend = app.models.load(str(model), LoadOptions(n_ctx=512, threads=1))
        self.backend.wait_until_ready()
        self.prompts = []
        self.on_prompt = lambda: None
        submit = self.backend.submit

        def spy(request):
            self.prompts.append(getattr(request.prompt, "text", ""))
            self.on_prompt()
            return submit(request)

        self.backend.submit = spy

    def send(self, chat, text, *documents, pasted=False):
        self.prompts.clear()
        tickets = [self.app.attachments.tray.put(document, pasted) for document in documents]
        chat = self.app.attachments.send(chat, text, tickets)
        return chat, self.reply(chat)

    def reply(self, chat):
        wait_for(lambda: self.app.chats.live(chat) is None)
        reply = self.app.chats.messages(chat)[-1]
        assert reply.error is None
        return reply


@pytest.fixture(scope="module")
def driver(tiny, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))  # with no embedding model to load
        with closing(App(Folders(tmp_path_factory.mktemp("data"), CACHE))) as app:
            yield Driver(app, tiny.gguf("llama"))


def reading(reply):
    return reply.extras["reading"]


def test_what_fits_goes_in_whole_and_stays_for_follow_ups(driver):
    chat, reply = driver.send(None, "", SHORT)
    assert reading(reply)["method"] == "whole"
    assert SHORT.text in driver.prompts[-1] and DEFAULT_INSTRUCTION in driver.prompts[-1]
    assert driver.app.chats.summary(chat).title == "short.txt"
    driver.send(chat, "Who keeps it?")
    assert driver.prompts[-1].count(SHORT.text) == 1


def test_a_document_outlasts_the_turns_that_push_it_out_of_the_context(driver):
    chat, _ = driver.send(None, "Read this.", SHORT)
    for turn in range(3):
        driver.send(chat, f"{turn}. Who is the keeper? " + "Think hard. " * 70 + "Who?")
        assert SHORT.text in driver.prompts[-1]


def test_a_message_too_long_for_the_context_is_all_read_with_its_instruction(driver):
    text = log("Heron").text
    chat, reply = driver.send(None, f"{text}\n\nSummarize this log in one line.")
    assert (reading(reply)["method"], reading(reply)["instruction"]) == (
        "parts",
        "Summarize this log in one line.",
    )
    assert reading(reply)["noted"] == reading(reply)["total"] > 1
    asked = [prompt for prompt in driver.prompts if "Summarize this log in one line." in prompt]
    assert all(any(line in prompt for prompt in asked) for line in text.split("\n\n"))
    _, answer = driver.send(chat, "Where is the brass key?")
    assert reading(answer)["method"] == "passages"


def test_follow_ups_read_no_more_than_they_need_and_say_so(driver):
    chat, reply = driver.send(None, "Where is the brass key?", log("Tern"))
    assert reading(reply)["method"] == "passages" and "pumpkin" in driver.prompts[-1]
    driver.app.attachments.read_everything(chat, reply.id)
    assert reading(driver.reply(chat))["method"] == "parts"
    assert reading(driver.send(chat, "Tell me about the cook.")[1])["method"] == "passages"
    _, thanks = driver.send(chat, "Thanks!")
    assert "reading" not in thanks.extras
    assert "did not read: Tern.txt" in thanks.notes[0]
    _, other = driver.send(chat, "And this one?", SHORT)
    assert reading(other)["method"] == "whole" and "did not read: Tern.txt" in other.notes[0]


def test_a_follow_up_is_searched_by_the_users_words_alone(driver):
    diary = Document("diary.txt", log("Puffin").text + "\n\nThe show was too long.")
    chat, _ = driver.send(None, "Where is the brass key?", diary)
    driver.send(chat, "And why?")
    assert "pumpkin" in driver.prompts[-1]
    chat, _ = driver.send(None, "", diary)
    assert reading(driver.send(chat, "Any zebras?")[1])["method"] == "parts"


def test_a_reading_that_is_stopped_before_the_answers_first_word_can_resume(driver, monkeypatch):
    stopped = Answer("", "parts", (), finish_reason="cancelled")
    monkeypatch.setattr(Analyses, "run", lambda *_: stopped)
    assert "finished" not in reading(driver.send(None, "Summarize it.", log("Auk"))[1])


def test_a_stopped_reading_resumes_in_place(driver, monkeypatch):
    chat = driver.app.chats.create()

    def stop_after_two_parts():
        if reading(driver.app.chats.live(chat)).get("noted", 0) >= 2:
            driver.app.chats.stop(chat)

    with monkeypatch.context() as patch:
        patch.setattr(driver, "on_prompt", stop_after_two_parts)
        _, stopped = driver.send(chat, "Summarize it.", log("Skua", days=200))
    assert stopped.finish_reason == "cancelled"
    assert 2 <= reading(stopped)["noted"] < reading(stopped)["total"]
    driver.prompts.clear()
    driver.app.chats.continue_reply(chat)
    resumed = driver.reply(chat)
    assert resumed.id == stopped.id and reading(resumed)["finished"]
    assert not any("On day 0 " in prompt for prompt in driver.prompts)


def test_the_forecast_is_what_then_happens(driver):
    attachments = driver.app.attachments
    assert attachments.forecast(None, "Hello", [], Work()) is None
    assert attachments.forecast(None, "", [attachments.tray.put(SHORT, False)], Work()).whole
    forecast = attachments.forecast(None, "", [attachments.tray.put(log("Gull"), False)], Work())
    _, reply = driver.send(None, "", log("Gull"))
    assert f"in {reading(reply)['total']} parts, in " in forecast.description
    assert forecast.longer == reading(reply)["longer"] == 2048
    assert reading(driver.send(None, "", log("Gull", days=300))[1])["longer"] is None  # beyond its training


def test_a_draft_over_the_limit_is_not_promised_a_reading(driver):
    draft = "word " * 800_001
    assert "at most 4,000,000" in setup_views.context(driver.app, None, draft, False)["problem"]
    assert driver.app.attachments.forecast(None, draft, [], Work()) is None


def test_the_forecast_finds_the_question_in_a_paste(driver):
    paste = Document("Pasted text", log("Gull").text + "\n\nWho hid the key?")
    ticket = driver.app.attachments.tray.put(paste, pasted=True)
    assert "your question" in driver.app.attachments.forecast(None, "", [ticket], Work()).description


def test_a_temporary_chat_writes_nothing_and_a_deleted_one_leaves_no_notes(driver):
    def on_disk():
        files = [path for path in driver.app.folders.data.rglob("*") if path.is_file()]
        return {path: path.read_bytes() for path in files if not path.name.endswith("-shm")}

    before = on_disk()
    _, reply = driver.send(driver.app.chats.create(temporary=True), "", log("Petrel"))
    assert reading(reply)["finished"] and on_disk() == before

    def is_read_anew():
        chat, _ = driver.send(None, "", log("Auk"))
        return chat, any("On day 0 " in prompt for prompt in driver.prompts)

    chat, anew = is_read_anew()
    assert anew and not is_read_anew()[1]
    driver.app.chats.delete(chat)
    assert is_read_anew()[1]


def test_a_refused_message_keeps_its_attachments(driver):
    attachments = driver.app.attachments
    ticket = attachments.tray.put(SHORT, False)
    with pytest.raises(PlimsollError):
        attachments.send("no such chat", "Hello", [ticket])
    driver.reply(attachments.send(None, "Hello", [ticket]))
    with pytest.raises(PlimsollError, match="Attach it again"):
        attachments.send(None, "Hello", [ticket])


def test_documents_and_their_readings_go_with_an_export_to_another_run(driver, app):
    document = log("Puffin")
    chat, reply = driver.send(None, "", document)
    app.chats.import_json("".join(archive.as_json(driver.app.chats.export(chat))).encode())
    with closing(App(app.folders)) as later:
        chat = later.chats.list()[0].id
        attachment = later.chats.messages(chat)[0].extras["attachments"][0]
        assert later.attachments.document(chat, attachment["key"]) == document
        assert len(later.attachments.record(chat, reading(reply)["id"]).notes()) == reading(reply)["total"]
        assert "read all of Puffin.txt" in later.attachments.export(chat, reading(reply)["id"])


@pytest.mark.parametrize(
    ("before", "after", "instruction"),
    [
        ("Please list the dates.\n\n", "", "Please list the dates."),
        ("", "\n\nWho hid the key?", "Who hid the key?"),
        ("Here is a log:\n", "\n\nTranslate it.", "Here is a log:\nTranslate it."),
        ("次の文章を要約してください。\n\n", "", "次の文章を要約してください。"),
        ("The Voyage\n\n", "", DEFAULT_INSTRUCTION),
        ("Translated from the Russian\n\n", "\n\nListening, he slept.", DEFAULT_INSTRUCTION),
        ("Read this log.\n\n", "", "Read this log."),
    ],
)
def test_the_instruction_is_found_at_either_end_of_a_paste(before, after, instruction):
    for body in (log("Ship").text, " ".join(log("Ship").text.split())):
        assert instruction_in(before + body + after) == instruction


def test_remarks_about_the_reply_are_told_from_questions_about_the_text():
    assert all(map(is_about_the_reply, ["Thanks a lot!", "Make it shorter", "Translate that into French"]))
    assert not any(map(is_about_the_reply, ["Who said no?", "Good, and the trial?", "Summarize chapter 2"]))
    assert all(
        map(is_about_the_reply, ["Shorter, please", "Can you make it a bit longer?", "In simpler words"])
    )
    about_the_text = [
        "Is the lease longer than a year?",
        "Why is she no longer small?",
        "Which way is shorter?",
    ]
    assert not any(map(is_about_the_reply, about_the_text))


def test_an_excerpt_marks_the_passage_and_numbers_its_pages():
    document = Document("a.pdf", "one two three four", page_starts=(0, 4, 4, 14))
    pieces = [(each.text, each.cited, each.page) for each in excerpt(document, 8, 16).pieces]
    assert pieces == [
        ("one ", False, 1),
        ("two ", False, 3),
        ("three ", True, None),
        ("fo", True, 4),
        ("ur", False, None),
    ]
    book = log("Ship", days=2000)
    closest = [
        each.text for each in excerpt(book, 0, 10**9, "The key is in a pumpkin.").pieces if each.closest
    ]
    assert closest == ["The cook hid the brass key inside a pumpkin."]
    cut = excerpt(book, 50_000, 50_100, earlier=1)
    assert "".join(each.text for each in cut.pieces) == book.text[cut.earlier : -cut.later]
    assert excerpt(book, -5, 10**9).later == 0
