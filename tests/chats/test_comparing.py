"""One question to two models, on the real engine."""

import json
import threading

import pytest

from plimsoll.chats.comparing.columns import column_of
from plimsoll.chats.setup import ChatSetup
from plimsoll.core.errors import PlimsollError
from tests.engine.conftest import start  # noqa: F401
from tests.support.waiting import wait_for

pytest.importorskip("llama_cpp")


@pytest.fixture
def comparing(start):  # noqa: F811
    def begin(second="b.gguf", **limits):
        app = start(**limits)
        app.settings.change_sampling({"temperature": 0, "max_new_tokens": 4, "ban_eos_token": True})
        app.models.load("a.gguf")
        return app, app.chats.create(ChatSetup(second_model=second))

    return begin


def answers(app, chat_id):
    wait_for(lambda: chat_id not in app.chats.busy_chats(), "the replies")
    return app.chats.side_by_side(chat_id, app.chats.messages(chat_id)[-1])


def held_back(app, monkeypatch):
    """Until the event is set, a model that is ready writes nothing. The list fills with their turns."""
    planner, go, turns = app.chats._planner, threading.Event(), []

    def plan(turn):
        turns.append(turn)
        go.wait()
        return planner(turn)

    monkeypatch.setattr(app.chats, "_planner", plan)
    return go, turns


def test_both_answer_at_once_and_the_chat_goes_on_from_the_one_picked(comparing, monkeypatch):
    app, chat_id = comparing()
    chats, (go, turns) = app.chats, held_back(app, monkeypatch)
    chats.send(chat_id, "Hello")
    wait_for(lambda: len(turns) == 2, "both models")
    with pytest.raises(PlimsollError, match="still being written"):
        chats.send(chat_id, "Too soon")
    chats.stop(chat_id)
    assert [each.finish_reason for each in answers(app, chat_id)] == ["cancelled", "cancelled"]

    go.set()
    chats.edit_and_send(chat_id, chats.messages(chat_id)[0].id, "Hello again")
    first, second = answers(app, chat_id)
    assert [(each.model, each.usage.reply_tokens) for each in (first, second)] == [
        ("a.gguf", 4),
        ("b.gguf", 4),
    ]
    assert first.parent_id == second.parent_id and chats.messages(chat_id)[-1].id == first.id

    chats.regenerate(chat_id, second.id)
    same, newer = answers(app, chat_id)
    assert (same, newer.model, newer.versions) == (first, "b.gguf", (second.id, newer.id))
    chats.continue_reply(chat_id)
    assert [(each.model, each.usage.reply_tokens) for each in answers(app, chat_id)][1] == ("b.gguf", 8)
    chats.edit(chat_id, newer.id, "The better one.")
    chats.send(chat_id, "More")
    assert len(answers(app, chat_id)) == 2
    assert [turn.branch[1].content for turn in turns[-2:]] == ["The better one."] * 2

    [record] = chats.export(chat_id)
    [copy] = chats.import_json(json.dumps(record | {"id": ""}).encode()).chat_ids
    assert [each.model for each in answers(app, copy)] == ["a.gguf", "b.gguf"]
    chats.change_setup(chat_id, {"second_model": None})
    chats.send(chat_id, "Alone")
    assert [column_of(each) for each in answers(app, chat_id)] == [None]
    assert not any(map(app.engine.is_claimed, app.engine.workers()))


def test_models_that_do_not_fit_together_answer_in_turn_however_long_it_takes(comparing, monkeypatch):
    app, chat_id = comparing(room_for=1.5)
    app.models.backend().wait_until_ready()
    app.room.patience_seconds = 0
    use, tries = app.models.use, []
    monkeypatch.setattr(app.models, "use", lambda *given, **named: tries.append(1) or use(*given, **named))
    go, turns = held_back(app, monkeypatch)
    app.chats.send(chat_id, "Hello")
    wait_for(lambda: len(tries) > 2 and turns, "the second model to have been turned away")
    assert [turn.model.facts.name for turn in turns] == ["a.gguf"]
    app.room.patience_seconds = 120
    go.set()
    assert [each.finish_reason for each in answers(app, chat_id)] == ["length", "length"]

    app.chats.send(chat_id, "Again")
    assert [each.finish_reason for each in answers(app, chat_id)] == ["length", "length"]
    assert [turn.model.facts.name for turn in turns[2:]] == ["b.gguf", "a.gguf"]  # the loaded one first


def test_one_that_fails_says_why_and_leaves_the_other_alone(comparing):
    app, chat_id = comparing("gone.gguf")
    app.chats.send(chat_id, "Hello")
    first, second = answers(app, chat_id)
    assert (first.finish_reason, second.model, second.state) == ("length", "gone.gguf", "failed")
    assert "no model “gone.gguf”" in second.error

    app.settings.update(models={"b.gguf": {"memory_budget": "1MiB"}})
    app.chats.change_setup(chat_id, {"second_model": "b.gguf"})
    app.chats.send(chat_id, "Again")
    first, second = answers(app, chat_id)
    assert first.finish_reason == "length" and "b.gguf" in second.error and "MiB" in second.error

    app.chats.change_setup(chat_id, {"second_model": "c.gguf"})
    app.models.backend().submit = lambda request: 1 / 0
    app.chats.send(chat_id, "Once more")
    first, second = answers(app, chat_id)
    assert (first.state, second.finish_reason) == ("failed", "length")
    assert app.chats.messages(chat_id)[-1].id == second.id  # there is nothing to go on from in the first
