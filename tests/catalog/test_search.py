import pytest

from plimsoll.catalog.hub import remote as hub_remote
from plimsoll.catalog.hub.search import MOST_RESULTS, HubModel
from plimsoll.core.errors import PlimsollError


def result(name, downloads, task, *tags, gated=False):
    return {"id": name, "downloads": downloads, "pipeline_tag": task, "tags": tags, "gated": gated}


def test_only_language_models_are_found_and_the_very_name_comes_first(quick_hub, runtime):
    quick_hub.search_results = [
        result("a/tern-embed", 900, "feature-extraction", "safetensors"),
        result("a/tern-paint-GGUF", 800, None, "gguf"),
        result("a/tern-lora", 700, "text-generation", "peft", "safetensors"),
        result("a/tern-onnx", 600, "text-generation", "onnx"),
        result("../<b>tern</b>", 550, "text-generation", "gguf"),
        result("a/tern-4bit", 50, "text-generation", "safetensors", "mlx"),
        result("a/tern-large", 500, "image-text-to-text", "safetensors", gated="manual"),
        result("b/Tern-GGUF", 5, None, "gguf", "conversational"),
    ]
    assert runtime.hub.search(" tern ") == [
        HubModel("b/Tern-GGUF", 5, False, "gguf"),
        HubModel("a/tern-large", 500, True, "safetensors"),
        HubModel("a/tern-4bit", 50, False, "mlx"),
    ]


@pytest.mark.parametrize(
    ("text", "sent"),
    [("a&limit=1#é", ["a&limit=1#é"]), ("https://huggingface.co/o/r/tree/main", ["o/r"]), ("", None)],
)
def test_the_text_stays_text_and_the_answer_is_bounded(quick_hub, runtime, text, sent):
    quick_hub.search_results = [result(f"o/m{n}", n, "text-generation", "gguf") for n in range(90)]
    assert len(runtime.hub.search(text)) == MOST_RESULTS
    assert (quick_hub.queries[-1].get("search"), quick_hub.queries[-1]["limit"]) == (sent, ["100"])


def test_a_mirror_without_search_or_a_sign_in_page_is_explained(quick_hub, runtime):
    with pytest.raises(PlimsollError, match=r"refused the search .* as owner/repo"):
        runtime.hub.search("tern")
    quick_hub.page = b"<html>Welcome to the hotel</html>"
    with pytest.raises(PlimsollError, match="sign-in page"):
        runtime.hub.search("tern")


def test_a_silent_hub_is_given_up_on(hub, runtime, monkeypatch):
    hub.shutdown()  # it still takes connections
    monkeypatch.setattr(hub_remote, "_PATIENCE_SECONDS", 0.2)
    with pytest.raises(PlimsollError, match="did not answer"):
        runtime.hub.search("tern")
