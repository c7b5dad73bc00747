"""Embeddings, against the recipe on the model's card: mean pooling of transformers' output, normalised."""

import json
import os
import signal
import threading
from contextlib import closing

import numpy as np
import pytest

from plimsoll.app import App
from plimsoll.catalog.hub.files import files_to_fetch
from plimsoll.catalog.hub.hub_id import HubId
from plimsoll.core.errors import BadInput, Cancelled, InputTooLong, NoModel, PlimsollError
from plimsoll.core.folders import Folders
from plimsoll.core.work import Work
from plimsoll.options.load import LoadOptions
from tests.conftest import CACHE, MINILM
from tests.support.waiting import wait_for

TEXTS = ["The ship lay at the quay.", "Hi", "Naïve café, 日本語!\n  Two  spaces", "word " * 200, "Last one"]


@pytest.fixture(scope="module")
def shared(tmp_path_factory, minilm_gguf):
    folders = Folders(data=tmp_path_factory.mktemp("data"), cache=CACHE)
    folders.models.mkdir()
    (folders.models / "mini.gguf").symlink_to(minilm_gguf)
    with closing(App(folders, LoadOptions(threads=1))) as app:
        yield app


@pytest.fixture(scope="module")
def token_vectors(minilm_folder):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(minilm_folder)
    network = transformers.AutoModel.from_pretrained(minilm_folder).requires_grad_(False)
    return lambda text: network(**tokenizer(text, return_tensors="pt"))[0][0].numpy()


def unit(vector):
    return vector / np.linalg.norm(vector)


def variant(source, folder, modules, **files):
    """The model with other modules. `files` has the JSON for each module's folder, or for a file."""
    folder.mkdir(parents=True)
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in modules]
    for name, content in (files | {"modules.json": listed}).items():
        path = folder / name if name.endswith(".json") else folder / name / "config.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(content))
    for file in source.iterdir():
        if file.is_file() and not (folder / file.name).exists():
            (folder / file.name).symlink_to(file)
    return folder


@pytest.mark.parametrize(("name", "limit", "tolerance"), [(MINILM, 256, 1e-6), ("mini.gguf", 512, 1e-3)])
def test_the_vectors_equal_the_reference_and_nothing_is_cut_short(
    shared, token_vectors, name, limit, tolerance
):
    reference = [token_vectors(text) for text in TEXTS]
    embedded = shared.embeddings.embed(TEXTS + TEXTS[:2] * 40, name)
    assert (embedded.model, embedded.vectors.shape) == (name, (85, 384))
    expected = [unit(rows.mean(0)) for rows in reference + reference[:2] * 40]
    np.testing.assert_allclose(embedded.vectors, expected, atol=tolerance)
    assert shared.embeddings.count(TEXTS, name) == [len(rows) for rows in reference]
    by_ids = shared.embeddings.embed([[101, 7632, 102]], name)
    assert by_ids.tokens == 3 and np.allclose(by_ids.vectors, expected[1], atol=tolerance)

    assert (
        shared.embeddings.limit(name) == shared.embeddings.embed(["a " * (limit - 2)], name).tokens == limit
    )
    with pytest.raises(InputTooLong, match=f"Input 1 has {limit + 1} tokens.* at most {limit}"):
        shared.embeddings.embed(["Hi", "a " * (limit - 1)], name)


def test_bad_input_and_a_crash_leave_it_working(shared):
    for inputs in ([], ["Hi", ""], [[]], [[30522]], [[-1]]):
        with pytest.raises(BadInput):
            shared.embeddings.embed(inputs, "mini.gguf")
    stopped = threading.Event()
    stopped.set()
    with pytest.raises(Cancelled):
        shared.embeddings.embed(TEXTS, "mini.gguf", stopped)
    before = shared.embeddings.embed(["half a pair \ud800, and \0"], "mini.gguf").vectors
    (worker,) = [each for each in shared.engine.guests() if each.status().name == "mini.gguf"]
    os.kill(worker.status().pid, signal.SIGKILL)
    wait_for(lambda: worker not in shared.engine.guests(), "the monitor to drop the crashed worker")
    assert (shared.embeddings.embed(["half a pair \ud800, and \0"], "mini.gguf").vectors == before).all()


def test_it_is_not_offered_for_chat_and_a_newcomer_does_not_become_the_default(shared):
    assert not {MINILM, "mini.gguf"} & {facts.name for facts in shared.catalog.list()}
    with pytest.raises(PlimsollError, match="is an embedding model"):
        shared.models.load("mini.gguf").wait_until_ready()
    assert shared.embeddings.default_name() == MINILM


def test_it_shares_the_memory_plan_with_language_models(start, folders, minilm_gguf, monkeypatch, tmp_path):
    for variable in ("HF_HUB_CACHE", "HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    app = start(room_for=1.9)
    assert not app.embeddings.available()
    with pytest.raises(NoModel, match=f"download {MINILM}"):
        app.embeddings.embed(["Hi"])
    (folders.models / "mini.gguf").symlink_to(minilm_gguf)
    page = app.models.load("a.gguf")
    page.wait_until_ready()
    assert app.embeddings.embed(["Hi"], "text-embedding-3-small").model == "mini.gguf"
    wait_for(lambda: page.status().state == "resting")
    page.wait_until_ready()
    assert app.engine.workers() == [page]


def test_poolings_prompts_and_dense_layers_are_read_from_the_folder(
    shared, minilm_folder, token_vectors, tmp_path
):
    from safetensors.numpy import save_file

    from plimsoll.loaders.embedding.folder import Encoder

    folder = variant(
        minilm_folder,
        tmp_path / "variant",
        [("Transformer", ""), ("Pooling", "1_Pooling"), ("Dense", "2_Dense")],
        **{
            "1_Pooling": {"pooling_mode": ["lasttoken", "max", "weightedmean"], "include_prompt": False},
            "2_Dense": {"activation_function": "torch.nn.modules.activation.Tanh"},
            "config_sentence_transformers.json": {"prompts": {"passage": "passage: "}},
        },
    )
    weight = np.random.default_rng(0).normal(0, 0.02, (8, 3 * 384)).astype("float32")
    save_file(
        {"linear.weight": weight, "linear.bias": weight[:, 0].copy()}, folder / "2_Dense/model.safetensors"
    )
    facts = shared.catalog.find(str(folder))

    def expected(text):
        rows = token_vectors(f"passage: {text}")[3:]
        weighted = np.average(rows, 0, weights=np.arange(len(rows)) + 4)
        return np.tanh(weight @ np.concatenate([rows[-1], rows.max(0), weighted]) + weight[:, 0])

    encoder = Encoder(facts, LoadOptions(threads=1))
    vectors = encoder.embed(encoder.encode(TEXTS[:3], "document"), "document")
    np.testing.assert_allclose(vectors, [expected(text) for text in TEXTS[:3]], atol=1e-5)
    with pytest.raises(PlimsollError, match="cannot hold the Dense module"):
        shared.catalog.convert(str(folder), tmp_path / "x.gguf", None, Work())


@pytest.mark.parametrize(
    ("modules", "pooling", "words"),
    [
        ([("Transformer", "")], {}, "Its modules are Transformer."),
        ([("Transformer", ""), ("Pooling", "../x")], {}, "Its modules are"),
        ([("Transformer", ""), ("Pooling", "1_Pooling"), ("LSTM", "2_LSTM")], {}, "LSTM"),
        ([("Transformer", ""), ("Pooling", "1_Gone")], {}, "Download the model again"),
        ([("Transformer", ""), ("Pooling", "1_Pooling")], {"pooling_mode": "median"}, "pooling median"),
        ([("Transformer", ""), ("Pooling", "1_Pooling")], [], "damaged"),
    ],
)
def test_a_folder_that_cannot_be_followed_says_why(catalog, minilm_folder, tmp_path, modules, pooling, words):
    folder = variant(minilm_folder, tmp_path / "variant", modules, **{"1_Pooling": pooling})
    assert words in catalog.find(str(folder)).problem


def test_a_folder_that_embeds_chat_messages_is_refused(catalog, minilm_folder, tmp_path):
    files = {"1_Pooling": {}, "sentence_bert_config.json": {"modality_config": {"text": {}, "message": {}}}}
    folder = variant(minilm_folder, tmp_path / "v", [("Transformer", ""), ("Pooling", "1_Pooling")], **files)
    assert "chat template" in catalog.find(str(folder)).problem


def test_a_download_brings_the_modules_and_one_copy_of_their_weights():
    needed = ["1_Pooling/config.json", "2_Dense/model.safetensors", "config.json", "modules.json"]
    files = [*needed, "2_Dense/pytorch_model.bin", "onnx/config.json", "model.safetensors"]
    assert files_to_fetch(HubId("o/r"), files) == [*needed, "model.safetensors"]
