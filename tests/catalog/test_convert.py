import argparse
import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

from plimsoll.catalog import Catalog
from plimsoll.catalog.inspecting.gguf_header import read_header
from plimsoll.catalog.quants import FILE_TYPES
from plimsoll.cli.commands import convert
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.work import Work
from plimsoll.options.settings import SettingsStore
from tests.catalog.builders import folder_files, ggml, gguf, write, write_files


def logits(path):
    from llama_cpp import Llama

    model = Llama(str(path), n_ctx=32, n_threads=1, n_threads_batch=1, logits_all=True, verbose=False)
    model.eval([5, 6, 7])
    return model.scores[2].copy()


def test_file_types_are_those_of_the_installed_llama_cpp():
    import llama_cpp

    theirs = {name: getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name}", None) for name in FILE_TYPES}
    known = {name: number for name, number in theirs.items() if number is not None}
    assert len(known) > 30
    assert known.items() <= FILE_TYPES.items()


def test_the_converters_are_those_of_the_installed_llama_cpp():
    import llama_cpp

    from plimsoll.catalog.converting.converters import VERSION

    assert llama_cpp.__version__ == VERSION


def test_a_folder_becomes_a_quantised_file_that_runs(own_catalog, models, tiny_llama):
    stages = []
    facts = own_catalog.convert(str(tiny_llama), None, "q4_k", Work(stages.append))
    assert (facts.name, facts.quant, facts.problem) == ("Tiny Llama {1}-Q4_K_M.gguf", "Q4_K_M", None)
    assert list(models.iterdir()) == [facts.path]
    assert {"Converting", "Quantising"} <= {stage.label.split()[0] for stage in stages if stage.fraction == 1}
    assert np.std(logits(facts.path)) > 0


def test_an_old_ggml_file_is_converted_and_its_gguf_quantised(own_catalog, folders, tmp_path, capsys):
    source = write(tmp_path / "old.ggmlv3.f32.bin", ggml())
    exact = own_catalog.convert(str(source), tmp_path, None, Work())
    assert exact.path == tmp_path / "old-F32.gguf"
    assert read_header(exact.path).metadata["llama.attention.head_count_kv"] == 2

    output = tmp_path / "new folder/-small.gguf"
    assert (
        convert.run(
            argparse.Namespace(source=str(exact.path), to="gguf", quant="Q8_0", output=output), folders
        )
        == 0
    )
    assert capsys.readouterr().out == f"{output}\n"
    assert output.stat().st_size < exact.size_bytes / 3
    assert np.corrcoef(logits(exact.path), logits(output))[0, 1] > 0.99


def test_a_quantised_ggml_file_keeps_its_weights(own_catalog, tmp_path):
    exact, small = (
        own_catalog.convert(str(write(tmp_path / "old.bin", ggml(quantised))), None, None, Work())
        for quantised in (False, True)
    )
    assert small.name == "old-Q8_0.gguf"
    assert np.corrcoef(logits(exact.path), logits(small.path))[0, 1] > 0.99


def test_code_that_came_with_a_model_is_not_run(own_catalog, models, tiny_llama, tmp_path):
    folder, proof = shutil.copytree(tiny_llama, tmp_path / "with code"), tmp_path / "ran"
    config = json.loads((folder / "config.json").read_bytes())
    write(folder / "config.json", config | {"architectures": ["QWenLMHeadModel"], "model_type": "qwen"})
    write(folder / "tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["custom.Tokenizer", None]}})
    save_file({"transformer.wte.weight": np.zeros((8, 64), np.float16)}, folder / "model.safetensors")
    write(folder / "custom.py", f"open({str(proof)!r}, 'w')".encode())
    with pytest.raises(PlimsollError, match=r"could not convert with code: .*custom code"):
        own_catalog.convert(str(folder), None, None, Work())
    assert not proof.exists()
    assert list(models.iterdir()) == []


@pytest.mark.parametrize(
    ("files", "quant", "words"),
    [
        ({"m.gguf": gguf()}, "Q9", "Choose from Q2_K"),
        ({"m.gguf": gguf()}, None, "already GGUF"),
        ({"m.gguf": gguf()[:-1]}, "Q4_0", "cut off"),
        ({"m.gguf": gguf()}, "Q4_0", "could not quantise m: .*embedding_length"),
        ({"m.bin": ggml()[:-9]}, None, "cut off"),
        (folder_files(quantization={"bits": 4}), None, "quantised for MLX"),
    ],
)
def test_a_failure_says_why_and_leaves_nothing(own_catalog, models, tmp_path, files, quant, words):
    with pytest.raises(PlimsollError, match=words):
        own_catalog.convert(str(write_files(tmp_path / "source", files)), None, quant, Work())
    assert list(models.iterdir()) == []


def test_nothing_is_overwritten_even_if_it_appears_meanwhile(own_catalog, tmp_path):
    source, output = write(tmp_path / "old.bin", ggml()), tmp_path / "out.gguf"
    for work in (Work(lambda stage: output.write_text("mine")), Work()):
        with pytest.raises(PlimsollError, match="already exists"):
            own_catalog.convert(str(source), output, None, work)
        assert output.read_text() == "mine"


def test_cancelling_cleans_up_also_after_a_run_that_was_killed(own_catalog, models, tiny_llama):
    with subprocess.Popen(["true"]) as ended:
        pass
    write(models / f".plimsoll-converting-{ended.pid}-x/converted.gguf", b"half")
    work = Work(lambda stage: stage.label.startswith("Converting") and work.cancel.set())
    with pytest.raises(Cancelled):
        own_catalog.convert(str(tiny_llama), None, None, work)
    assert list(models.iterdir()) == []


def test_converters_that_cannot_be_fetched_are_explained(folders, tmp_path, hub, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", hub.url)
    own_catalog = Catalog(replace(folders, cache=tmp_path / "empty"), SettingsStore(folders.settings))
    with pytest.raises(PlimsollError, match="first conversion needs a connection"):
        own_catalog.convert(str(write(tmp_path / "old.bin", ggml())), None, None, Work())
