import io
import json
import random

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from plimsoll.characters.character import Character
from plimsoll.characters.fields import KNOWN_KEYS, character_from
from plimsoll.characters.formats import read_fields
from plimsoll.characters.library import Library
from plimsoll.characters.scene import Scene
from plimsoll.core.errors import PlimsollError
from tests.characters.cards import SEFA, card, picture


@pytest.fixture
def shelf(tmp_path):
    return Library(tmp_path).characters


@pytest.fixture
def imported(shelf, samples):
    def add(path):
        return shelf.get(shelf.add(path, (samples / "textgen" / path).read_bytes()))

    return add


def test_a_v1_card_keeps_its_personality(imported, shelf):
    pim = imported("made/cards/v1-pim-harrow.png")
    assert Scene(pim).description() == (
        "Pim Harrow repairs clocks in a hill town.\n\nPim Harrow's personality: exact, dry, kind\n\n"
        "Scenario: User brings in a stopped watch.\n\n"
        "Examples of how Pim Harrow speaks:\nUser: Can you fix it?\nPim Harrow: By Thursday."
    )
    assert Image.open(shelf.picture("Pim Harrow")).text == {}


def test_a_v2_card_brings_its_greetings_and_lorebook(imported):
    sefa = imported("made/cards/v2-sefa-quill.png")
    assert len(Scene(sefa).greetings()) == 3
    assert [entry.keys for entry in sefa.character_book.entries] == [("Amble",)]
    assert sefa.system_prompt.startswith("Answer as")


def test_a_v3_card_is_preferred_to_the_older_one_beside_it(imported):
    ysolde = imported("made/cards/v3-ysolde-marrow.png")
    assert Scene(ysolde).greetings()[0] == "Welcome aboard, User. Call me Izzy."
    assert "café" in ysolde.context


def test_textgens_and_pygmalions_files(imported):
    assert imported("made/characters/Orla Venn.yaml").greeting.endswith("You're soaked. Come in.")
    bram = Scene(imported("made/characters/Bram Tolliver.json"))
    assert bram.greetings() == ("Mind the step, User. That makes nine aboard.",)
    assert "Bram Tolliver: Four hundred strokes." in bram.description()
    assert all(imported(f"characters/{name}.yaml").context for name in ("Assistant", "Example"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("write", [lambda fields: json.dumps(fields, indent="\t"), yaml.safe_dump])
def test_text_files_as_editors_save_them(write, encoding):
    fields = {"name": "Zoë 🦉", "context": "One.\nTwo."}
    assert read_fields(write(fields).replace("\n", "\r\n").encode(encoding)) == fields


@pytest.mark.parametrize("name", ["No", "007", "1.10", "12:30", "2025-01-02"])
def test_yaml_does_not_reinterpret_a_name(name):
    assert character_from(read_fields(f"name: {name}\ngreeting:".encode())) == Character(name=name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (picture(), "no character card"),
        (picture("JPEG"), "no character card"),
        (card(SEFA)[:60], "damaged"),
        (b'{"name": "A",\n "greeting": "Hi', "JSON \\(line 2"),
        (b"name: A\ngreeting: {{char}} waves", "line 2.*quotes"),
        (b"greeting: Hi", "no name"),
        (b"name: " + b"a" * 121, "121 characters. Keep it to 120"),
        (b"", "must hold fields"),
        ("name: Zoë".encode("cp1252"), "UTF-8"),
        (b"[" * 100_000, "nested"),
        (b"name: !!python/object/apply:os.getpid []", "not valid YAML"),
        (b'name: !!int ""', "line 1.*not a possible int"),
        (b"name: &a [*a]", "repeat too much"),
        (b"user: A\nbot: B\nturn_template: x", "chat template"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refused_file_is_named_with_the_cause(shelf, content, cause):
    with pytest.raises(PlimsollError, match=f"^some.file was not imported.*{cause}"):
        shelf.add("some.file", content)
    assert not shelf.folder.exists()


def test_a_card_with_too_many_pixels_is_refused(shelf):
    Image.new("1", (8_001, 8_000)).save(written := io.BytesIO(), "PNG")
    with pytest.raises(PlimsollError, match=r"vast\.png.*over 64,000,000 pixels"):
        shelf.add("vast.png", written.getvalue())
    assert not shelf.folder.exists()


def test_a_file_over_the_limit_is_named_and_left_alone(shelf):
    shelf.save(None, {"name": "Orla"})
    with (shelf.folder / "huge.json").open("wb") as file:
        file.truncate(32_000_001)
    listing = shelf.list()
    assert listing.problems == ("huge.json cannot be used as a character. It is over 32 MB.",)
    assert list(listing.items) == ["Orla"] and (shelf.folder / "huge.json").exists()


def test_a_bad_file_is_named_and_left_alone_and_the_others_are_listed(shelf):
    shelf.save(None, {"name": "Orla"})
    (shelf.folder / "broken.yaml").write_text("name: [")
    (shelf.folder / "dropped in.png").write_bytes(card(SEFA))
    (shelf.folder / "Orla.png").write_bytes(picture())
    listing = shelf.list()
    assert list(listing.items) == ["Orla", "dropped in"]
    assert [problem.split()[0] for problem in listing.problems] == ["broken.yaml"]
    with pytest.raises(PlimsollError, match=r"broken\.yaml"):
        shelf.save("broken", {"name": "Mended"})
    assert (shelf.folder / "broken.yaml").read_text() == "name: ["


@pytest.mark.parametrize("name", ["../up", "/etc/x", "a\\b", ".", "Dr. No?", "한" * 110, "x.avatar", "ORLA"])
def test_any_name_is_saved_inside_the_folder_beside_the_others(shelf, tmp_path, name):
    ids = {shelf.save(None, {"name": each}) for each in ("Orla", name, name)}
    assert sorted(item.name for item in shelf.list().items.values()) == sorted(["Orla", name, name])
    assert len({each.casefold() for each in ids}) == 3
    assert {path.parent for path in tmp_path.rglob("*.yaml")} == {shelf.folder}


@pytest.mark.parametrize("name", ["../settings", "", "a\0b", "\ud800", "x" * 300])
def test_an_id_cannot_leave_the_folder(shelf, tmp_path, name):
    (tmp_path / "settings.yaml").write_text("name: Outside")
    shelf.folder.mkdir()
    for action in (shelf.get, shelf.picture, shelf.delete, lambda name: shelf.save(name, {"name": "A"})):
        with pytest.raises(PlimsollError, match="name"):
            action(name)
    assert (tmp_path / "settings.yaml").read_text() == "name: Outside"


def test_editing_keeps_the_id_the_picture_and_other_programs_keys(shelf):
    name = shelf.add("sefa.png", card(SEFA, size=(900, 1800)))
    assert Image.open(shelf.picture(name)).size == (256, 512)
    with (shelf.folder / f"{name}.yaml").open("a") as file:
        file.write("voice: alto\n")
    before = shelf.get(name)
    assert shelf.save(name, before.model_dump() | {"name": "Sefa"}) == name
    assert shelf.get(name) == before.model_copy(update={"name": "Sefa"})
    assert "voice: alto" in (shelf.folder / f"{name}.yaml").read_text()
    shelf.save(name, {"name": "Sefa"}, picture("JPEG"))
    assert Image.open(io.BytesIO(shelf.picture(name).read_bytes())).size == (40, 60)
    (shelf.folder / f"{name}.png").write_bytes(card(SEFA))
    shelf.save(name, {"name": "Sefa"}, b"")
    assert shelf.picture(name) is None
    assert (shelf.folder / f"{name}.png").read_bytes() == card(SEFA)
    shelf.delete(name)
    assert list(shelf.folder.iterdir()) == []


_KEYS = st.sampled_from(sorted(KNOWN_KEYS | {"entries", "keys", "content", "scan_depth", "enabled"}))
_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(_KEYS.filter(lambda key: key not in ("name", "data")), _VALUES, max_size=6))
def test_fields_of_any_type_give_a_character_that_survives_saving(fields):
    character = character_from(fields | {"name": "A"})
    written = yaml.safe_dump(character.model_dump(mode="json"), allow_unicode=True)
    assert character_from(read_fields(written.encode())) == character


def test_a_damaged_card_is_read_or_refused_in_plain_words(shelf):
    chance, whole, refusals = random.Random(1), card(SEFA), 0
    for _ in range(200):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        try:
            assert shelf.get(shelf.add("card.png", bytes(damaged))).name == "Sefa Quill"
        except PlimsollError:
            refusals += 1
    assert refusals > 100
