"""What a step would make a GPU wait for. PyTorch's meta device stands in: it has shapes but no values, so
reading a value from it raises."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from plimsoll.loaders.heavy import Step
from plimsoll.loaders.transformers.packed.causal import PackedCaches
from plimsoll.loaders.transformers.separate import SeparateCaches
from tests.loaders.transformers_loader.networks import small_network, tokens


class Uploads(TorchFunctionMode):
    """Counts the calls that take numbers from main memory to the device, and wait for it."""

    count = 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        flat = [part for each in arguments for part in (each if isinstance(each, tuple) else [each])]
        from_host = function is torch.tensor or any(
            isinstance(part, torch.Tensor) and part.is_cpu and part.ndim for part in flat
        )
        self.count += from_host and getattr(result, "is_meta", False)
        return result


def uploads(family, layers, steps):
    caches = PackedCaches(small_network(family, num_hidden_layers=layers).to("meta"), 512, eager=False)
    with torch.inference_mode():
        caches.run([Step(0, tokens(100), False), Step(1, tokens(7), False), Step(2, tokens(9), False)])
        with Uploads() as seen:
            assert len(caches.run(steps)) == sum(step.outputs for step in steps)
    return seen.count


@pytest.mark.parametrize("family", ["llama", "phi3"])
def test_a_token_takes_one_upload_and_reads_nothing_back(family):
    assert uploads(family, 2, [Step(0, tokens(1), True)]) == 1


@pytest.mark.parametrize(
    "steps",
    [[Step(0, tokens(4), True, 3)], [Step(seq, tokens(1), True) for seq in range(3)]],
    ids=["guesses", "company"],
)
def test_later_layers_add_no_uploads(steps):
    assert 1 < uploads("llama", 1, steps) == uploads("llama", 3, steps)


@pytest.mark.parametrize("packed", [True, False])
def test_a_chunk_of_a_prompt_gives_the_head_no_empty_tensor(packed):
    network, rows = small_network("llama").to("meta"), []
    network.lm_head.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[1]))
    caches = PackedCaches(network, 512, eager=False) if packed else SeparateCaches(network)
    with torch.inference_mode():
        caches.run([Step(0, tokens(9), False)])
    assert rows == [1]
