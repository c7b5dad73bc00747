"""The rope_scaling option, on both loaders of folders."""

import numpy as np
import pytest

from plimsoll.loaders.heavy import Step
from tests.support.in_process import load_model

TRAINED = {"max_position_embeddings": 64}
PLAIN = {"rope_type": "default", "rope_theta": 500.0}
LINEAR = PLAIN | {"rope_type": "linear", "factor": 4.0}
YARN = PLAIN | {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
GEMMA = {"head_dim": 32, "sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}

pytestmark = pytest.mark.parametrize("loader", ["transformers", "mlx"])


def by_layer(rope):
    return {"full_attention": rope, "sliding_attention": PLAIN}


def logits_and_notices(loader, made, **options):
    model = load_model(loader, made.facts, dtype="float32", **options)
    return model.forward([Step(0, made.prompt(100), True)])[0].all(), model.report.notices


@pytest.mark.parametrize(
    ("config_name", "settings", "stored", "kind", "expected"),
    [
        ("LlamaConfig", {}, PLAIN, "linear", LINEAR),
        ("LlamaConfig", {}, PLAIN, "yarn", YARN),
        ("LlamaConfig", {}, LINEAR, "linear", LINEAR | {"factor": 16.0}),
        ("MixtralConfig", {"num_local_experts": 2}, PLAIN, "yarn", YARN),
        ("Gemma3TextConfig", GEMMA, by_layer(PLAIN), "yarn", by_layer(YARN)),
    ],
)
def test_it_equals_transformers_with_those_parameters(
    make, loader, config_name, settings, stored, kind, expected
):
    made = make(config_name, **TRAINED, **settings, rope_parameters=dict(stored))
    unscaled = made.expected_logits(made.prompt(100))
    made.reference = type(made.reference).from_pretrained(
        made.folder, rope_parameters=dict(expected), head_dim=32
    )
    logits, notices = logits_and_notices(loader, made, n_ctx=256, rope_scaling=kind)
    np.testing.assert_allclose(logits, made.expected_logits(made.prompt(100)), atol=1e-3)
    assert not np.allclose(logits, unscaled, atol=1e-2)
    assert not notices


@pytest.mark.parametrize(
    ("config_name", "settings", "causes"),
    [
        ("LlamaConfig", {"max_position_embeddings": 256}, []),
        ("LlamaConfig", {"max_position_embeddings": 128, "rope_parameters": LLAMA3}, ["its own (llama3)"]),
        ("MambaConfig", {"hidden_size": 32, "num_hidden_layers": 2}, ["no rotary positions"]),
    ],
)
def test_where_it_is_not_needed_or_cannot_apply_the_model_is_unchanged(
    make, loader, config_name, settings, causes
):
    made = make(config_name, **settings)
    logits, notices = logits_and_notices(loader, made, n_ctx=256, rope_scaling="yarn")
    np.testing.assert_allclose(logits, made.expected_logits(made.prompt(100)), atol=1e-3)
    assert all(cause in notice for cause, notice in zip(causes, notices, strict=True))
