"""A loader that fetches only the head of its logits, as on a GPU, writes what it does with whole rows."""

import pytest

from plimsoll.loaders.device_logits import DeviceRows


def test_heads_give_the_same_replies(case, monkeypatch):
    if not case.traits.gives_heads:
        pytest.skip("its logits are in main memory")
    requests = [{"temperature": 0.2, "top_p": 0.9}, {"temperature": 1, "top_k": 9, "repetition_penalty": 1.2}]
    asked, whole = [], DeviceRows.row
    monkeypatch.setattr(DeviceRows, "row", lambda rows, index: asked.append(index) or whole(rows, index))

    def replies(gives_heads):
        monkeypatch.setattr(case.model, "gives_heads", gives_heads)
        asked.clear()
        runner = case.runner()
        added = [runner.add(case.prompt(5), 3, max_new_tokens=4, **options) for options in requests]
        runner.finish()
        return [reply.tokens for reply in added], len(asked)

    (expected, rows_before), (found, rows_now) = replies(False), replies(True)
    assert found == expected
    assert rows_now < rows_before
