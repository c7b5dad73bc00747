import json
import os
import re
import signal
from contextlib import closing
from dataclasses import replace

import pytest

from plimsoll.app import App
from plimsoll.batches.instruction import instructed
from plimsoll.batches.rows import Row
from plimsoll.batches.run import Batch, BatchRun
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.options.batch import BatchOptions
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions
from tests.support.server import plimsoll
from tests.support.waiting import wait_for

ROWS = [
    Row(number + 1, f"Row {number} says", fields={"max_new_tokens": 9 - number % 7}) for number in range(20)
]
GREEDY = SamplingOptions(temperature=0)


@pytest.fixture(scope="module")
def loaded(tiny, tmp_path_factory):
    with closing(App(Folders.locate(tmp_path_factory.mktemp("data")))) as app:
        app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1))
        yield app


def run(app, output, on_stage=lambda stage: None, sampling=GREEDY, **options):
    told = []
    batch = Batch(ROWS, output, sampling, BatchOptions(**options))
    BatchRun(batch, app.models.backend(), app.renderer, Work(on_stage), told.append, app.extensions).run()
    return told


@pytest.fixture(scope="module")
def alone(loaded, tmp_path_factory):
    output = tmp_path_factory.mktemp("alone") / "out.jsonl"
    run(loaded, output, batch_rows=1)
    return output.read_text()


@pytest.fixture
def jobs(loaded, monkeypatch):
    """The prompt lengths of the jobs that were running as each was submitted."""
    backend, running, seen = loaded.models.backend(), {}, []
    submit, read = backend.submit, BatchRun._read

    def watched_submit(request):
        job = submit(request)
        running[job] = len(request.prompt)
        seen.append(list(running.values()))
        return job

    def watched_read(self, job, parser):
        try:
            return read(self, job, parser)
        finally:
            del running[job]

    monkeypatch.setattr(backend, "submit", watched_submit)
    monkeypatch.setattr(BatchRun, "_read", watched_read)
    return seen


def test_rows_run_together_within_each_limit_and_come_out_in_order(loaded, alone, tmp_path, jobs):
    assert [len(json.loads(line)["token_ids"]) for line in alone.splitlines()] == [
        9 - n % 7 for n in range(20)
    ]
    run(loaded, tmp_path / "rows.jsonl", batch_rows=3)
    assert 1 < max(map(len, jobs)) <= 3
    jobs.clear()
    run(loaded, tmp_path / "tokens.jsonl", batch_tokens=10)
    assert max(map(len, jobs)) > 1 and max(map(sum, jobs)) <= 10
    assert (tmp_path / "rows.jsonl").read_text() == (tmp_path / "tokens.jsonl").read_text() == alone
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rows.jsonl", "tokens.jsonl"]


def stop_halfway(stage):
    if stage.fraction >= 0.5:
        raise Cancelled("Stopped.")


def test_an_interrupted_run_resumes_with_only_the_rest(loaded, alone, tmp_path, jobs):
    output = tmp_path / "out.jsonl"
    with pytest.raises(Cancelled):
        run(loaded, output, stop_halfway, batch_rows=4)
    assert alone.startswith(output.read_text())
    with (tmp_path / "out.jsonl.progress").open("a") as journal:
        journal.write('[19, {"text": "cut o')
    jobs.clear()
    assert run(loaded, output) == ["Resuming: 10 of 20 rows were already done."]
    assert (len(jobs), output.read_text()) == (10, alone)


def test_results_of_other_options_are_never_mixed_in(loaded, alone, tmp_path):
    with pytest.raises(Cancelled):
        run(loaded, tmp_path / "out.jsonl", stop_halfway, SamplingOptions(temperature=2))
    assert "starts over" in run(loaded, tmp_path / "out.jsonl")[0]
    assert (tmp_path / "out.jsonl").read_text() == alone


def test_results_of_another_instruction_are_never_mixed_in(loaded, alone, tmp_path):
    with pytest.raises(Cancelled):
        run(loaded, tmp_path / "out.jsonl", stop_halfway, row_instruction="Shorten:")
    assert "starts over" in run(loaded, tmp_path / "out.jsonl")[0]
    assert (tmp_path / "out.jsonl").read_text() == alone


def test_an_instruction_is_a_prefix_or_leads_the_last_question():
    def said(*turns):
        return tuple({"role": role, "content": text} for role, text in turns)

    row = Row(1, "Hello")
    assert instructed(row, " ", can_chat=True) == row
    assert instructed(row, "Translate: ", can_chat=False) == Row(1, "Translate: Hello")
    assert instructed(row, "Translate:", can_chat=True).messages == said(("user", "Translate:\n\nHello"))
    earlier = [("user", "a"), ("assistant", "b")]
    chat = Row(1, messages=said(*earlier, ("user", "c")))
    assert instructed(chat, "Go:", can_chat=False).messages == said(*earlier, ("user", "Go:\n\nc"))
    unasked = Row(1, messages=said(("system", "s")))
    assert instructed(unasked, "Go", can_chat=True).messages == said(("system", "s"), ("user", "Go"))


def test_a_crash_is_not_blamed_on_the_rows(loaded, alone, tmp_path):
    backend = loaded.models.backend()
    backend.wait_until_ready()
    pid = backend.status().pid
    rows = [Row(1, "One", fields={"max_new_tokens": 1}), Row(2, "Two", fields={"ban_eos_token": True})]
    work = Work(lambda stage: stage.fraction and os.kill(pid, signal.SIGKILL))
    with pytest.raises(PlimsollError, match=r"(?s)SIGKILL.*again to resume"):
        BatchRun(
            Batch(rows, tmp_path / "out.txt", GREEDY, BatchOptions()),
            backend,
            loaded.renderer,
            work,
            print,
            loaded.extensions,
        ).run()
    assert len((tmp_path / "out.txt").read_text().splitlines()) == 1


def test_the_page_s_batch_reports_bad_rows_and_keeps_its_output(loaded, tmp_path):
    (tmp_path / "in.csv").write_text("prompt,max_new_tokens\nOne,2\nTwo,many\n")
    loaded.batches.start(tmp_path / "in.csv", "csv", BatchOptions())
    wait_for(lambda: not loaded.batches.view().running)
    view = loaded.batches.view()
    assert view.summary.startswith("1 of 2 rows are done. 1 failed.")
    assert view.notes[0].startswith("Line 3: max_new_tokens cannot be 'many'")
    assert view.output.name == "in-results.csv" and "cannot be 'many'" in view.output.read_text()


def test_the_command_answers_prompts_and_chats_and_goes_on_past_bad_rows(smollm_gguf, tmp_path):
    rows = [
        {"id": 7, "prompt": "One, two, three,", "max_new_tokens": 1},
        {"prompt": "word " * 600},
        {"messages": [{"role": "user", "content": "What is the capital of France?"}], "stop": "."},
    ]
    source, output = tmp_path / "in.jsonl", tmp_path / "new folder" / "out.jsonl"
    source.write_text("\n".join([*map(json.dumps, rows), "not json"]))
    flags = ["--temperature", 0, "--n-ctx", 256, "--threads", 1]
    result = plimsoll(
        "batch", "--model", smollm_gguf, "--input", source, "--output", output, *flags, data_dir=tmp_path
    )
    assert (result.returncode, result.stdout) == (1, f"{output}\n"), result.stderr
    assert (
        "Line 2: The prompt has 601 tokens" in result.stderr
        and "Line 4: It is not valid JSON" in result.stderr
    )
    records = [json.loads(line) for line in output.read_text().splitlines()]
    assert [(record["text"], record["finish_reason"]) for record in records] == [
        (" four", "length"),
        ("", "error"),
        ("The capital of France is Paris", "stop"),
        ("", "error"),
    ]
    assert records[0]["id"] == 7 and len(records[0]["token_ids"]) == 1
    assert not (tmp_path / "settings.yaml").exists() and not (tmp_path / "plimsoll.db").exists()


def test_the_input_is_never_overwritten(tmp_path):
    (source := tmp_path / "in.txt").write_text("a")
    result = plimsoll("batch", "--model", "m", "--input", source, "--output", source, data_dir=tmp_path)
    assert (result.returncode, source.read_text()) == (1, "a") and "other than the input" in result.stderr


def test_t5_translates_a_file_with_beams(tmp_path):
    source, output = tmp_path / "english.txt", tmp_path / "german.txt"
    source.write_text("The house is wonderful.\n\nThank you.\n")
    flags = ["--input", source, "--output", output, "--beam_size", 5, "--temperature", 0, "--threads", 1]
    flags += ["--row-instruction", "translate English to German:"]
    result = plimsoll("batch", "--model", "google-t5/t5-small", *flags, data_dir=tmp_path)
    assert result.returncode == 0, result.stderr
    assert output.read_text() == "Das Haus ist wunderbar.\n\nVielen Dank.\n"


def test_a_row_s_structure_binds_its_answer_and_not_its_reasoning(loaded, monkeypatch, tmp_path):
    backend = loaded.models.backend()
    model = backend.wait_until_ready()
    # This template opens the reasoning, which a random model never closes.
    template = (
        "{% for m in messages %}{{ m.content }}{% endfor %}{% if add_generation_prompt %}<think>{% endif %}"
    )
    thinker = replace(model, tokenizer=replace(model.tokenizer, chat_template=template + "{# </think> #}"))
    monkeypatch.setattr(backend, "wait_until_ready", lambda cancel=None: thinker)
    question = ({"role": "user", "content": "How many?"},)
    rows = [
        Row(1, "Count", fields={"regex": "[0-9]{3}"}),
        Row(2, messages=question, fields={"json_schema": {"type": "boolean"}}),
        Row(3, "Count", fields={"regex": "("}),
    ]
    batch = Batch(rows, tmp_path / "out.jsonl", GREEDY.updated({"max_new_tokens": 6}), BatchOptions())
    BatchRun(batch, backend, loaded.renderer, Work(), lambda notice: None, loaded.extensions).run()
    counted, thinking, bad = map(json.loads, batch.output.read_text().splitlines())
    assert re.fullmatch("[0-9]{3}", counted["text"])
    assert (thinking["text"], thinking["finish_reason"], len(thinking["token_ids"])) == ("", "length", 6)
    assert "unclosed group" in bad["error"]
