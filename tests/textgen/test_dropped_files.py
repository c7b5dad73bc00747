from contextlib import closing

import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.prompt import TokenizerInfo
from plimsoll.options.grammar_files import GrammarFiles
from plimsoll.prompts.renderer import Renderer
from plimsoll.prompts.template_choices import read_template
from plimsoll.textgen.importing.notebook_texts import take_dropped_prompts
from tests.textgen.installs import write

ROLES = {"S": "system", "Q": "user", "A": "assistant"}
ALPACA = (
    "<s>Below is an instruction that describes a task. "
    "Write a response that appropriately completes the request.\n\n"
)


@pytest.fixture(scope="module")
def render():
    with closing(Renderer()) as renderer:

        def render(path, texts):
            tokenizer = TokenizerInfo(read_template(path), {"bos_token": "<s>", "eos_token": "</s>"})
            chat = renderer.render(
                tokenizer, [{"role": ROLES[text[0]], "content": text} for text in texts.split()]
            )
            assert not chat.failure
            return chat.prompt.text

        yield render


@pytest.mark.parametrize(
    ("file", "texts", "expected"),
    [
        (
            "turn-form/Alpaca",
            "Q1 A1 Q2",
            f"{ALPACA}### Instruction:\nQ1\n\n### Response:\nA1\n\n### Instruction:\nQ2\n\n### Response:\n",
        ),
        ("turn-form/Alpaca", "S1 Q1", f"{ALPACA}### Instruction:\nS1\n\nQ1\n\n### Response:\n"),
        (
            "turn-form/Llama-v2",
            "Q1 A1 Q2",
            "<s>[INST] <<SYS>>\nAnswer the questions.\n<</SYS>>\n\nQ1 [/INST] A1 </s><s>[INST] Q2 [/INST]",
        ),
        ("turn-form/Llama-v2", "S1 Q1 Q2", "<s>[INST] <<SYS>>\nS1\n<</SYS>>\n\nQ1\n\nQ2 [/INST]"),
        ("jinja-form/Mistral", "Q1 A1 Q2", "<s>[INST] Q1 [/INST]A1</s>[INST] Q2 [/INST]"),
    ],
)
def test_templates_of_both_forms(render, samples, file, texts, expected):
    assert render(samples / f"textgen/instruction-templates/{file}.yaml", texts) == expected


def test_the_two_forms_of_one_template_write_the_same(render, samples):
    old, new = (
        samples / f"textgen/instruction-templates/{form}-form/ChatML.yaml" for form in ("turn", "jinja")
    )
    assert render(old, "S1 Q1 A1 Q2") == render(new, "S1 Q1 A1 Q2")
    assert render(old, "S1 Q1").startswith("<|im_start|>system\nS1")
    assert "A0" in render(old, "S1 A0 Q1")  # a greeting


def test_a_turn_template_s_text_is_not_jinja(render, tmp_path):
    write(
        tmp_path,
        {
            "t.yaml": """user: '{{ 7*7 }} "é🙂\\ %}'\n"""
            "turn_template: <|user|><|user-message|>:<|bot-message|>"
        },
    )
    assert render(tmp_path / "t.yaml", "Q1") == '<s>{{ 7*7 }} "é🙂\\ %}Q1:'
    with pytest.raises(PlimsollError, match=r"bad\.yaml.*bot-message"):
        read_template(write(tmp_path, {"bad.yaml": "turn_template: <|user-message|>"}) / "bad.yaml")


def test_grammars(samples, tmp_path):
    theirs = GrammarFiles(samples / "textgen")
    assert theirs.names() == ["json.gbnf", "list.gbnf"]
    assert all(theirs.read(name).startswith("root") for name in theirs.names())
    ours = GrammarFiles(
        write(tmp_path, {"grammars/bad.gbnf": "root ::= missing", "secret.gbnf": 'root ::= "a"'})
    )
    with pytest.raises(PlimsollError, match=r"bad\.gbnf cannot be used.*missing"):
        ours.read("bad.gbnf")
    with pytest.raises(PlimsollError, match="no longer in"):
        ours.read("../secret.gbnf")


def test_a_prompt_file_becomes_a_document_once(app, folders):
    write(folders.data, {"prompts/QA.txt": "Q: Café?\r\nA:\r\n".encode("utf-16"), "prompts/empty.txt": ""})
    assert take_dropped_prompts(folders)
    [listed] = app.notebook.list()
    assert (listed.title, app.notebook.document(listed.id).view().text) == ("QA", "Q: Café?\nA:")
    app.notebook.delete(listed.id)
    assert not take_dropped_prompts(folders)
    assert app.notebook.list() == []
