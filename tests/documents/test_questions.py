import pytest

from plimsoll.core.work import Work
from plimsoll.documents.citing import Citer, Evidence
from plimsoll.documents.document import Document
from plimsoll.documents.intent import intent_of
from plimsoll.documents.quotes import check_copied, check_quoted
from plimsoll.documents.reading import read_file
from plimsoll.documents.retrieval import Index
from plimsoll.documents.task import Passage


def best(document, question, embeddings=None):
    found = Index([document], Work()).search(question, "", embeddings, Work())
    return [document.text[start:end] for _, start, end in found]


@pytest.mark.parametrize(
    ("name", "question", "words"),
    [
        ("alice.txt", "What was written on the label of the bottle?", "DRINK ME"),
        ("udhr-eng.txt", "Who may seek asylum?", "asylum from persecution"),
        ("udhr-deu.txt", "Darf jemand gefoltert werden oder Folter erleiden?", "der Folter"),
        ("udhr-jpn.txt", "奴隷について何と書いてありますか？", "奴隷"),
        ("udhr-kor.txt", "노예에 대해 뭐라고 하나요?", "노예"),
    ],
)
def test_the_best_passage_holds_the_answer(samples, name, question, words):
    assert words in best(read_file(samples / "documents" / name), question)[0]


def test_a_chinese_word_of_one_or_two_characters_is_found():
    document = Document(
        "a.txt", "今天天气很好，我们去公园散步。" * 60 + "那只猫叫小白。" + "会议在下午开始。" * 60
    )
    assert "小白" in best(document, "猫在哪里")[0]


@pytest.mark.parametrize(
    "question", ['"', "a AND OR NOT (", "terms:* NEAR(", "?", "'; DROP TABLE passages --"]
)
def test_a_question_is_never_query_syntax(question):
    assert best(Document("a.txt", "Nothing here."), question) == []


def test_an_embedding_model_finds_what_shares_no_word(app, samples, minilm_gguf, monkeypatch):
    app.folders.models.mkdir(parents=True, exist_ok=True)
    (app.folders.models / "mini.gguf").symlink_to(minilm_gguf)
    monkeypatch.setattr(app.embeddings, "default_name", lambda: "mini.gguf")  # which starts the sooner
    text = (samples / "documents" / "udhr-eng.txt").read_text()
    # The Korean takes more tokens than the model holds, and must be embedded in pieces.
    document = Document("a.txt", text[-5000:] + "\n\n" + "모든 인간은 자유롭다. " * 60)
    assert best(document, "Vacations?") == []
    assert "holidays with pay" in best(document, "Vacations?", app.embeddings)[0]


@pytest.mark.parametrize(
    ("intent", "instructions"),
    [
        ("question", ["Who stole the tarts?", "when is the rent due", "Wer ist Alice?", "猫は誰ですか"]),
        ("question", ["Can you tell me who signed it?", "What does it say about torture?", "누가 왔나요"]),
        (
            "search",
            ["List every date.", "What are all the codes?", "How many times is tea served?", "列出所有人名"],
        ),
        (
            "overview",
            ["", "Summarise this", "What is this document about?", "What are the main points?", "tl;dr"],
        ),
        (
            "overview",
            ["Could you proofread this?", "要約してください", "이 글을 요약해 줘", "Fasse den Text zusammen"],
        ),
    ],
)
def test_a_question_is_told_from_a_request_about_the_whole(intent, instructions):
    assert [intent_of(instruction) for instruction in instructions] == [intent] * len(instructions)


SOURCE = (
    "It rained all day. The vault\nopens with “4821”, said Mr. Lee. "
    "The fee is 12.5 pounds a week. 猫の名前は小白です。"
)


@pytest.mark.parametrize(
    ("notes", "checked"),
    [
        ('1. "the vault opens with 4821"', "- The vault opens with “4821”, said Mr. Lee."),
        ("The secret code is 4821.", "- The vault opens with “4821”, said Mr. Lee."),
        ("猫の名前は小白です", "- 猫の名前は小白です。"),
        ("The vault opens with 4822.", ""),
        ("The vault opens with 48", ""),
        ("The fee is 125 pounds a week.", ""),
        ("There is no secret code in this text.", ""),
    ],
)
def test_a_copied_sentence_becomes_the_sources_own_or_is_refused(notes, checked):
    result = check_copied(notes, SOURCE, "List every secret code.")
    assert (result.text, result.unverified) == (checked, () if checked else (notes,))


def test_a_false_quote_in_a_summary_loses_its_marks():
    result = check_quoted('Lee says "the vault opens with 4821" and "the door is always open".', SOURCE)
    assert result.text == 'Lee says "the vault opens with 4821" and the door is always open.'
    assert [SOURCE[start:end] for start, end in result.spans] == ["The vault\nopens with “4821"]
    assert result.unverified == ("the door is always open",)


def test_citations_follow_what_is_supported_and_leave_code_and_tables_whole():
    texts = ["The Queen baked tarts.", "The Knave stole them."]
    evidence = [Evidence(Passage(0, at, at + 1, None, ""), text) for at, text in enumerate(texts)]
    answer = "1. The Knave stole. Pigs can fly.\n```\nQueen baked\n```\n| Queen | tarts |"
    assert Citer(evidence, "Who?", answer).marked_answer() == (
        "1. The Knave stole. [1] Pigs can fly.\n```\nQueen baked\n```\n| Queen | tarts [2] |"
    )
