import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import plimsoll
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Step
from plimsoll.loaders.mlx import MlxLoader
from plimsoll.options.load import LoadOptions
from tests.support.computers import PLAIN_LAPTOP


def pickle_weights(made, tensors, shards=1, **settings):
    import torch

    (made.folder / "model.safetensors").unlink()
    files = [f"pytorch_model-{n + 1:05}-of-{shards:05}.bin" for n in range(shards)]
    file_of = {
        name: files[n % shards] if shards > 1 else "pytorch_model.bin" for n, name in enumerate(tensors)
    }
    for file in set(file_of.values()):
        torch.save({n: t for n, t in tensors.items() if file_of[n] == file}, made.folder / file, **settings)
    (made.folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": file_of}))


@pytest.mark.parametrize(("shards", "zipped"), [(1, True), (3, True), (1, False)])
def test_every_bfloat16_pattern_arrives_bit_for_bit(make, shards, zipped):
    import mlx.core as mx
    import torch

    made = make(vocab_size=1024)
    patterns = np.arange(2**16, dtype=np.uint16).reshape(1024, 64)
    tensors = made.reference.bfloat16().state_dict()
    tensors["lm_head.weight"] = torch.from_numpy(patterns.view(np.int16)).view(torch.bfloat16)
    pickle_weights(made, tensors, shards, _use_new_zipfile_serialization=zipped)
    assert made.facts.format == "pytorch"
    head = made.load(dtype="bfloat16")._network.lm_head.weight
    assert head.dtype == mx.bfloat16
    np.testing.assert_array_equal(np.array(head.view(mx.uint16)), patterns)


def test_a_pickled_checkpoint_with_a_tied_head_equals_generate(make):
    made = make("Qwen2Config", tie_word_embeddings=True)
    pickle_weights(made, made.reference.state_dict(), shards=2)
    made.check(made.load())


def test_a_pickle_that_would_run_code_is_refused(make, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    made = make()
    pickle_weights(made, {"weight": Trap()})
    with pytest.raises(PlimsollError, match="could run code"):
        made.load()
    assert not (tmp_path / "ran").exists()


def test_a_model_file_is_never_run(make, tmp_path):
    made = make()
    (made.folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    made.edit_config(model_file="own.py")
    made.load()  # past the light half, which refuses it
    assert not (tmp_path / "ran").exists()


def test_weights_that_do_not_match_the_config_are_named(make):
    made = make()
    made.edit_config(num_hidden_layers=3)
    with pytest.raises(PlimsollError, match=r"mlx-lm .* could not load .*\(llama\).*layers\.2.*transformers"):
        made.load()


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.02), (4, 0.3)])
def test_quantising_while_loading_stays_near_the_original(make, bits, tolerance):
    made = make(initializer_range=0.05, intermediate_size=96)  # 96 takes the smaller group
    model, prompt = made.load(**{f"load_in_{bits}bit": True}), made.prompt(12)
    mlp = model._network.layers[0].mlp
    assert (mlp.up_proj.bits, mlp.down_proj.bits, model.report.notices) == (bits, bits, ())
    logits = model.forward([Step(0, prompt, True)])[0].all()
    np.testing.assert_allclose(logits, made.expected_logits(prompt), atol=tolerance)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_16_bit_dtype_is_used_throughout(make, dtype):
    made = make(initializer_range=0.05)
    model, prompt = made.load(dtype=dtype), made.prompt(12)
    logits = model.forward([Step(0, prompt, True)])[0].all()
    np.testing.assert_allclose(logits, made.expected_logits(prompt), atol=0.05)
    assert str(model._caches[0][0].keys.dtype) == f"mlx.core.{dtype}"


def test_awq_weights_equal_what_they_stand_for(make):
    import torch
    from safetensors.torch import save_file

    def pack(numbers):
        nibbles = numbers.reshape(len(numbers), -1, 8)[..., [0, 2, 4, 6, 1, 3, 5, 7]]
        return (nibbles << torch.arange(0, 32, 4)).sum(-1).to(torch.int32)

    made = make()
    tensors = made.reference.state_dict()
    for name in [name for name in tensors if name.endswith("_proj.weight")]:
        weight, stem = tensors.pop(name), name.removesuffix("weight")
        rows, columns = weight.T.shape
        numbers, zeros = torch.randint(16, (rows, columns)), torch.randint(6, 10, (rows // 32, columns))
        scales = torch.rand(rows // 32, columns) / 20
        weight.copy_(((numbers - zeros.repeat_interleave(32, 0)) * scales.repeat_interleave(32, 0)).T)
        tensors |= {f"{stem}qweight": pack(numbers), f"{stem}qzeros": pack(zeros), f"{stem}scales": scales}
    save_file(tensors, made.folder / "model.safetensors")
    made.edit_config(quantization_config={"quant_method": "awq", "bits": 4, "group_size": 32})
    model = made.load(load_in_8bit=True)
    made.check(model)
    assert model.report.notices == ("This model is already quantised, so it is loaded as it is.",)


def test_loading_reports_progress_and_sets_the_limits(make):
    import mlx.core as mx

    from plimsoll.loaders.mlx.limits import memory_limits
    from plimsoll.loaders.mlx.model import load_model

    stages, made = [], make()
    load_model(made.facts, LoadOptions(n_ctx=64), PLAIN_LAPTOP, Work(stages.append))
    assert (stages[0].fraction, stages[-1].fraction) == (0, 1)
    limits = memory_limits(PLAIN_LAPTOP, mx.device_info().get("max_recommended_working_set_size"))
    assert mx.set_cache_limit(limits.buffer_cache_bytes) == limits.buffer_cache_bytes
    assert mx.set_memory_limit(limits.memory_bytes) == limits.memory_bytes


@pytest.mark.parametrize("pickled", [False, True])
def test_a_worker_imports_pytorch_only_for_a_pickled_checkpoint(make, pickled):
    made = make()
    if pickled:
        pickle_weights(made, made.reference.state_dict())
    script = f"""
import pickle, sys
from plimsoll.core.work import Work
from plimsoll.loaders.heavy import Step
from plimsoll.loaders.mlx.model import load_model
model = load_model(*pickle.load(sys.stdin.buffer), Work())
print(model.forward([Step(0, {made.prompt(5)}, True)])[0].best()[0], "torch" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((made.facts, LoadOptions(n_ctx=64, dtype="float32"), PLAIN_LAPTOP)),
        capture_output=True,
        cwd=Path(plimsoll.__file__).parents[1],
        env={**os.environ, **MlxLoader().environment},
    )
    assert done.stdout.decode() == f"{made.expected(made.prompt(5), 1)[0]} {pickled}\n", done.stderr
