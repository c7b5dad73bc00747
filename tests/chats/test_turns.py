import contextlib
import itertools
import random
from dataclasses import replace
from functools import partial

import pytest

from plimsoll.characters.library import Library
from plimsoll.chats.message import Message
from plimsoll.chats.planning import Turn
from plimsoll.chats.service import Chats
from plimsoll.chats.setup import ChatSetup, cast_for, setup_for_new_chats
from plimsoll.chats.story import Stories
from plimsoll.chats.turn import plan_turn
from plimsoll.core.errors import ContextOverflow, PlimsollError
from plimsoll.core.events import Done, Text, Usage
from plimsoll.options.load import LoadOptions
from plimsoll.options.parameters import Sampling
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.renderer import Renderer
from tests.characters.cards import SEFA

TEMPLATE = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</>{% endfor %}"
TEMPLATE += "{% if add_generation_prompt %}<assistant>{% endif %}"
CAST = {"character": "Sefa Quill", "persona": "Ann"}
SETTING = "Sefa Quill draws maps of rivers that move.\n\nAbout Ann: Ann is lost."


@pytest.fixture(scope="module")
def renderer():
    with contextlib.closing(Renderer()) as renderer:
        yield renderer


@pytest.fixture
def library(tmp_path):
    library = Library(tmp_path)
    library.characters.save(None, SEFA)
    library.personas.save(None, {"name": "Ann", "user_bio": "{{user}} is lost."})
    return library


@pytest.fixture
def plan(backend, renderer, library):
    """The puppet's tokens are bytes."""
    tokenizer = replace(backend.model.tokenizer, chat_template=TEMPLATE)
    backend.model = replace(backend.model, tokenizer=tokenizer, options=LoadOptions(n_ctx=1600))

    def plan(texts, kind="reply", begun="", pinned=(), **setup):
        roles = itertools.cycle(["user", "assistant"])
        branch = [Message(id, next(roles), text, pinned=id in pinned) for id, text in enumerate(texts, 1)]
        turn = Turn(
            "chat", kind, branch, ChatSetup(**setup), SamplingOptions(), backend.model, backend, begun
        )
        return plan_turn(turn, renderer, library)

    return plan


def prompt(plan):
    return plan.request.prompt.text


def long_chat(count):
    return [f"Message {number} goes on for a little while." for number in range(count)]


def test_instruct_gives_the_system_prompt_as_typed(plan):
    made = plan(["Hi"], system_prompt="Keep <user> tags.")
    assert prompt(made) == "<system>Keep <user> tags.</><user>Hi</><assistant>"


def test_instruct_with_a_character(plan):
    assert prompt(plan(["Hi"], system_prompt="Be brief.", **CAST)) == (
        "<system>Be brief.\n\nYou are Sefa Quill, in a conversation with Ann. Speak as Sefa Quill, and only "
        f"as Sefa Quill.\n\n{SETTING}</><user>Hi\n\n[Stay in character.]</><assistant>"
    )


def test_chat_is_a_transcript_whose_markers_stay_text(plan):
    made = plan(["Hi", "Hello", "Bye"], mode="chat", **CAST)
    text = f"{SETTING}\n\nAnn: Hi\nSefa Quill: Hello\nAnn: Bye\n\n[Stay in character.]\nSefa Quill:"
    assert prompt(made) == text
    assert made.request.prompt.literal == ((0, len(text)),)
    assert made.request.sampling.stop == ("\nAnn:", "\nSefa Quill:")


def test_chat_instruct_asks_for_one_more_line(plan):
    made = plan(["Hi", "Hello", "Bye"], mode="chat-instruct", persona="Ann")
    assert prompt(made).endswith("\n\nAnn: Hi\nAssistant: Hello\nAnn: Bye</><assistant>Assistant:")
    assert "\nAnn:" in made.request.sampling.stop


@pytest.mark.parametrize(("mode", "gap"), [("instruct", ""), ("chat", " "), ("chat-instruct", " ")])
def test_a_begun_reply_follows_its_original_prompt_unchanged(plan, mode, gap):
    begun = "First:\n\n- one " + "and on " * 20
    for length in range(21, 41, 2):
        original = prompt(plan(long_chat(length), mode=mode))
        assert prompt(plan(long_chat(length), "continue", begun, mode=mode)) == original + gap + begun


def test_old_turns_make_way_for_a_reply_that_filled_the_context(plan):
    made = plan(long_chat(19), "continue", "word " * 150)
    assert made.unseen
    assert len(prompt(made)) <= 1200
    assert plan(long_chat(19)).unseen == ()


@pytest.mark.parametrize(
    ("mode", "begun", "ending"),
    [
        ("instruct", "", "Hello</><user>"),
        ("instruct", "I think ", "Hello</><user>I think "),
        ("chat", "", "Hello\nAnn:"),
        ("chat-instruct", "I", "Hello</><assistant>Ann: I"),
    ],
)
def test_impersonating_opens_the_users_turn(plan, mode, begun, ending):
    assert prompt(plan(["Hi", "Hello"], "impersonate", begun, mode=mode, persona="Ann")).endswith(ending)


@pytest.mark.parametrize("mode", ["instruct", "chat", "chat-instruct"])
def test_lore_and_the_note_change_nothing_before_the_newest_message(plan, mode):
    plain = prompt(plan(["Hi", "Hello", "Where is the Amble?"], mode=mode, **CAST))
    noted = prompt(plan(["Hi", "Hello", "Where is the Amble?"], mode=mode, authors_note="Rain.", **CAST))
    earlier = prompt(plan(["Hi"], mode=mode, **CAST))
    shared, _, late = noted.partition("Where is the Amble?")
    assert late.startswith("\n\n[The Amble changes its bed every spring.]\n[Rain.]\n[Stay in character.]")
    assert plain.startswith(shared)
    assert shared.startswith(earlier.partition("\n\n[Stay")[0])
    assert "Amble" not in earlier
    assert "Never in a prompt" not in noted


def test_what_stays_when_a_chat_outgrows_the_context(plan):
    texts = long_chat(101)
    made = plan(texts, pinned={4}, system_prompt="Rules.", story="It rained.")
    assert prompt(made).startswith(f"<system>Rules.\n\nThe story so far:\nIt rained.</><assistant>{texts[3]}")
    assert made.unseen == tuple(id for id, text in enumerate(texts, 1) if text not in prompt(made))
    assert 101 not in made.unseen


def test_a_message_that_cannot_fit_is_refused_whole(plan):
    with pytest.raises(ContextOverflow):
        plan(["x" * 1600])


def test_a_missing_character_opens_but_does_not_answer(plan, library):
    library.characters.delete("Sefa Quill")
    assert cast_for(ChatSetup(**CAST), library).user.name == "Ann"
    with pytest.raises(PlimsollError, match=r"Sefa Quill.* no longer.*Set-up"):
        plan(["Hi"], **CAST)


def test_new_chats_forget_a_deleted_persona(library):
    assert setup_for_new_chats({"persona": "Ann"}, library).persona == "Ann"
    assert setup_for_new_chats({"persona": "Bo", "mode": "chat"}, library) == ChatSetup(mode="chat")


@pytest.mark.parametrize(
    "changes", [{"mode": "opera"}, {"colour": "red"}, {"story": 5}, {"story_covers": -1}]
)
def test_a_wrong_setup_is_refused_by_name(changes):
    with pytest.raises(PlimsollError, match=next(iter(changes))):
        ChatSetup().updated(changes)


@pytest.fixture
def folding(plan, backend, renderer, library, database):
    """A chat of 80 messages, of which the first is longer than the context."""
    planner = partial(plan_turn, renderer=renderer, library=library)
    sampling = Sampling(SamplingOptions())
    with contextlib.closing(Chats(database, lambda: backend, planner, lambda model: sampling)) as chats:
        chat = chats.create(ChatSetup(story="Mine."))
        with chats._changing(chat) as stored:
            texts = zip(itertools.cycle(["user", "assistant"]), ["ab " * 900, *long_chat(79)])
            stored.add_copies(None, [Message(0, role, text) for role, text in texts])
        yield chats, chat, Stories(chats, lambda: backend, renderer, library)


def test_folding_reads_all_that_has_left_and_can_be_undone(folding, backend, until):
    chats, chat, stories = folding
    submit = backend.submit

    def answer_at_once(request):
        job = submit(request)
        job.emit(Text("A summary of some length, which adds up. And a cut senten"))
        job.emit(Done("length", Usage(), seed=1))
        return job

    backend.submit = answer_at_once
    stories.fold(chat)
    until(lambda: not stories.folding(chat).stage)
    assert stories.folding(chat).error is None
    setup, read = chats.setup(chat), [request.prompt.text for request in backend.requests]
    assert setup.story.endswith("adds up.")
    assert setup.story_covers >= len(chats.preview(chat, "", backend.model, backend).unseen) > 40
    assert all(any(text in each for each in read) for text in long_chat(setup.story_covers - 1))
    assert sum(each.count("ab") for each in read) >= 897  # a half may end inside a word
    assert all(len(each.prompt.text) + each.sampling.max_new_tokens < 1600 for each in backend.requests)
    stories.undo(chat)
    assert chats.setup(chat) == ChatSetup(story="Mine.")


def test_a_fold_gives_way_to_an_edit_and_to_stop(folding, backend, until):
    chats, chat, stories = folding
    chats.change_setup(chat, {"story_covers": 1})
    stories.fold(chat)
    until(lambda: backend.requests)
    chats.change_setup(chat, {"story": "Edited."})
    backend.answer("A summary.")
    assert "edited meanwhile" in until(lambda: stories.folding(chat).error)
    stories.fold(chat)
    job = backend.next_job()
    stories.stop(chat)
    job.emit(Text("More"))
    until(lambda: not stories.folding(chat).stage)
    assert job.cancelled.is_set()
    assert chats.setup(chat).story == "Edited."


def test_a_prompts_history_follows_every_kind_of_change(folding, backend, until):
    chats, chat, _ = folding
    chance = random.Random(3)

    def answered(start):
        start()
        backend.answer(f"Answer {chance.random()}")
        until(lambda: chats.live(chat) is None)

    changes = [
        lambda one: answered(lambda: chats.send(chat, "More")),
        lambda one: answered(lambda: chats.regenerate(chat, one.id)),
        lambda one: one.role == "assistant" and answered(lambda: chats.continue_reply(chat, one.id)),
        lambda one: answered(lambda: chats.edit_and_send(chat, one.id, "Resent")),
        lambda one: chats.edit(chat, one.id, f"Edited {chance.random()}"),
        lambda one: chats.pin_message(chat, one.id, not one.pinned),
        lambda one: chats.delete_message(chat, one.id),
        lambda one: chats.select(chat, chance.choice(one.versions)),
    ]
    for _ in range(80):
        chance.choice(changes)(chance.choice(chats.messages(chat)[-3:]))
        kept, read = (
            [replace(each, versions=()) for each in way(chat)] for way in (chats.history, chats.messages)
        )
        assert kept == read
