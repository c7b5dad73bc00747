import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.core.errors import NoModel, PlimsollError
from plimsoll.core.events import Done, Failed, Text, Usage
from plimsoll.core.prompt import Prompt
from plimsoll.notebook.service import Notebook
from plimsoll.notebook.window import fit_window
from plimsoll.notebook.writing import Writing
from plimsoll.options.parameters import Sampling
from plimsoll.options.sampling import SamplingOptions
from plimsoll.web.live.notebook_feeds import DocumentFeed
from plimsoll.web.live.offsets import Offsets
from tests.support.waiting import wait_for


def defaults(model):
    return Sampling(SamplingOptions())


class Typist:
    """A page that is always up to date."""

    def __init__(self, notebook):
        self.notebook = notebook
        self.document = notebook.latest()
        self.view = self.document.view

    def type(self, text):
        return self.notebook.save(self.document.id, self.view().revision, Writing(text), "page")

    def write_on(self, at):
        self.notebook.write_on(self.document.id, self.view().revision, at)

    def travel(self, offset):
        self.document.travel(self.view().revision, offset)
        return self.view().text

    def finished(self):
        wait_for(lambda: not self.view().running)
        return self.view()


@pytest.fixture
def notebook(database, backend):
    backend.token_pieces = lambda tokens: [bytes([token]) for token in tokens]
    with contextlib.closing(Notebook(database, lambda: backend, defaults)) as notebook:
        yield notebook


@pytest.fixture
def page(notebook):
    return Typist(notebook)


@pytest.fixture
def stored(database, backend):
    """What a restart would find."""
    return lambda: Notebook(database, lambda: backend, defaults).latest().view()


@pytest.fixture
def job(page, backend):
    """That of a continuation which has got as far as "Once upon", before a full stop."""
    page.type("Once.")
    page.write_on(4)
    job = backend.next_job()
    job.emit(Text(" upon"))
    wait_for(lambda: page.view().text == "Once upon.")
    return job


def test_documents_are_titled_renamed_and_deleted(notebook, page, stored):
    page.type("# Tides\0 \nand more")
    second = notebook.create()
    assert [each.title for each in notebook.list()] == ["Untitled", "Tides"]
    notebook.rename(second.id, " Log\n'1' ")
    assert [each.title for each in notebook.list()] == ["Log '1'", "Tides"]
    notebook.delete(second.id)
    assert (stored().text, stored().revision) == ("# Tides\0 \nand more", page.view().revision)
    with pytest.raises(PlimsollError, match="deleted"):
        notebook.rename(second.id, "Again")


def test_it_continues_the_raw_text_before_the_cursor_and_saves_as_it_goes(page, backend, job, stored):
    assert backend.requests[0].prompt == Prompt("Once")
    assert backend.requests[0].sampling.max_new_tokens == 256
    wait_for(lambda: stored().writing == Writing("Once upon.", ((4, 9),)))
    job.emit(Text("\r\n"))
    job.emit(Done("end", Usage(reply_tokens=1), seed=0))
    view = page.finished()
    assert view.writing == stored().writing == Writing("Once upon\n.", ((4, 10),))
    assert (view.revision, view.output.usage.reply_tokens) == (stored().revision, 1)


def test_stopped_is_shown_only_once_the_text_is_stored_and_free(notebook, page, job, before_its_last_save):
    feed = DocumentFeed(notebook)
    feed.open(page.document.id)
    with before_its_last_save(job, Done("cancelled", Usage(reply_tokens=1), seed=0)):
        news = feed.poll()
        assert (news["running"], news["figures"]) == (True, [])
    page.finished()
    news = feed.poll()
    assert (news["running"], news["figures"]) == (False, ["Stopped", "1 token"])


def test_retry_undo_and_redo(page, backend, job):
    job.emit(Done("end", Usage(), seed=0))
    page.finished()
    page.write_on(None)
    backend.answer(" more")
    assert page.finished().text == "Once more."
    assert backend.requests[1].prompt == Prompt("Once")
    page.write_on(None)
    backend.answer(" more")
    assert "the same text again" in page.finished().output.notes[0]
    page.type("Once more. Typed")
    assert not page.view().can_retry
    assert [page.travel(step) for step in (-1, -1, 1, 1)] == [
        *("Once more.", "Once.", "Once more.", "Once more. Typed")
    ]
    with pytest.raises(PlimsollError, match="nothing to redo"):
        page.travel(1)


def test_a_retry_that_writes_nothing_keeps_the_last_attempt(page, backend, job, stored):
    job.emit(Done("end", Usage(), seed=0))
    page.finished()
    page.write_on(None)
    backend.next_job().emit(Failed("It died."))
    assert (page.finished().text, stored().text, page.view().can_retry) == ("Once upon.", "Once upon.", True)


def test_a_stale_page_s_text_is_kept_beside_the_newer(notebook, page):
    document, old = page.type("Shared")
    page.type("Shared, newer")
    assert notebook.save(document, old, Writing("Shared, newer still"), "page").id == document
    copy = notebook.save(document, old, Writing("Shared, stale"), "other page")
    assert page.view().text == "Shared, newer still"
    assert notebook.document(copy.id).view().text == "Shared, stale"
    assert notebook.list()[0].title == "Shared, newer still (copy)"
    with pytest.raises(PlimsollError, match="another tab"):
        page.document.travel(old, -1)
    notebook.delete(document)
    assert notebook.document(notebook.save(document, old, Writing("Late"), "page").id).view().text == "Late"


def test_nothing_can_overwrite_a_continuation(page, job):
    assert page.type("Something else").id != page.document.id
    with pytest.raises(PlimsollError, match="still writing"):
        page.write_on(4)
    assert page.view().text == "Once upon."


def test_a_deleted_document_stays_deleted(notebook, page, job):
    notebook.delete(page.document.id)
    assert job.cancelled.is_set() and notebook.list() == []


def test_a_failure_keeps_the_text(page, job, stored):
    job.emit(Text(" a time"))
    job.emit(Failed("It died."))
    assert (page.finished().output.error, stored().text) == ("It died.", "Once upon a time.")


def test_close_saves_the_continuation(notebook, job, stored):
    job.emit(Text(" a time"))
    notebook.close()
    assert stored().text == "Once upon a time."


def test_it_needs_a_text_and_a_model(database):
    def no_model():
        raise NoModel

    page = Typist(Notebook(database, no_model, defaults))
    page.type("Once")
    with pytest.raises(PlimsollError, match="no text to continue"):
        page.write_on(0)
    with pytest.raises(NoModel):
        page.write_on(4)


def test_a_full_disk_is_announced_and_the_text_is_saved_later(notebook, page, backend, disk_full, stored):
    page.type("Once")
    page.write_on(4)
    with disk_full():
        backend.answer(" more" * 9000)
        assert "not saved yet" in page.finished().output.notes[0]
        with pytest.raises(PlimsollError, match="disk has room"):
            page.type("typed " * 9000)
    notebook.close()
    assert stored().text == "Once" + " more" * 9000


def test_a_text_over_the_limit_is_kept_but_not_continued(page, stored):
    page.type("a" * 4_000_001)
    with pytest.raises(PlimsollError, match="at most 4,000,000"):
        page.write_on(4_000_001)
    assert len(stored().text) == 4_000_001


def test_a_long_text_loses_its_start_in_large_steps(notebook, backend):
    text = "".join(f"wörd{count} " for count in range(200))
    starts = set()
    for end in range(1, len(text), 7):
        window = fit_window(text[:end], backend, backend.model, SamplingOptions(max_new_tokens=40))
        assert window.prompt.text == text[window.start : end]
        assert (window.start == 0) == (window.all_tokens <= 360)
        assert window.tokens <= 360 and (window.start == 0 or window.tokens > 240)
        starts.add(window.start)
    assert len(starts) == 15


def test_the_feed_sends_the_text_once_and_then_what_is_added(notebook, page, job):
    feed = DocumentFeed(notebook)
    feed.open(page.document.id)
    first = feed.poll()
    assert (first["writing"]["text"], first["at"], first["text"], feed.poll()) == ("Once.", 4, " upon", None)
    job.emit(Text(" a"))
    second = wait_for(feed.poll)
    assert second["added"] == " a" and "writing" not in second


@given(st.lists(st.booleans(), max_size=12), st.integers(0, 12), st.integers(0, 3))
def test_marks_stay_on_their_characters(by_model, at, count):
    text = "".join("g" if flag else "t" for flag in by_model)
    writing = Writing.of(text, [(index, index + 1) for index, flag in enumerate(by_model) if flag])
    writing = writing.with_generated(min(at, len(text)), "g" * count)
    marked = [index for start, end in writing.generated for index in range(start, end)]
    assert marked == [index for index, letter in enumerate(writing.text) if letter == "g"]


@given(st.text("a한😀", max_size=8))
def test_positions_are_counted_as_a_browser_does(text):
    offsets = Offsets(text)
    for position in range(len(text) + 1):
        on_page = len(text[:position].encode("utf-16-le")) // 2
        assert (offsets.to_page(position), offsets.from_page(on_page)) == (on_page, position)


def test_an_encoder_decoder_model_s_answer_starts_a_new_paragraph(app):
    app.settings.change_sampling({"temperature": 0})
    app.models.load("google-t5/t5-small")
    page, text = Typist(app.notebook), "translate English to German: The house is wonderful."
    page.type(text)
    page.write_on(len(text))
    assert page.finished().text.endswith("wonderful.\n\nDas Haus ist wunderbar.")


def test_what_a_second_plimsoll_wrote_or_deleted_is_not_written_over(page, database, backend):
    page.type("Mine.")
    other = Typist(Notebook(database, lambda: backend, defaults))
    other.type("Mine. And theirs.")
    copy = page.notebook.document(page.type("Mine. And more.").id)
    assert (page.view().text, copy.view().text) == ("Mine. And theirs.", "Mine. And more.")
    other.notebook.delete(other.document.id)
    saved = page.type("Too late")
    assert other.notebook.document(saved.id).view().text == "Too late"
    assert page.notebook.open(page.document.id).id == saved.id
