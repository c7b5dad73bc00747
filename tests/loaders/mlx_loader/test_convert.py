import json
from dataclasses import replace

import numpy as np
import pytest

from plimsoll.catalog.converting.mlx_conversion import checked_bits
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Step
from tests.support.in_process import load_model
from tests.support.server import plimsoll

ROPE = {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}


def exported(made, bits=None):
    """What the converter's process does, without the seconds that starting it takes."""
    from plimsoll.loaders.mlx.export import export

    folder = made.folder.with_name("exported")
    folder.mkdir()
    export(made.facts, folder, bits, "Converting", Work())
    return replace(made, folder=folder)


def round_like_mlx(reference, bits):
    import mlx.core as mx
    import torch

    for matrix in (weight for weight in reference.state_dict().values() if weight.ndim == 2):
        settings = {"group_size": 32 if matrix.shape[1] % 64 else 64, "bits": bits}
        rounded = mx.dequantize(*mx.quantize(mx.array(matrix.numpy()), **settings), **settings)
        matrix.copy_(torch.from_numpy(np.array(rounded)))


def logits_from_mlx_lm(folder, prompt):
    import mlx.core as mx
    import mlx_lm

    network, tokenizer = mlx_lm.load(str(folder))
    assert tokenizer.decode(tokenizer.encode("한글")) == "한글"
    return np.array(network(mx.array([prompt]))[0, -1].astype(mx.float32))


@pytest.mark.parametrize("text", ["4", "q4", "Q4_0", "Q4_K_M", "4bit", "4-bit", "int4", " 4 bits"])
def test_the_spellings_of_a_quant(text):
    assert (checked_bits(text), checked_bits(text.replace("4", "8"))) == (4, 8)


@pytest.mark.parametrize("text", ["7", "16", "44", "nf4", "Q4_"])
def test_an_unknown_quant_gets_the_choices(text):
    with pytest.raises(PlimsollError, match="2, 3, 4, 5, 6 or 8"):
        checked_bits(text)


def test_the_command_makes_a_quantised_folder_that_both_load_rightly(make, tmp_path):
    made = make(rope_parameters=ROPE, intermediate_size=96, initializer_range=0.1)
    output, prompt = tmp_path / "new" / "tiny", made.prompt(40)
    done = plimsoll(
        "convert", made.folder, "--to", "mlx", "--quant", "Q8_0", "--output", output, data_dir=tmp_path
    )
    assert (done.returncode, done.stdout) == (0, f"{output}\n"), done.stderr
    assert list(output.parent.iterdir()) == [output]
    converted = replace(made, folder=output)
    assert (converted.facts.format, converted.facts.quant, converted.facts.problem) == ("mlx", "8-bit", None)
    ours = converted.load().forward([Step(0, prompt, True)])[0].all()
    round_like_mlx(made.reference, bits=8)
    np.testing.assert_allclose(ours, made.expected_logits(prompt), atol=1e-3)
    np.testing.assert_allclose(logits_from_mlx_lm(output, prompt), ours, atol=1e-3)


def test_without_a_quant_every_bfloat16_pattern_is_kept(make):
    import torch
    from safetensors.torch import load_file

    made = make(vocab_size=1024)
    tensors = made.reference.bfloat16().state_dict()
    tensors["lm_head.weight"] = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16).reshape(1024, 64)
    (made.folder / "model.safetensors").unlink()
    torch.save(tensors, made.folder / "pytorch_model.bin")
    written = load_file(exported(made).folder / "model.safetensors")
    assert written.keys() == tensors.keys()
    assert all(
        torch.equal(written[name].view(torch.int16), tensors[name].view(torch.int16)) for name in tensors
    )


def test_an_unquantised_folder_in_shards_is_right_in_all_three(make, monkeypatch):
    from mlx_lm import utils

    monkeypatch.setattr(utils, "make_shards", lambda weights, _: [dict([pair]) for pair in weights.items()])
    layers = {"sliding_attention": {"rope_type": "default", "rope_theta": 50.0}, "full_attention": ROPE}
    made = make(
        "Gemma3TextConfig", head_dim=32, sliding_window=8, layer_types=[*layers], rope_parameters=layers
    )
    converted, prompt = exported(made), made.prompt(40)
    assert converted.facts.problem is None
    made.check(converted.load())
    made.check(load_model("transformers", converted.facts, n_ctx=256, dtype="float32"))
    np.testing.assert_allclose(
        logits_from_mlx_lm(converted.folder, prompt), made.expected_logits(prompt), atol=2e-3
    )


def test_an_original_mamba_becomes_a_folder_with_a_config_and_a_tokenizer(make, in_original_layout):
    made = make("MambaConfig", hidden_size=32, num_hidden_layers=2, tie_word_embeddings=True)
    converted, prompt = exported(in_original_layout(made, {}), bits=8), made.prompt(12)
    assert json.loads((converted.folder / "config.json").read_text())["model_type"] == "mamba"
    assert converted.load().tokenizer.end_ids == made.load().tokenizer.end_ids == {256}
    np.testing.assert_allclose(
        logits_from_mlx_lm(converted.folder, prompt), made.expected_logits(prompt), atol=0.05
    )


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"quantization": {"bits": 4}}, "quantised for MLX already"),
        ({"model_type": "bloom"}, "lacks its architecture"),
        ({"num_hidden_layers": 3}, "Missing 9 parameters"),
    ],
)
def test_a_failure_says_why_and_leaves_nothing(make, catalog, tmp_path, config, words):
    made = make()
    made.edit_config(**config)
    with pytest.raises(PlimsollError, match=words):
        catalog.convert_to_mlx(str(made.folder), tmp_path / "out", None, Work())
    assert list(tmp_path.iterdir()) == [made.folder]


def test_nothing_is_overwritten(make, catalog):
    folder = make().folder
    with pytest.raises(PlimsollError, match="already exists"):
        catalog.convert_to_mlx(str(folder), folder, "4", Work())
