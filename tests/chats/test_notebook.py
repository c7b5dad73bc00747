import contextlib

import pytest

from plimsoll.chats.notebook import Notebook
from plimsoll.core.errors import NoModel, PlimsollError
from plimsoll.core.events import Done, Failed, Text, Usage
from plimsoll.core.prompt import Prompt
from plimsoll.options.sampling import SamplingOptions
from tests.support.waiting import wait_for


@pytest.fixture
def notebook(database, backend):
    with contextlib.closing(Notebook(database, lambda: backend, SamplingOptions)) as notebook:
        yield notebook


@pytest.fixture
def stored(database, backend):
    """The text that a restart would find."""
    return lambda: Notebook(database, lambda: backend, SamplingOptions).view().text


@pytest.fixture
def job(notebook, backend, until):
    """That of a continuation which has got as far as "Once upon"."""
    notebook.generate("Once")
    job = backend.next_job()
    job.emit(Text(" upon"))
    until(lambda: notebook.view().text == "Once upon")
    return job


def test_saved_text_survives_a_restart(notebook, stored):
    revision = notebook.view().revision
    notebook.save("a\0b \udc00\n")
    assert notebook.view().text == stored() == "a\0b \ufffd\n"
    assert notebook.view().revision > revision


def test_it_continues_the_raw_text_and_saves_as_it_goes(notebook, backend, job, stored, until):
    assert backend.requests[0].prompt == Prompt("Once")
    assert backend.requests[0].sampling.max_new_tokens == 256
    until(lambda: stored() == "Once upon")
    running = notebook.view()
    assert running.running
    job.emit(Done("length", Usage(reply_tokens=1), seed=0, explanation="Cut short."))
    until(lambda: not notebook.view().running)
    view = notebook.view()
    assert (view.text, view.finish_reason, view.seed, view.notes) == (
        "Once upon",
        "length",
        0,
        ("Cut short.",),
    )
    assert view.usage.reply_tokens == 1
    assert view.revision > running.revision


def test_an_edit_cannot_overwrite_a_continuation(notebook, job):
    notebook.save("Once")
    for action in (notebook.save, notebook.generate):
        with pytest.raises(PlimsollError, match="still writing"):
            action("Something else")
    assert notebook.view().text == "Once upon"


def test_it_can_be_edited_straight_after_stop(notebook, job, stored):
    notebook.stop()
    notebook.save("Twice")
    assert (stored(), notebook.view().finish_reason) == ("Twice", "cancelled")


def test_a_failure_keeps_the_text(notebook, job, stored, until):
    job.emit(Text(" a time"))
    job.emit(Failed("It died."))
    assert until(lambda: notebook.view().error) == "It died."
    assert stored() == "Once upon a time"


def test_close_saves_the_continuation(notebook, job, stored):
    job.emit(Text(" a time"))
    notebook.close()
    assert stored() == "Once upon a time"


def test_the_text_is_saved_even_without_a_model(database, stored):
    def no_model():
        raise NoModel

    with pytest.raises(NoModel):
        Notebook(database, no_model, SamplingOptions).generate("Once")
    assert stored() == "Once"


def test_an_empty_notebook_is_not_continued(notebook):
    with pytest.raises(PlimsollError, match="empty"):
        notebook.generate("")


def test_a_full_disk_is_announced_and_the_text_is_saved_later(notebook, backend, disk_full, stored, until):
    notebook.generate("Once")
    with disk_full():
        backend.answer(" more" * 9000)
        assert "not saved yet" in until(lambda: notebook.view().notes)[0]
    notebook.close()
    assert stored() == "Once" + " more" * 9000


def test_an_encoder_decoder_model_s_answer_starts_a_new_paragraph(app):
    app.settings.change_sampling({"temperature": 0})
    app.models.load("google-t5/t5-small")
    app.notebook.generate("translate English to German: The house is wonderful.")
    wait_for(lambda: not app.notebook.view().running)
    assert app.notebook.view().text.endswith("wonderful.\n\nDas Haus ist wunderbar.")
