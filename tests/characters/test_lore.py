import pytest

from plimsoll.characters.character import Lorebook, LoreEntry
from plimsoll.characters.lore import Lore, choose_lore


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
