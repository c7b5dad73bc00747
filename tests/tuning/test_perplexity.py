import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.core.errors import BadInput
from plimsoll.core.work import Work
from plimsoll.options.load import LoadOptions
from plimsoll.tuning.perplexity import measure_perplexity, windows

TEXT = "".join(
    f"Ship {number} took on grain at the quay, and left on the evening tide. " for number in range(9)
)


@given(st.integers(2, 200), st.integers(16, 64), st.sampled_from([[], [0]]))
def test_windows_score_each_token_once_after_those_that_precede_it(count, size, start):
    tokens = list(range(count))
    found = list(windows(tokens, size, start))
    assert [token for _, scored in found for token in scored] == tokens[1:]
    for read, scored in found:
        assert len(read) + len(scored) <= size and read[: len(start)] == start and read[-1] + 1 == scored[0]


def test_it_is_transformers_loss_also_on_a_text_longer_than_the_context(app, tiny):
    import torch
    import transformers

    folder = tiny.folder("llama")
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenize = transformers.AutoTokenizer.from_pretrained(folder).encode

    def expected(text):
        tokens, total = tokenize(text), 0
        for end in range(64, max(len(tokens), 33) + 32, 32):
            ids = torch.tensor([tokens[end - 64 : end]])
            labels = ids.clone()
            labels[0, : 1 if end == 64 else 32] = -100
            total += network(ids, labels=labels).loss.item() * (labels != -100).sum().item()
        return pytest.approx(math.exp(total / (len(tokens) - 1)), rel=2e-3), len(tokens) - 1

    backend = app.models.load(str(tiny.gguf("llama")), LoadOptions(threads=1, n_ctx=64))
    for text in (TEXT[:100], TEXT):
        found = measure_perplexity(backend, text, Work())
        assert (found.value, found.tokens) == expected(text)
    assert found.tokens > 2 * found.window
    with pytest.raises(BadInput, match="too short"):
        measure_perplexity(backend, "a", Work())
