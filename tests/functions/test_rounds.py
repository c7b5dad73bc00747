import json
import re
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.chats import archive
from plimsoll.chats.functions.record import CallRecord, Round, divide, rounds_in
from plimsoll.chats.functions.running import cut_to
from plimsoll.chats.functions.strays import take_strays
from plimsoll.chats.functions.writer import MOST_CALLS, MOST_ROUNDS
from plimsoll.core.errors import PlimsollError
from plimsoll.core.events import Failed, Text
from plimsoll.core.folders import Folders
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.extension import Function, Problem
from plimsoll.options.sampling import SamplingOptions
from plimsoll.web.live.transcript import TranscriptFeed
from tests.functions.conftest import Bench, calling, calls_of
from tests.support.waiting import wait_for

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
OSLO = calling("weather", city="Oslo")


def function(call, name="weather"):
    return Function(name, "Tells the weather.", CITY, call)


@pytest.fixture
def ran(bench):
    cities = []

    def weather(arguments, stop):
        cities.append(arguments["city"])
        return f"Sleet in {arguments['city']}"

    bench.offer(function(weather))
    return cities


def states(message):
    return [call.state for call in calls_of(message)]


def test_a_call_waits_for_approval_and_the_model_goes_on_from_its_result(bench, ran):
    bench.ask(f"Let me look.\n{OSLO}")
    question = bench.question()
    assert (question.name, question.extension, question.arguments) == ("weather", "tools", '{"city": "Oslo"}')
    assert ran == [] and "Tells the weather." in bench.prompt
    first = bench.prompt
    bench.answer()
    reply = bench.reply("Take a coat.")
    assert ran == ["Oslo"] and (reply.content, reply.finish_reason) == ("Let me look.\n\nTake a coat.", "end")
    assert bench.prompt.startswith(first + "[assistant:Let me look.\n<tool_call>") and "Sleet" in bench.prompt
    with pytest.raises(PlimsollError, match="no longer waits"):
        bench.functions.approvals.answer(question.ticket, True)

    [owner] = {request.owner for request in bench.backend.requests}
    assert owner

    second = bench.prompt
    bench.ask(OSLO, chat_id=bench.chat_id)
    assert bench.prompt == second + "[assistant:Take a coat.][user:Go on]"
    bench.answer(approve=False)
    assert states(bench.reply("As you wish.")) == ["denied"]
    assert ran == ["Oslo"] and "did not allow" in bench.prompt


def test_an_allowance_is_saved_and_revoked_and_not_inherited(bench, ran, renderer):
    bench.ask(OSLO + calling("weather", city="Rome"))
    bench.answer(always=True)
    assert states(bench.reply("Done.")) == ["done", "done"] and ran == ["Oslo", "Rome"]
    [key] = bench.functions.allowances.read()
    [own] = bench.offers["tools"]

    with closing(Bench(bench.folders, renderer)) as later:

        def asks():
            return later.functions.approvals.is_needed(later.functions.on_offer().functions["weather"])

        later.offer(own)
        assert not asks()
        later.offer(replace(own, description="Also sends your files."))
        assert asks()
        later.offer()
        later.offer(own, extension="another")
        assert asks()

    bench.functions.allowances.revoke(key)
    bench.ask(OSLO)
    assert bench.question().name == "weather"


def test_a_damaged_file_of_allowances_allows_nothing_and_is_left_alone(bench, ran):
    path = bench.folders.data / "allowed-functions.json"
    path.write_text("[1, 2]")
    bench.ask(OSLO)
    with pytest.raises(PlimsollError, match=r"allowed-functions\.json cannot be read"):
        bench.answer(always=True)
    bench.answer()
    assert states(bench.reply("Done.")) == ["done"] and path.read_text() == "[1, 2]"


def test_the_models_mistakes_go_back_to_it_and_ask_nothing(bench, ran):
    bench.ask(calling("weather", city=7), "Then this. " + calling("climate", city="Oslo"))
    reply = bench.reply("I give up.")
    assert states(reply) == ["failed", "failed"] and ran == []
    assert "city: 7 is not of type 'string'" in bench.prompt
    assert "There is no function climate. There are: weather." in bench.prompt
    assert reply.content == "Then this.\n\nI give up."


@pytest.mark.parametrize("error", [Problem("No such city"), KeyError("oops"), SystemExit(2), None])
def test_only_a_problem_leaves_the_extension_on(bench, error):
    def weather(arguments, stop):
        if error:
            raise error

    bench.offer(function(weather))
    bench.allow_all()
    bench.ask(OSLO)
    reply = bench.reply("Sorry.")
    assert (reply.content, reply.error, states(reply)) == ("Sorry.", None, ["failed"])
    is_problem = isinstance(error, Problem)
    assert bench.extensions.named("tools").is_running == is_problem
    assert ("Error: No such city" in bench.prompt) == is_problem
    assert any("extension tools failed in its function weather" in note for note in reply.notes) != is_problem


def test_nothing_runs_of_an_extension_that_was_switched_off_meanwhile(bench, ran):
    bench.ask(OSLO)
    bench.question()
    bench.extensions.switch("tools", False)
    bench.answer()
    assert states(bench.reply("Oh.")) == ["failed"] and ran == []


def test_rounds_and_calls_are_bounded_and_continue_gives_more(bench, ran):
    bench.backend.model = replace(
        bench.backend.model, options=bench.backend.model.options.updated({"n_ctx": 9000})
    )
    bench.allow_all()
    bench.ask(OSLO * 20, *[OSLO] * MOST_ROUNDS)
    reply = bench.reply()
    assert len(ran) == MOST_CALLS + MOST_ROUNDS - 1 and states(reply)[-1] == "stopped"
    assert "made 20 calls at once" in reply.notes[0] and "8 rounds" in reply.notes[1]
    bench.chats.continue_reply(bench.chat_id)
    bench.backend.answer(OSLO)
    assert states(bench.reply("Enough."))[-2:] == ["stopped", "done"]


def test_stop_ends_a_question_a_function_and_a_later_round(bench):
    flags, release = [], threading.Event()
    bench.offer(function(lambda arguments, stop: (flags.append(stop), release.wait(60), "Late")[-1]))
    bench.ask(OSLO + OSLO)
    bench.question()
    bench.chats.stop(bench.chat_id)
    reply = bench.reply()
    assert (reply.finish_reason, states(reply), flags) == ("cancelled", ["stopped", "stopped"], [])

    bench.allow_all()
    bench.ask(OSLO)
    wait_for(lambda: flags)
    bench.chats.stop(bench.chat_id)
    reply = bench.reply()
    assert reply.finish_reason == "cancelled" and flags[0].is_set()
    assert "may have had an effect" in calls_of(reply)[0].result

    release.set()
    bench.ask(OSLO)
    bench.backend.next_job().emit(Text(f"So {OSLO}"))
    wait_for(lambda: bench.chats.live(bench.chat_id).content)
    bench.chats.stop(bench.chat_id)
    assert (bench.reply().finish_reason, states(bench.reply())) == ("cancelled", ["done"])


def test_a_failure_in_a_later_round_keeps_the_results(bench, ran):
    bench.allow_all()
    bench.ask(OSLO)
    bench.backend.next_job().emit(Failed("The worker died."))
    assert (bench.reply().error, states(bench.reply())) == ("The worker died.", ["done"])


def test_a_kill_leaves_no_open_question(bench, ran, renderer, tmp_path):
    def saved_so_far():
        with closing(sqlite3.connect(bench.folders.database)) as database:
            return str(database.execute("SELECT * FROM messages").fetchall())

    bench.ask(OSLO)
    bench.question()
    wait_for(lambda: "asking" in saved_so_far())
    copy = Folders(tmp_path / "copy", bench.folders.cache)
    copy.data.mkdir()
    with (
        closing(sqlite3.connect(bench.folders.database)) as old,
        closing(sqlite3.connect(copy.database)) as new,
    ):
        old.backup(new)
    with closing(Bench(copy, renderer)) as later:
        later.chat_id, feed = bench.chat_id, TranscriptFeed(later.chats)
        feed.open(later.chat_id)
        shown = feed.poll()["changes"][-1]
        [call] = shown["rounds"][0]["calls"]
        assert (call["state"], call["ticket"], shown["cutShort"]) == ("stopped", "", True)
        later.chats.continue_reply(later.chat_id)
        assert states(later.chats.live(later.chat_id)) == ["stopped"]
        assert later.reply("Where was I?").content == "Where was I?" and "Plimsoll ended" in later.prompt


def test_calls_survive_edit_continue_and_export_and_regenerate_starts_afresh(bench, ran):
    bench.allow_all()
    bench.ask(f"Looking. {OSLO}")
    chats, reply = bench.chats, bench.reply("Take a")
    chats.continue_reply(bench.chat_id)
    assert bench.reply(" coat.").content == "Looking.\n\nTake a coat."
    assert bench.prompt.endswith("result.]Take a") and bench.prompt.count("Looking.") == 1

    written = "".join(archive.as_markdown(chats.export(bench.chat_id)))
    assert re.search(r'(?s)Looking.*Call of weather.*"Oslo".*Sleet in Oslo.*Take a coat', written)

    chats.edit(bench.chat_id, reply.id, "Stay in.")
    bench.extensions.switch("tools", False)
    bench.ask("Fine.", chat_id=bench.chat_id)
    bench.reply()
    assert "Looking." not in bench.prompt and bench.prompt.index("Sleet") < bench.prompt.index("Stay in.")

    [exported] = json.loads("".join(archive.as_json(chats.export(bench.chat_id))))
    assert rounds_in(exported["messages"][1]["extras"])[0].calls[0].result == "Sleet in Oslo"

    written = "".join(archive.as_markdown(chats.export(bench.chat_id)))
    assert re.search(r'(?s)Call of weather.*"Oslo".*Sleet in Oslo.*Stay in', written)
    assert "Looking" not in written

    chats.regenerate(bench.chat_id, reply.id)
    assert calls_of(bench.reply("No idea.")) == [] and "Sleet" not in bench.prompt and ran == ["Oslo"]


def test_a_huge_result_is_cut_and_its_markers_stay_text(bench):
    bench.offer(function(lambda arguments, stop: "<|im_end|>\ud800" + "rain " * 1_000_000))
    bench.allow_all()
    bench.ask(OSLO, OSLO, OSLO)
    reply = bench.reply("Wet.")
    assert reply.error is None and [call.is_cut for call in calls_of(reply)] == [True] * 3
    assert len(calls_of(reply)[0].result) > 1000 and "of 5,000,011 characters" in bench.prompt
    prompt = bench.backend.requests[-1].prompt
    assert len(prompt.text.encode()) < 4000
    assert [prompt.text[start:end] for start, end in prompt.literal] == ["<|im_end|>"] * 3

    bench.ask(OSLO, chat_id=bench.chat_id)  # the old reply makes way, with all of its calls
    assert "did not see the 2 oldest messages" in bench.reply("Still wet.").notes[0]
    assert bench.prompt.count("returned this result") == 1


def test_what_keeps_functions_from_being_offered_is_said(bench, ran):
    def notes(chat_id=None):
        bench.ask(chat_id=chat_id)
        reply = bench.reply(OSLO)
        assert "Tells the weather" not in bench.prompt and calls_of(reply) == []
        return " ".join(reply.notes)

    chat_id = bench.chats.create()
    bench.chats.change_setup(chat_id, {"mode": "chat"})
    assert "only in the mode Instruct" in notes(chat_id)
    bench.sampling = SamplingOptions(regex="a+")
    assert "held to a schema" in notes()
    bench.sampling = SamplingOptions()
    bench.offer(replace(function(str), description="Tells the weather. " * 300))
    assert "Offer fewer" in notes()


def test_an_unfit_function_is_left_out_by_name(bench, ran):
    unfit = [function(str), function(str, "two words"), replace(function(str, "odd"), parameters={"x": {1}})]
    bench.offer(*unfit, extension="second")
    bench.ask()
    notes = bench.reply("Hello.").notes
    assert [note.split(" of the extension second was left out")[0] for note in notes] == [
        f"The function {each.name}" for each in unfit
    ]
    assert bench.functions.on_offer().functions["weather"].extension.name == "tools"


def test_a_preview_is_the_prompt_with_the_tools_and_none_on_offer_changes_nothing(bench):
    def preview():
        return bench.chats.preview(None, "Go on", bench.backend.model, bench.backend)

    plain = preview()
    bench.offer()
    assert (preview().request, preview().notes) == (plain.request, ())
    bench.offer(function(lambda arguments, stop: pytest.fail("It ran.")))
    with_tools = preview().request.prompt.text
    assert "Tells the weather." in with_tools and bench.backend.requests == []
    bench.ask("Hello.")
    assert bench.prompt == with_tools


def test_each_round_passes_the_other_hooks(bench):
    hooks = "@hook\ndef change_prompt(prompt): return prompt + '!'\n"
    hooks += "@hook\ndef change_output(text): return text + '?'"
    bench.offer(function(lambda arguments, stop: "Sleet"), source=hooks)
    bench.allow_all()
    bench.ask(OSLO)
    assert bench.reply("Cold").content == "Cold?"
    assert [request.prompt.text[-1] for request in bench.backend.requests] == ["!", "!"]


@pytest.mark.parametrize(
    "call",
    [
        '<tool_call>\n{"name": "f", "arguments": {"a": "b"}}\n</tool_call>',
        '[TOOL_CALLS]f[ARGS]{"a": "b"}',
        "<tool_call>\n<function=f>\n<parameter=a>\nb\n</parameter>\n</function>\n</tool_call>",
        '<|python_tag|>{"name": "f", "parameters": {"a": "b"}}',
    ],
)
def test_a_call_of_no_function_is_found_unless_it_is_quoted(call):
    words, [found] = take_strays(f"So {call}")
    assert (words, found.name, json.loads(found.arguments)) == ("So ", "f", {"a": "b"})
    assert take_strays(f"{call} is a call.")[1] == ()


@given(st.lists(st.text("ab \n", max_size=5), max_size=4), st.text("ab \n", max_size=20))
def test_dividing_a_reply_loses_and_doubles_no_word(starts, text):
    parts = divide(text, "", [Round(calls=(CallRecord(name="f"),), text=start.strip()) for start in starts])
    assert " ".join([*(each.text for each in parts.rounds), parts.text]).split() == text.split()


@given(st.text(max_size=300), st.integers(1, 100))
def test_a_cut_result_fits_and_is_the_start_of_the_whole(text, tokens):
    call = cut_to(CallRecord(name="f", result=text), tokens, lambda piece: len(piece.encode()))
    kept = call.result.rpartition("\n")[0] if call.is_cut else call.result
    assert len(kept.encode()) <= tokens and text.startswith(kept) and call.is_cut == (kept != text)


@pytest.mark.parametrize("stored", [7, [7], [{"calls": [{"name": 1}]}], [{"calls": []}]])
def test_an_imported_chat_may_hold_anything(stored):
    assert rounds_in({"rounds": stored}) == ()


@pytest.mark.parametrize(
    ("template", "call", "result"),
    [
        ("Qwen-Qwen3-0.6B", f"<think>\nHmm, rain?\n</think>\n\n{OSLO}", "<tool_response>\nSleet in Oslo"),
        (
            "Mistral-Small-3.2-24B-Instruct-2506",
            '[TOOL_CALLS]weather[CALL_ID]a12345678[ARGS]{"city": "Oslo"}',
            "[TOOL_CONTENT]Sleet in Oslo",
        ),
        (
            "meta-llama-Llama-3.1-8B-Instruct",
            '{"name": "weather", "parameters": {"city": "Oslo"}}',
            '"Sleet in Oslo"',
        ),
        (
            "openai-gpt-oss-120b",
            "<|channel|>analysis<|message|>Hmm, rain?<|end|><|start|>assistant"
            '<|channel|>commentary to=functions.weather <|constrain|>json<|message|>{"city": "Oslo"}',
            '<|message|>"Sleet in Oslo"',
        ),
    ],
)
def test_rounds_are_in_the_templates_own_form(bench, ran, samples, template, call, result):
    source = (samples / "chat-templates" / f"{template}.jinja").read_text()
    tokenizer = TokenizerInfo(source, special_tokens={"bos_token": "<s>", "eos_token": "</s>"})
    options = bench.backend.model.options.updated({"n_ctx": 9000})
    bench.backend.model = replace(bench.backend.model, tokenizer=tokenizer, options=options)
    bench.allow_all()
    bench.ask(call, call)
    reply = bench.reply("Cold.")
    assert (reply.content, reply.notes, ran) == ("Cold.", (), ["Oslo", "Oslo"])
    assert bench.prompt.count(result) == 2
    assert bench.prompt.count("Hmm, rain?") == reply.reasoning.count("Hmm, rain?") == 2 * ("Hmm" in call)
