"""The hooks around a reply, in Chat, the Notebook and batches, on SmolLM2."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.batches.rows import Row
from plimsoll.batches.run import Batch, BatchRun
from plimsoll.chats.display import shown_text
from plimsoll.chats.editing import edit_message
from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import Prompt, Span
from plimsoll.core.work import Work
from plimsoll.documents.reading import read_document
from plimsoll.extension import Message, Problem
from plimsoll.notebook.writing import Writing
from plimsoll.options.batch import BatchOptions
from plimsoll.options.sampling import SamplingOptions
from plimsoll.plugins.literal import reworded
from tests.support.waiting import wait_for

pytest.importorskip("llama_cpp")

QUESTION = "What is the capital of France?"
TO_ITALY = """
@hook
def change_input(text):
    return Changed(text.replace("France", "Italy"), shown=text)

@hook
def change_output(text):
    return Changed(text.upper(), shown=f"**{text}**")
"""
ECHO = "@hook\ndef write_reply(prompt):\n    return [prompt]"


def finished(app, chat_id):
    wait_for(lambda: app.chats.live(chat_id) is None, "the reply")
    return app.chats.messages(chat_id)


def ask(app, text=QUESTION, chat_id=None):
    chat_id = app.chats.send(chat_id, text)
    return chat_id, *finished(app, chat_id)[-2:]


def test_what_is_shown_is_kept_apart_from_what_is_stored(running, extend):
    extend("italy", TO_ITALY)
    chat_id, question, reply = ask(running)
    assert (question.content, shown_text(question)) == ("What is the capital of Italy?", QUESTION)
    assert "ROME" in reply.content
    assert shown_text(reply).startswith("**The capital of Italy is Rome")
    running.chats.edit(chat_id, reply.id, "Mine")
    assert shown_text(running.chats.messages(chat_id)[-1]) is None


def test_an_edit_that_is_not_sent_is_changed_once_before_the_model_reads_it(running, extend):
    extend("polite", "@hook\ndef change_input(text):\n    return Changed(f'{text}, please', shown=text)")
    extend("short", "@hook\ndef write_reply(context):\n    return [f'After {context.history[:1]}']")
    chat_id, first, _ = ask(running, "Tea")
    edit_message(running.chats, running.extensions, chat_id, first.id, "Tea")
    assert running.chats.messages(chat_id)[0] == first
    edit_message(running.chats, running.extensions, chat_id, first.id, "Coffee")
    for text in ("Milk", "Sugar"):
        assert "text='Coffee, please'" in ask(running, text, chat_id)[2].content
    edit_message(running.chats, running.extensions, chat_id, running.chats.messages(chat_id)[-2].id, "Honey")
    running.chats.regenerate(chat_id)
    assert [(each.content, shown_text(each)) for each in finished(running, chat_id)[::2]] == [
        (f"{text}, please", text) for text in ("Coffee", "Milk", "Honey")
    ]


def test_a_message_that_is_shown_otherwise_cannot_be_edited_to_nothing(running, extend):
    extend("italy", TO_ITALY)
    extend("fixed", "@hook\ndef write_reply():\n    return ['Rome']")
    chat_id, question, reply = ask(running)
    for message in (question, reply):
        assert shown_text(message)
        with pytest.raises(PlimsollError, match="cannot be empty"):
            edit_message(running.chats, running.extensions, chat_id, message.id, " ")
    with pytest.raises(PlimsollError, match="cannot be empty"):
        running.chats.edit_and_send(chat_id, question.id, "")
    assert running.chats.messages(chat_id) == [question, reply]


def test_what_is_shown_of_a_reply_goes_with_the_text_that_it_was_made_from(running, extend):
    extend("fixed", "@hook\ndef write_reply():\n    return ['Darn it']")
    extend("bold", "@hook\ndef change_output(text):\n    return Changed(text, shown=f'**{text}**')")
    extend("idle", "@hook\ndef change_output(text):\n    return text")
    assert shown_text(ask(running)[2]) == "**Darn it**"
    extend("mild", "@hook\ndef change_output(text):\n    return text.replace('Darn', 'Bless')")
    reply = ask(running)[2]
    assert (reply.content, shown_text(reply)) == ("Bless it", None)


def test_hooks_run_in_order_and_regenerate_leaves_the_input_alone(running, extend):
    hooks = (
        "change_history",
        "change_options",
        "change_input",
        "change_prompt",
        "write_reply",
        "change_output",
    )
    note = "@hook\ndef {}(app, context):\n    with (app.folder.parent / 'log').open('a') as log:\n        print({!r}, {!r}, context.kind, file=log)\n"  # noqa: E501
    for name in "ab":
        extension = extend(name, "".join(note.format(each, name, each) for each in hooks))
    log = extension.handle.folder.parent / "log"
    chat_id, _, _ = ask(running)
    running.chats.preview(
        chat_id, "Hi", running.models.backend().wait_until_ready(), running.models.backend()
    )
    running.chats.regenerate(chat_id)
    finished(running, chat_id)
    first = [f"{name} {each} reply" for each in hooks for name in "ab"]
    again = [f"{name} {each} regenerate" for each in hooks if each != "change_input" for name in "ab"]
    assert log.read_text().splitlines() == first + again


def test_history_options_and_prompt_reach_the_model_but_not_the_store(running, extend):
    chat_id, _, _ = ask(running, "Say apple.")
    changes = """
    from dataclasses import replace

    @hook
    def change_history(history):
        return [replace(history[0], text="Say pear."), Message("assistant", "Pear.")]

    @hook
    def change_options():
        return {"system_prompt": "Be terse."}

    @hook
    def change_prompt(prompt, context):
        assert context.render([*context.history, Message("user", context.input)], context.options) == prompt
        return prompt + "Well,"
    """
    extend("changes", changes)
    extend("echo", ECHO)
    _, _, reply = ask(running, "Again.", chat_id)
    assert re.findall(r"\n(.+?)(?:<\|im_end\|>|$)", reply.content) == [
        *("Be terse.", "Say pear.", "Pear.", "Again.", "Well,")
    ]
    assert reply.notes == ("The extension echo wrote this reply.",)
    assert running.chats.messages(chat_id)[0].content == "Say apple."


def test_a_prompt_that_an_extension_renders_keeps_the_inputs_attachments(running, extend):
    source = """
    @hook
    def change_prompt(context):
        return context.render([*context.history, Message("user", "Which code?")], context.options)
    """
    extend("renders", source)
    extend("echo", ECHO)
    ticket = running.attachments.tray.put(read_document("door.txt", b"The code is 4711."), False)
    reply = finished(running, running.attachments.send(None, "Read it.", [ticket]))[-1]
    assert "4711" in reply.content
    assert "Which code?" in reply.content


def test_changed_options_apply(running, extend):
    extend("short", "@hook\ndef change_options(options):\n    return options | {'max_new_tokens': 2}")
    assert ask(running)[2].usage.reply_tokens == 2


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def change_history(history):\n    history.clear()\n    1 / 0", "ZeroDivisionError"),
        ("def change_options():\n    return {'temperature': -1}", "temperature cannot be -1"),
        ("def change_input():\n    return 3", "It gave int where str or Changed was wanted"),
        ("def change_prompt():\n    raise SystemExit", "SystemExit"),
        ("def change_prompt():\n    raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("def write_reply():\n    yield 'The capital of France'\n    1 / 0", "its hook write_reply"),
        ("def change_output(text):\n    return Changed('', media=('http://x/y.png',))", "data: URLs"),
    ],
)
def test_a_hook_that_fails_is_named_and_the_message_goes_on(running, extend, source, said):
    extension = extend("faulty", f"@hook\n{source}")
    _, question, reply = ask(running)
    assert question.content == QUESTION
    assert reply.content.startswith("The capital of France is Paris")
    assert said in extension.problem
    assert extension.problem in reply.notes
    assert not extension.is_running


def test_stop_does_not_wait_for_a_hook(running, extend):
    source = (
        "import threading\n@hook\ndef write_reply(context):\n    yield 'So far'\n    threading.Event().wait()"
    )
    extend("stuck", source)
    chat_id = running.chats.send(None, QUESTION)
    wait_for(lambda: running.chats.live(chat_id).content, "the first words")
    running.chats.stop(chat_id)
    reply = finished(running, chat_id)[-1]
    assert (reply.content, reply.finish_reason) == ("So far", "cancelled")


def test_a_continued_reply_is_changed_whole(running, extend):
    chat_id, _, first = ask(running, "Tell me a long story.")
    extend("italy", TO_ITALY)
    running.chats.continue_reply(chat_id)
    reply = finished(running, chat_id)[-1]
    assert reply.content.startswith(first.content.upper())
    assert len(reply.content) > len(first.content)
    assert shown_text(reply).upper() == f"**{reply.content}**"


def test_a_greeting_is_changed_once(running, extend):
    extend("loud", "@hook\ndef change_output(text, context):\n    return f'{text} ({context.kind})'")
    stem = running.library.characters.save(None, {"name": "Ada", "greeting": "Hello."}, None)
    chat_id = running.chats.create()
    running.chats.change_setup(chat_id, {"character": stem})
    running.greet(chat_id)
    running.greet(chat_id)
    assert [each.content for each in running.chats.messages(chat_id)] == ["Hello. (greeting)"]


def test_the_notebook_keeps_its_text_and_gets_the_changed_continuation(running, extend):
    extend("italy", TO_ITALY)
    document, text = running.notebook.create(), "The capital of France is"
    saved = running.notebook.save(document.id, document.view().revision, Writing(text), "test")
    running.notebook.write_on(document.id, saved.revision, len(text))
    wait_for(lambda: not document.view().running, "the continuation")
    assert re.fullmatch(f"{text}[A-Z ,]+ROME[A-Z ,.]*", document.view().text)


def test_a_batch_passes_the_hooks(running, extend, tmp_path):
    extend("italy", TO_ITALY)
    rows = [Row(1, "The capital of France is"), Row(2, messages=[{"role": "user", "content": QUESTION}])]
    batch = Batch(
        rows, tmp_path / "out.txt", SamplingOptions(temperature=0, max_new_tokens=8), BatchOptions()
    )
    BatchRun(batch, running.models.backend(), running.renderer, Work(), print, running.extensions).run()
    assert ["ROME" in line for line in batch.output.read_text().splitlines()] == [True, True]


def test_the_handle_generates_and_counts_and_no_hook_sees_it(running, extend):
    handle = extend("italy", TO_ITALY).handle
    stream = handle.generate([Message("user", QUESTION)], "Greedy", max_new_tokens=7, seed=4)
    assert "".join(stream) == stream.text == "The capital of France is Paris."
    assert (stream.seed, len(stream.notes)) == (4, 1)
    assert handle.decode(handle.encode("naïve 한국")) == "naïve 한국"
    assert handle.render([Message("user", "Hi")]).endswith("Hi<|im_end|>\n<|im_start|>assistant\n")
    assert (handle.model.loader, handle.model.context) == ("llama.cpp", 512)
    with pytest.raises(Problem, match="no room for a reply"):
        list(handle.generate("apple " * 600))


def test_the_example_does_what_it_says(running, extend):
    running.extensions.switch("example", True)
    running.extensions.named("example").handle.save_settings(no_digits=True)
    _, question, reply = ask(running, "What is 2 + 2? /brief")
    assert question.content == "What is 2 + 2? Answer in one sentence."
    assert reply.content and not re.search(r"\d", reply.content)
    assert shown_text(reply).endswith(f"*Words: {len(reply.content.split())}*")


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.sampled_from(["", "<m>", "x<m>y<m>"]), st.data())
def test_a_typed_marker_stays_text_in_a_reworded_prompt(typed, added, data):
    text = "".join(f"w{place}<m>" for place in range(len(typed))) + "end"
    spans = tuple(Span(5 * place + 2, 5 * place + 5) for place, is_typed in enumerate(typed) if is_typed)
    changed = data.draw(st.integers(0, len(typed) - 1))
    new = reworded(Prompt(text, spans), added + text.replace(f"w{changed}", f"other{changed}"))
    literal = {int(new.text[start - 1]) for start, _ in new.literal if new.text[start - 1].isdecimal()}
    assert literal >= {place for place, is_typed in enumerate(typed) if is_typed}
    assert {new.text[start:end] for start, end in new.literal} <= {"<m>"}
    if not added:
        assert len(new.literal) == len(spans)
