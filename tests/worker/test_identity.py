import pytest

from plimsoll.worker.identity import identity
from tests.support.in_process import load_model
from tests.support.infill_gguf import with_numbers
from tests.support.tiny_models import build_model


@pytest.mark.parametrize("loader", ["llama.cpp", "transformers", "mlx"])
def test_the_context_counts_only_where_it_changes_how_positions_turn(
    loader, tiny, catalog, smollm_folder, tmp_path
):
    if loader == "llama.cpp":
        original = {b"llama.rope.scaling.original_context_length": 512}
        path = with_numbers(tiny.gguf("llama"), tmp_path / "long.gguf", original)
    else:
        pytest.importorskip(loader)
        original = {"original_max_position_embeddings": 512}
        rope = {"rope_type": "longrope", "short_factor": [1.0] * 16, "long_factor": [4.0] * 16} | original
        sizes = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 64, "num_hidden_layers": 1}
        settings = sizes | original | {"max_position_embeddings": 2048, "rope_parameters": rope}
        build_model("Phi3Config", settings, path := tmp_path / "long", smollm_folder)
    facts = catalog.find(str(path))
    reports = [load_model(loader, facts, n_ctx=n_ctx).report for n_ctx in (256, 512, 1024, 2048)]
    short, also_short, long, also_long = (identity(facts, report) for report in reports)
    assert short == also_short != long == also_long
