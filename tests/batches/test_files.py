import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.batches.results import OutputFormat, Result
from plimsoll.batches.rows import Row, parse_rows, read_text
from plimsoll.core.errors import PlimsollError


def prompts(text, name, column="prompt"):
    return [row.problem or row.prompt for row in parse_rows(text, name, column)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(tmp_path, encoding, ending):
    (tmp_path / "in.txt").write_bytes(ending.join(["Grüße ", "", "안녕\u2028!", ""]).encode(encoding))
    assert prompts(read_text(tmp_path / "in.txt"), "in.txt") == ["Grüße ", "", "안녕\u2028!"]


def test_a_legacy_encoding_is_refused_not_guessed(tmp_path):
    (tmp_path / "in.txt").write_bytes("one\nGrüße".encode("cp1252"))
    with pytest.raises(PlimsollError, match=r"line 2.*Save it as UTF-8"):
        read_text(tmp_path / "in.txt")


@pytest.mark.parametrize(
    "text",
    [
        'id,prompt\n1,"a, b"\n2,"c\nd"\n',
        'id;Prompt\n1;a, b\n\n;\n2;"c\nd"',
        'Export of 3 May\n\nid\t prompt \n1\ta, b\t\n2\t"c\nd"\n',
    ],
)
def test_tables_as_spreadsheets_save_them(text):
    assert prompts(text, "in.csv") == ["a, b", "c\nd"]


def test_a_column_named_like_an_option_sets_it_however_it_is_typed():
    (row,) = parse_rows("Prompt, Max New Tokens, seed, note\na, 5, , x", "in.csv", "prompt")
    assert row.sampling() == {"max_new_tokens": "5"}


def test_a_table_s_bad_rows_are_named_and_the_rest_are_read():
    rows = parse_rows('prompt\nHello, world\n"a"b\nfine\n', "in.csv", "prompt")
    assert [(row.line, bool(row.problem), row.prompt) for row in rows] == [
        (2, True, ""),
        (3, True, ""),
        (4, False, "fine"),
    ]


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        ("id,text\n1,a", "in.csv", "no column named “prompt”.*--column"),
        ('prompt\n"open\nswallowed\n', "in.csv", "opens on line 2"),
        (" \n", "in.txt", "no prompts"),
        ("[]", "in.json", "JSON Lines"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(text, name, words):
    with pytest.raises(PlimsollError, match=words):
        parse_rows(text, name, "prompt")


@pytest.mark.parametrize(
    "line",
    [
        "{",
        "[]",
        "{}",
        '{"prompt": 1}',
        '{"messages": []}',
        '{"messages": [{"role": "Human", "content": "a"}]}',
        '{"messages": [{"role": "user"}]}',
        "[" * 9999,
    ],
)
def test_a_bad_json_row_does_not_spoil_the_next(line):
    bad, good = parse_rows(f'{line}\n\n{{"prompt": "a"}}\n', "in.jsonl", "prompt")
    assert bad.problem and (good.line, good.prompt, good.problem) == (3, "a", None)


@given(st.text('prompt,;"\n\t{}:\\ \0'), st.sampled_from(["in.txt", "in.csv", "in.tsv", "in.jsonl"]))
def test_any_text_gives_rows_in_order_or_a_plain_error(text, name):
    try:
        lines = [row.line for row in parse_rows(f"prompt\n{text}", name, "prompt")]
    except PlimsollError as error:
        assert name in str(error)
    else:
        assert lines == sorted(set(lines))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from('\n\r\u2028",')))
def test_any_reply_is_one_record_in_each_format(text):
    row, result = Row(1, "p", fields={"text": "source"}), Result(text, [1])

    def written(name):
        form = OutputFormat(Path(name), [row])
        return form.header() + form.line(row, result)

    assert len(written("out.txt").splitlines()) == 1
    (line,) = written("out.jsonl").splitlines()
    assert json.loads(line) == {
        "input_text": "source",
        "text": text,
        "token_ids": [1],
        "finish_reason": "stop",
    }
    (record,) = csv.DictReader(io.StringIO(written("out.csv").removeprefix("\ufeff"), newline=""))
    assert (record["input_text"], record["text"]) == ("source", text)
