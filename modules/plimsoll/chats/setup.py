"""How a chat is put to the model, and who speaks in it."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

import pydantic

from plimsoll.characters.library import Library
from plimsoll.characters.scene import Scene
from plimsoll.characters.shelf import Shelf
from plimsoll.chats.text import check_length
from plimsoll.core.errors import PlimsollError
from plimsoll.core.text import whole_characters

Mode = Literal["instruct", "chat", "chat-instruct"]
PICTURES_ROUTE = "/pictures"


class ChatSetup(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    mode: Mode = "instruct"
    system_prompt: str = ""
    character: str | None = None  # ids in the library
    persona: str | None = None
    authors_note: str = ""
    story: str = ""  # stands in for the messages that have left the context
    story_covers: int = pydantic.Field(default=0, ge=0)  # how many messages, from the first, were folded
    thinking: bool | None = None  # None leaves it to the template
    second_model: str | None = None  # it answers beside the loaded one

    def reusable(self) -> dict[str, Any]:
        """What a user may want every new chat to start with."""
        return self.model_dump(
            include={"mode", "system_prompt", "persona", "authors_note"}, exclude_defaults=True
        )

    def updated(self, changes: Mapping[str, Any]) -> "ChatSetup":
        values = self.model_dump()
        for name, value in changes.items():
            if name not in values:
                raise PlimsollError(f"A chat's set-up has no {name!r}. It has {', '.join(values)}.")
            if isinstance(value, str):
                check_length(value)
            values[name] = whole_characters(value) if isinstance(value, str) else value
        try:
            return ChatSetup.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise PlimsollError(f"The set-up's {first['loc'][0]} is wrong. {first['msg']}.") from None


@dataclass(frozen=True)
class Speaker:
    name: str
    picture: str | None = None  # a route of the page's


@dataclass(frozen=True)
class Cast:
    user: Speaker | None = None
    character: Speaker | None = None
    greetings: tuple[str, ...] = ()  # versions of a new chat's first message


def setup_for_new_chats(saved: Mapping[str, Any], library: Library) -> ChatSetup:
    """Without a persona that has been deleted since."""
    try:
        setup = ChatSetup().updated(saved)
    except PlimsollError as error:
        raise PlimsollError(f"In settings.yaml, mend or remove `new_chat`. {error}") from None
    return setup if cast_for(setup, library).user else setup.updated({"persona": None})


def scene_for(setup: ChatSetup, library: Library) -> Scene:
    try:
        return Scene(
            library.characters.get(setup.character) if setup.character else None,
            library.personas.get(setup.persona) if setup.persona else None,
        )
    except PlimsollError as error:
        raise PlimsollError(f"{error} Choose another under Set-up, or none.") from None


def cast_for(setup: ChatSetup, library: Library) -> Cast:
    """Leaves out whoever cannot be read, so that the chat still opens. A reply then says what is wrong."""
    character = persona = None
    with contextlib.suppress(PlimsollError):
        character = library.characters.get(setup.character) if setup.character else None
    with contextlib.suppress(PlimsollError):
        persona = library.personas.get(setup.persona) if setup.persona else None
    return Cast(
        Speaker(persona.name, picture_route(library.personas, setup.persona)) if persona else None,
        Speaker(character.name, picture_route(library.characters, setup.character)) if character else None,
        Scene(character, persona).greetings(),
    )


def picture_route(shelf: Shelf[Any], name: str | None) -> str | None:
    """It changes with the picture, so a browser may keep what it got."""
    with contextlib.suppress(OSError, PlimsollError):
        if name and (path := shelf.picture(name)):
            return f"{PICTURES_ROUTE}/{shelf.folder.name}/{quote(name, safe='')}?v={path.stat().st_mtime_ns}"
    return None
