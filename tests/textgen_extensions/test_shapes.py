"""Between textgen's shapes and ours."""

import html
import os
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.extension import Message
from plimsoll.options.sampling import SamplingOptions
from plimsoll.textgen.adapter.history import as_history, as_messages
from plimsoll.textgen.adapter.state import option_changes, options_state, stop_strings
from plimsoll.textgen.adapter.visible import as_changed

SAID = st.lists(st.tuples(st.sampled_from(["user", "assistant", "tool"]), st.text("ab<", max_size=2)))


@pytest.fixture
def host(tmp_path):
    notices, own = [], tmp_path / "own"
    handle = SimpleNamespace(folder=own)
    return SimpleNamespace(notices=notices, notify=notices.append, folder=own, handle=handle, started=1000)


@given(SAID)
def test_a_history_comes_back_as_the_messages_that_it_was(said):
    messages = [Message(role, text, id=place) for place, (role, text) in enumerate(said)]
    assert as_messages(as_history(messages), messages) == messages


def test_a_reworded_message_keeps_its_id_and_a_dropped_row_takes_its_calls_along():
    said = [("user", "a"), ("assistant", ""), ("tool", "1"), ("assistant", "b"), ("user", "c")]
    messages = [Message(role, text, id=place) for place, (role, text) in enumerate(said)]
    history = as_history(messages)
    history["internal"][1][0] = "C"
    assert as_messages(history, messages) == [*messages[:4], Message("user", "C", id=4)]
    assert as_messages({"internal": [["c", ""]]}, messages) == messages[4:]


@given(st.lists(st.text(min_size=1), unique=True))
def test_stop_strings_survive_being_one_string(stop):
    options = SamplingOptions().model_dump(mode="json") | {"stop": stop}
    assert stop_strings(options_state(options, None)) == stop


def test_every_key_of_a_state_means_the_option_that_it_came_from():
    wanted = SamplingOptions().updated({"seed": 4, "max_new_tokens": 9, "dry_sequence_breakers": ["\n", ","]})
    wanted = wanted.updated({"sampler_priority": ["top_k", "temperature"], "stop": ["a"]})
    for old, new in ((SamplingOptions(), wanted), (wanted, SamplingOptions())):
        before, after = (each.model_dump(mode="json") for each in (old, new))
        changes = option_changes(options_state(before, None), options_state(after, None), before)
        assert old.updated(changes).model_dump(mode="json") == after


@given(st.lists(st.sampled_from(["<b>", "<img src='a.png'>", "&amp;", "&", "<", ">", "'", '"', "x", "\n"])))
def test_the_models_text_stays_text_whatever_is_put_around_it(pieces):
    text = f"x{''.join(pieces)}x"
    changed = as_changed(text, f"<i>Said:</i><br>{html.escape(text)}", text, None)
    assert (changed.shown, changed.media) == (f"*Said:*\n{text}", ())


def test_html_becomes_markdown(host):
    visible = (
        '<div style="color: red"><a href="https://a.example/?b=1&amp;c">Link</a></div><script>x()</script><T>'
    )
    assert as_changed("", visible, "", host).shown == "[Link](<https://a.example/?b=1&c>)\n\n<T>"
    assert "without its styles" in host.notices[0]


def test_a_block_of_code_keeps_its_lines_and_a_table_s_cells_stay_apart(host):
    code = "<pre><code>if a &lt; 2:\n    <b>go</b>()</code></pre><b>Done</b>"
    assert as_changed("", code, "", host).shown == "````\nif a < 2:\n    go()\n````\n**Done**"
    table = "<table><tbody><tr><td>1</td><td>2</td></tr><tr><td>3</td></tr></tbody></table>"
    assert as_changed("", table, "", host).shown == "1 2 \n3"


def test_a_file_elsewhere_is_shown_only_if_it_is_new(host, tmp_path):
    (picture := tmp_path / "a.png").write_bytes(b"png")
    tag = f'<img src="/file={picture}?1">'
    assert as_changed("", tag, "", host).media == ("data:image/png;base64,cG5n",)
    os.utime(picture, (5, 5))
    assert as_changed("", tag, "", host).media == ()
    assert "nor newly written" in host.notices[0]
