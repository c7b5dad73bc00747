"""The pool of cells that packed sequences share."""

import random

import pytest

from plimsoll.loaders.transformers.packed.cells import CellTable, is_run
from tests.loaders.transformers_loader.networks import Checked, small_network, tokens


def test_sequences_that_grow_in_turn_stay_whole_runs():
    table = CellTable(1024)
    for seq in range(4):
        table.extend(seq, 20)
    for _ in range(50):
        for seq in range(4):
            table.extend(seq, 1)
    assert all(is_run(table.cells(seq)) for seq in range(4))


def test_beams_hold_their_prompt_once():
    table = CellTable(128)
    table.extend(0, 100)
    for beam in range(1, 5):
        table.fork(0, beam)
    for _ in range(5):
        for beam in range(5):
            table.extend(beam, 1)
    assert table.capacity == 128
    assert len({int(cell) for beam in range(5) for cell in table.cells(beam)}) == 125


def test_a_chat_that_began_as_a_fork_becomes_one_run_and_keeps_its_past():
    model = Checked(small_network("llama"), n_ctx=512)
    model.read({0: tokens(100)})
    model.fork(0, 1)
    model.go_back(1, 70)
    model.write(0, 1)
    table = model.caches._pool.table
    assert not is_run(table.cells(1))
    for token in tokens(40):
        model.read({1: [token]})
    assert is_run(table.cells(1))
    model.write(0, 1)


@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
def test_random_use_of_a_pool_that_is_too_small(family):
    model, generator = Checked(small_network(family), n_ctx=64), random.Random(0)
    for round_number in range(25):
        chosen = generator.sample(range(5), 3)
        chunks = {seq: tokens(generator.choice([1, 1, 3, 50]), seed=round_number) for seq in chosen}
        model.read(chunks, wanted=chosen[:2])
        source, other = chosen[:2]
        if round_number % 3:
            model.fork(source, other)
        model.go_back(source, generator.randint(1, len(model.held[source])))
