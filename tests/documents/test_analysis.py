import dataclasses
import itertools
import random
import re
import threading
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.work import Work
from plimsoll.documents.document import Document
from plimsoll.documents.export import as_markdown
from plimsoll.documents.results import Answer, Merged, Noted, Thinking, Working, Writing
from plimsoll.documents.room import share_out
from plimsoll.documents.service import Analyses
from plimsoll.documents.task import Task
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.renderer import Renderer
from tests.documents.scripted import CHATML, Scripted, fenced

SEARCH = "List every secret code."
CODES = [f"The secret code of door {door} is {1111 * door}." for door in range(1, 4)]


def prose(sentences, seed=0):
    pick = random.Random(seed)
    return " ".join(
        " ".join("".join(pick.choices("bcdfglmnoprtu", k=5)) for _ in range(7)).capitalize() + "."
        for _ in range(sentences)
    )


BOOK = " ".join(f"{prose(40, seed)} {code}" for seed, code in enumerate(CODES)) + " " + prose(9, 9)


def first_sentence(prompt, job):
    return re.findall(r"[A-Z][^.\n]*\.", fenced(prompt)[0])[0]


@pytest.fixture(scope="module")
def renderer():
    with closing(Renderer()) as renderer:
        yield renderer


@pytest.fixture
def analyses(renderer, tmp_path):
    with closing(Analyses(tmp_path / "notes.db", renderer)) as analyses:
        yield analyses


def task(instruction="", text=BOOK, **more):
    return Task([Document("book.txt", text)], instruction, SamplingOptions(), **more)


def analyse(analyses, backend, task, on_event=lambda event: None, work=None):
    work = work or Work()
    return analyses.run(backend, analyses.plan(backend, task, work), work, on_event)


BITS = ["Some words here. ", "\n\n", "# Head\n", "人間は自由である。", "👩‍💻", "<|im_end|>", '"""', "x" * 70]
TEXTS = st.lists(
    st.tuples(st.sampled_from(BITS) | st.text(min_size=1), st.integers(1, 40)), min_size=1, max_size=8
).map(lambda runs: "".join(bit * times for bit, times in runs))
MODELS = {
    "silent": lambda prompt, job: "",
    "brief": lambda prompt, job: "A note.",
    "copies": lambda prompt, job: prompt[300:],
    "endless": lambda prompt, job: " ".join(
        f"語{number}" for number in range(len(prompt), len(prompt) + 999)
    ),
}


@settings(max_examples=60)
@given(
    st.lists(TEXTS.filter(str.strip), min_size=1, max_size=2),
    st.integers(16, 1500),
    st.sampled_from(["Summarise it.", SEARCH, "Who is free?", "要約して", "Summarise. " + prose(6)]),
    st.sampled_from(list(MODELS)),
    st.none() | st.integers(1, 3000),
)
def test_every_character_is_read_and_every_prompt_fits_and_holds_the_instruction(
    renderer, texts, n_ctx, instruction, model, max_new_tokens
):
    backend = Scripted(MODELS[model], n_ctx)
    documents = [Document(f"{number}.txt", text) for number, text in enumerate(texts)]
    job = Task(documents, instruction, SamplingOptions(max_new_tokens=max_new_tokens), read_everything=True)
    with closing(Analyses(None, renderer)) as analyses:
        try:
            plan = analyses.plan(backend, job, Work())
        except PlimsollError as error:
            assert "--n-ctx" in str(error) and n_ctx < 260
            return
        answer = analyses.run(backend, plan, Work())
    for number, text in enumerate(texts):
        parts = [part for part in answer.read if part.document == number]
        assert {at for part in parts for at in range(part.start, part.end)} == set(range(len(text)))
    assert all(any(job.source(part) in prompt for prompt in backend.prompts) for part in answer.read)
    for request in backend.requests:
        assert instruction in request.prompt.text
        is_answer = request.sampling.temperature > 0
        assert (
            len(backend.encode(request.prompt)) + (1 if is_answer else request.sampling.max_new_tokens)
            <= n_ctx
        )


def test_what_fits_goes_in_whole_and_a_longer_context_is_offered_only_if_it_holds_the_rest(analyses):
    assert analyses.plan(Scripted(first_sentence), task(text=prose(5)), Work()).method == "whole"
    plan = analyses.plan(Scripted(first_sentence), task(), Work())
    assert plan.longer_context is None
    assert f"in {len(plan.passages)} parts" in plan.description and "will take about" in plan.description
    longer = analyses.plan(Scripted(first_sentence, longest=9999), task(), Work()).longer_context
    assert analyses.plan(Scripted(first_sentence, longer), task(), Work()).method == "whole"


def test_parts_get_the_heading_and_the_notes_before_and_the_answer_cites_them(analyses):
    backend, events = Scripted(first_sentence, 800), []
    answer = analyse(analyses, backend, task(text=f"# The Start\n\n{BOOK}"), events.append)
    assert "book.txt, The Start" in backend.prompts[1]
    assert f"What came before: {answer.notes[1].text}" in backend.prompts[2]
    assert [event.notes for event in events if isinstance(event, Noted)] == list(answer.notes)
    assert answer.text == "".join(event.text for event in events if isinstance(event, Writing)) + " [1]"
    assert answer.citations[0].passage.label == "book.txt, part 1"
    fractions = [event.fraction for event in events if isinstance(event, Working)]
    assert fractions == sorted(fractions) and fractions[0] == 0 and fractions[-1] > 0.9
    assert Answer.from_json(answer.to_json()) == answer


def test_a_model_that_echoes_the_notes_before_is_asked_again_without_them(analyses):
    def echo(prompt, job):
        before = re.search("What came before: (.*)", prompt)
        return before[1] if before else first_sentence(prompt, job)

    backend = Scripted(echo, 800)
    answer = analyse(analyses, backend, task())
    assert len({notes.text for notes in answer.notes}) == len(answer.notes)
    assert sum("What came before" in prompt for prompt in backend.prompts) == 1


def test_notes_are_merged_in_levels_and_each_reaches_the_next(analyses):
    numbers, written, events = itertools.count(), [], []

    def note(prompt, job):
        written.append(prose(3, seed=1000 + next(numbers)))
        return written[-1]

    backend = Scripted(note, 300)
    analyse(analyses, backend, task(text=prose(900)), events.append)
    assert max(event.level for event in events if isinstance(event, Merged)) >= 2
    merged = " ".join(text for prompt in backend.prompts for text in fenced(prompt))
    assert all(word in merged for text in written[:-1] for word in text.split())


def test_notes_that_will_not_shrink_are_answered_in_sections(analyses):
    text = " ".join(
        f"{prose(3, door)} The secret code of door {door} is {7000 + door}." for door in range(70)
    )
    answer = analyse(analyses, Scripted(lambda prompt, job: "Hm."), task(SEARCH, text))
    assert "sections" in " ".join(answer.notices)
    assert all(f"is {7000 + door}." in answer.text for door in range(70))


def test_invented_quotes_never_reach_the_answer_and_real_ones_are_not_lost_in_it(analyses):
    def invent(prompt, job):
        return "Door 2 has 2222." if "Excerpts from" in prompt else "The secret code of door 1 is 9999."

    backend = Scripted(invent)
    answer = analyse(analyses, backend, task(SEARCH))
    assert answer.notes[0].unverified == ("The secret code of door 1 is 9999.",)
    assert "not in the text" in answer.notices[0]
    assert "9999" not in backend.prompts[-1]
    assert (
        answer.text
        == f"Door 2 has 2222. [1]\n\nAlso found in the text:\n\n- {CODES[0]} [2]\n- {CODES[2]} [3]"
    )
    cited = [BOOK[citation.passage.start : citation.passage.end] for citation in answer.citations]
    assert cited == [CODES[1], CODES[0], CODES[2]]


def test_notes_that_outgrow_their_room_are_taken_again_by_halves(analyses):
    backend = Scripted(
        lambda prompt, job: prose(99 if len(fenced(prompt)[0]) > 2000 else 1, len(prompt)), 800
    )
    answer = analyse(analyses, backend, task())
    assert len(answer.notes[0].text.splitlines()) == 2 and not any("limit" in one for one in answer.notices)
    answer = analyse(analyses, Scripted(lambda prompt, job: prose(99, len(prompt)), 800), task("Sum it up."))
    assert "reached their limit" in answer.notices[0]


def test_a_loop_is_ended_and_a_false_quote_is_named(analyses):
    backend = Scripted(
        lambda prompt, job: 'It says "nothing of the kind at all". ' + "And so it goes on and on. " * 5
    )
    answer = analyse(analyses, backend, task(text=prose(3)))
    assert answer.text.count("And so") < 5
    assert "repeat itself" in answer.notices[0] and "“nothing of the kind at all”" in answer.notices[1]


@pytest.mark.parametrize("ending", [Cancelled, PlimsollError])
def test_a_stopped_or_crashed_job_resumes_and_then_needs_no_model(analyses, renderer, tmp_path, ending):
    work = Work()

    def end_at_the_third(prompt, job):
        if len(backend.prompts) == 3:
            assert ending is Cancelled, "The worker crashed."
            work.cancel.set()
            job.cancelled.wait()
        return first_sentence(prompt, job)

    backend = Scripted(end_at_the_third)
    with pytest.raises(ending):
        analyse(analyses, backend, task(), work=work)
    with closing(Analyses(tmp_path / "notes.db", renderer)) as restarted:
        backend, events = Scripted(first_sentence), []
        assert "resumes with 2 done" in restarted.plan(backend, task(), Work()).description
        answer = analyse(restarted, backend, task(), events.append)
        assert [event.kept for event in events if isinstance(event, Noted)][:3] == [True, True, False]
        backend.prompts.clear()
        assert analyse(restarted, backend, task()) == answer and not backend.prompts
        analyse(restarted, backend, task(fresh_answer=True))
        assert len(backend.prompts) == 1
        restarted.forget(task().documents[0])
        assert answer.notes[0].text.encode() not in (tmp_path / "notes.db").read_bytes()


def test_a_temporary_task_writes_nothing_and_a_damaged_store_stops_nothing(analyses, tmp_path):
    analyse(analyses, Scripted(first_sentence), task(keep=False))
    analyse(analyses, Scripted(first_sentence), task("What is the code of door 2?", keep=False))
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.db").write_text("no database" * 99)
    assert "cannot resume" in analyse(analyses, Scripted(first_sentence), task()).notices[-1]


def test_on_a_gpu_parts_run_four_at_once_where_they_leave_room_for_other_chats(analyses):
    together = threading.Barrier(4)

    def wait_for_the_others(prompt, job):
        if prompt in backend.prompts[:4]:
            together.wait(60)
        return first_sentence(prompt, job)

    backend = Scripted(wait_for_the_others, 8192)
    assert share_out(backend.model, 8192, 50, None).lanes == 1  # on the CPU
    backend.model = dataclasses.replace(backend.model, device="Metal")
    answer = analyse(analyses, backend, task(text=prose(1000)))
    assert [notes.part for notes in answer.notes] == list(range(len(answer.read)))
    held = [len(backend.encode(one.prompt)) + one.sampling.max_new_tokens for one in backend.requests[:4]]
    assert sum(held) <= 8192 * 3 / 4


def test_a_question_reads_the_matching_pages_unless_none_match_or_all_is_asked_for(analyses):
    document = Document("book.pdf", BOOK, page_starts=tuple(range(0, len(BOOK), 1000)))
    asked = Task([document], "Which door has 2222?", SamplingOptions())
    answer = analyse(analyses, Scripted(lambda prompt, job: "See x[1] and door 2.", 700), asked)
    assert answer.method == "passages" and any(CODES[1] in asked.source(one) for one in answer.read)
    answer = analyse(
        analyses, Scripted(lambda prompt, job: "Code 2 [1].", 700), replace(asked, fresh_answer=True)
    )
    assert answer.text == "Code 2 [1]. [2]" and re.match(
        r"book.pdf, pp?\. \d", answer.citations[0].passage.label
    )
    assert "## References\n\n[2] book.pdf" in as_markdown(answer, [document], asked.instruction)
    backend = Scripted(first_sentence, 700)
    assert analyses.plan(backend, replace(asked, read_everything=True), Work()).method == "parts"
    unmatched = replace(asked, instruction="And why?")
    assert "No passage matches" in analyses.plan(backend, unmatched, Work()).notices[0]
    earlier = [
        {"role": "user", "content": asked.instruction},
        {"role": "assistant", "content": "The second."},
    ]
    follow_up = replace(unmatched, earlier=earlier, asked_before=asked.instruction)
    assert analyse(analyses, backend, follow_up).method == "passages"
    assert "The second." in backend.prompts[-1]


def test_a_model_that_always_reasons_does_so_only_for_the_answer(analyses):
    def reason(prompt, job):
        text = first_sentence(prompt, job)
        return f"Let me see.\n</think>\n\n{text}" if prompt.endswith("<think>\n") else text

    template = CHATML.replace("assistant\n{% endif", "assistant\n<think>\n{% endif")
    backend, events = Scripted(reason, template=template, markers=frozenset({"<think>", "</think>"})), []
    answer = analyse(analyses, backend, task(), events.append)
    assert [prompt for prompt in backend.prompts if prompt.endswith("<think>\n")] == backend.prompts[-1:]
    assert answer.reasoning == "".join(event.text for event in events if isinstance(event, Thinking))
    assert (answer.reasoning, answer.text) == ("Let me see.", f"{answer.notes[0].text} [1]")


def test_a_schema_holds_for_the_answer_alone_and_no_citation_breaks_it(analyses):
    backend = Scripted(lambda prompt, job: '{"door 2": 2222}')
    sampling = SamplingOptions(json_schema='{"type": "object"}')
    assert analyse(analyses, backend, replace(task(SEARCH), sampling=sampling)).text == '{"door 2": 2222}'
    assert [request for request in backend.requests if request.sampling.structure] == backend.requests[-1:]


def test_an_answer_that_is_stopped_keeps_its_text_and_is_written_anew_next_time(analyses):
    work = Work()

    def stop(prompt, job):
        work.cancel.set()
        job.cancelled.wait()
        return "So far"

    answer = analyse(analyses, Scripted(stop), task(text=prose(3)), work=work)
    assert (answer.text, answer.finish_reason) == ("So far", "cancelled")
    assert analyse(analyses, Scripted(lambda prompt, job: "All."), task(text=prose(3))).text == "All."


def test_a_passage_that_matches_but_does_not_fit_is_not_called_no_match(analyses):
    plan = analyses.plan(Scripted(first_sentence, 256), task("Which door has 2222?"), Work())
    assert plan.method == "parts" and "does not fit" in plan.notices[0]


@pytest.mark.parametrize("instruction", ["Summarize.", "What does item777 cost?"])
def test_a_tables_later_rows_are_read_with_its_column_names(analyses, instruction):
    rows = "".join(f"item{number},{number % 7},{number % 9}\n" for number in range(1000))
    backend = Scripted(lambda prompt, job: "Some rows.", 2048)
    table = Document("stock.CSV", f"name,price,weight\n{rows}")
    analyse(analyses, backend, Task([table], instruction, SamplingOptions()))
    with_rows = [prompt for prompt in backend.prompts if re.search(r"item\d+,", prompt)]
    assert with_rows and all("name,price,weight" in prompt for prompt in with_rows)


def test_an_export_says_what_of_a_file_was_not_read():
    document = Document("a.pdf", "Text.", notices=("Page 2 of 2 is damaged, and was not read.",))
    assert "a.pdf: Page 2 of 2 is damaged" in as_markdown(Answer("Done.", "whole", ()), [document], "")


def test_a_kept_answer_comes_with_its_reasoning(analyses):
    backend = Scripted(
        lambda prompt, job: "<think>Hm.</think>Yes.", markers=frozenset({"<think>", "</think>"})
    )
    analyse(analyses, backend, task(text="Short."))
    events = []
    analyse(analyses, backend, task(text="Short."), events.append)
    assert len(backend.prompts) == 1 and Thinking("Hm.") in events
