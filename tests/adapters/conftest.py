from contextlib import closing

import pytest

from plimsoll.app import Runtime
from tests.adapters.training import LINEAR, own_cache, train


@pytest.fixture(scope="package")
def runtime(tmp_path_factory):
    with closing(Runtime(own_cache(tmp_path_factory.mktemp("adapters")))) as runtime:
        yield runtime


@pytest.fixture(scope="package")
def plain(runtime, tiny):
    return train(tiny.folder("llama"), runtime.folders.adapters / "plain", seed=1)


@pytest.fixture(scope="package")
def rich(runtime, tiny):
    """With all that changes a layer's scale, and on the embeddings and the head too."""
    return train(
        tiny.folder("llama"),
        runtime.folders.adapters / "rich",
        target_modules=[*LINEAR, "embed_tokens", "lm_head"],
        use_rslora=True,
        rank_pattern={"k_proj": 2},
        alpha_pattern={"layers.1.self_attn.v_proj": 1, "down_proj": 30},
    )
