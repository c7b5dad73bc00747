"""Everyone who can take part in a chat."""

from pathlib import Path

from plimsoll.characters.fields import character_from, persona_from
from plimsoll.characters.shelf import Shelf


class Library:
    def __init__(self, data_folder: Path) -> None:
        self.characters = Shelf(data_folder / "characters", "character", character_from)
        self.personas = Shelf(data_folder / "users", "persona", persona_from)
