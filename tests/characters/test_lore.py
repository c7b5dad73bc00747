import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plimsoll.characters.character import Lorebook, LoreEntry
from plimsoll.characters.lore import Lore, choose_lore
from tests.fuzzing.fuzzer import processor_cap


@pytest.mark.parametrize(
    ("entry", "said", "applies"),
    [
        ({"keys": ["amble"]}, "The Amble's bank", True),
        ({"keys": ["amble"]}, "A gamble", False),
        ({"keys": ["Amble"], "case_sensitive": True}, "We amble", False),
        ({"keys": ["서울"]}, "서울에서 왔어요", True),
        ({"keys": ["Amble"]}, "我去Amble河", True),
        ({"keys": ["C++"]}, "in c++20", True),
        ({"keys": ["(a+)+$"]}, "a" * 50, False),
        ({"keys": ["river"], "secondary_keys": ["spring", "flood"]}, "The river", False),
        ({"keys": ["river"], "secondary_keys": ["spring", "flood"]}, "The river in flood", True),
        ({"keys": ["river"], "enabled": False}, "The river", False),
    ],
)
def test_what_counts_as_a_mention(entry, said, applies):
    book = Lorebook(entries=[LoreEntry(content="Lore", **entry)])
    assert choose_lore(book, [said], 100).mentioned == (("Lore",) if applies else ())


@pytest.mark.parametrize("recursive", [False, True])
def test_an_entry_may_call_for_another(recursive):
    entries = [LoreEntry(keys=["a"], content="see b"), LoreEntry(keys=["b"], content="see a")]
    lore = choose_lore(Lorebook(entries=entries, recursive_scanning=recursive), ["a"], 100)
    assert len(lore.mentioned) == 1 + recursive


def test_the_least_important_entries_give_way_and_are_counted():
    entries = [
        LoreEntry(keys=["k"], content="late!", priority=9, insertion_order=2),
        LoreEntry(keys=["k"], content="minor", priority=1),
        LoreEntry(keys=["k"], content="early", priority=5, insertion_order=1),
        LoreEntry(content="fixed", constant=True),
    ]
    assert choose_lore(Lorebook(entries=entries, token_budget=4), ["k"], 100) == Lore(
        ("fixed",), ("early", "late!"), 1
    )


def test_the_work_grows_with_the_book_and_not_with_its_square():
    """Searching the 4 MB of entries for each key in turn would take minutes."""
    entries = [LoreEntry(content="lore" * 100_000, constant=True)] * 10
    entries += [LoreEntry(keys=[f"{n}lore{m}lore" for m in range(20)], content="x") for n in range(1000)]
    book = Lorebook(entries=entries, recursive_scanning=True)
    with processor_cap():
        assert choose_lore(book, ["7lore7lore"], 100).mentioned == ("x",)


@given(st.text("ab 語-", min_size=1, max_size=4), st.text("ab 語-\n", max_size=12))
def test_a_key_is_found_wherever_it_does_not_cut_a_word(key, said):
    before, after = ("(?<![ab])" * (key[0] in "ab"), "(?![ab])" * (key[-1] in "ab"))
    book = Lorebook(entries=[LoreEntry(keys=[key], content="Lore")])
    assert bool(choose_lore(book, [said], 100).mentioned) == bool(re.search(before + key + after, said))
