"""What the Set-up panel, the library and the context meter show."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from plimsoll.app import App
from plimsoll.characters.character import Persona
from plimsoll.characters.scene import Scene
from plimsoll.characters.shelf import Shelf
from plimsoll.chats.attachments.planner import is_too_long
from plimsoll.chats.pictures.stored import NamedPicture
from plimsoll.chats.setup import ChatSetup, picture_route
from plimsoll.chats.store import NoSuchChat
from plimsoll.chats.story import out_of_view
from plimsoll.chats.text import check_length
from plimsoll.chats.turn import can_grow
from plimsoll.core.errors import ContextOverflow, PlimsollError
from plimsoll.core.prompt import Prompt
from plimsoll.engine.backend import Backend, LoadedModel
from plimsoll.engine.job import Request
from plimsoll.prompts.fitting import reply_room

_BLURB_LENGTH = 140
_IN_PARTS = "This is more than the context holds. None of it is cut: the model reads it in several prompts."
_GROWS = "This is more than the context holds. Sending it reloads the model with a longer one."


def loaded(app: App) -> tuple[Backend, LoadedModel] | None:
    """Looking never starts a load."""
    backend = app.engine.current()
    model = backend.status().model if backend else None
    return (backend, model) if backend and model else None


class SetupFeed:
    """Speaks whenever the open chat's next prompt may have changed, so that the meter counts again."""

    interval = 0.3

    def __init__(self, app: App) -> None:
        self._app = app
        self._opened: tuple[str | None] | None = None
        self._read_at: object = None

    def open(self, chat_id: str | None) -> None:
        self._opened, self._read_at = (chat_id,), None

    def poll(self) -> dict[str, Any] | None:
        if not self._opened:
            return None
        app, (chat_id,) = self._app, self._opened
        of_chat = chat_id and (app.chats.revision(chat_id), app.stories.folding(chat_id))
        of_library = (app.library.characters.revision, app.library.personas.revision)
        key = (chat_id, of_chat, of_library, app.settings.current, loaded(app), app.functions.revision)
        if key == self._read_at:
            return None
        self._read_at = key
        return _setup(app, chat_id)


def _setup(app: App, chat_id: str | None) -> dict[str, Any]:
    try:
        chosen = app.chats.setup(chat_id)
    except NoSuchChat:
        chosen = ChatSetup()
    folding = app.stories.folding(chat_id or "")
    model = running[1] if (running := loaded(app)) else None
    return {
        "chat": chat_id,
        "values": chosen.model_dump(),
        "isDefault": chosen.reusable() == app.chats.setup(None).reusable(),
        "character": _chosen(app.library.characters, chosen.character),
        "persona": _chosen(app.library.personas, chosen.persona),
        "folding": {
            "stage": folding.stage and asdict(folding.stage),
            "error": folding.error,
            "undoable": folding.earlier is not None,
        },
        "hasFunctions": app.functions.are_in_use(),
        "template": model and {"model": model.facts.name, "name": app.templates.name_in_use(model)},
    }


def shelf_listing(shelf: Shelf[Any]) -> dict[str, Any]:
    listing = shelf.list()
    items = [_tile(shelf, name) for name in listing.items]
    return {"items": items, "problems": listing.problems, "folder": str(shelf.folder)}


def context(
    app: App, chat_id: str | None, draft: str, with_text: bool, pictures: Sequence[NamedPicture] = ()
) -> dict[str, Any] | None:
    """The prompt that sending the draft would make. None without a model."""
    if not (running := loaded(app)):
        return None
    backend, model = running
    view: dict[str, Any] = {"size": model.n_ctx, "estimated": bool(model.remote)}
    try:
        check_length(draft)
        if is_too_long(draft, backend, model, app.parameters.for_page(model.facts).options):
            return view | {"inParts": True, "problem": _IN_PARTS}
        plan = app.chats.preview(chat_id, draft, model, backend, pictures)
    except ContextOverflow as overflow:
        grows = can_grow(model, backend, overflow.prompt_tokens)
        return view | {"tokens": overflow.prompt_tokens, "problem": _GROWS if grows else str(overflow)}
    except PlimsollError as error:
        return view | {"problem": str(error)}
    if not (isinstance(request := plan.request, Request) and isinstance(request.prompt, Prompt)):
        return view | {"inParts": True, "problem": _IN_PARTS}
    chosen = app.chats.setup(chat_id)
    reach = out_of_view(app.chats.history(chat_id), plan.unseen) if chat_id and plan.unseen else 0
    view |= {
        "tokens": len(backend.encode(request.prompt)),
        "replyRoom": reply_room(model.n_ctx, request.sampling.max_new_tokens),
        "unseen": len(plan.unseen),
        "unfolded": max(reach - (chosen.story_covers if chosen.story.strip() else 0), 0),
    }
    if with_text:
        view |= {"text": request.prompt.text, "stop": request.sampling.stop, "notes": plan.notes}
    return view


def _chosen(shelf: Shelf[Any], name: str | None) -> dict[str, Any] | None:
    try:
        return _tile(shelf, name) if name else None
    except PlimsollError as error:
        return {"id": name, "name": name, "problem": str(error)}


def _tile(shelf: Shelf[Any], name: str) -> dict[str, Any]:
    item = shelf.get(name)
    if isinstance(item, Persona):
        about, tags = Scene(persona=item).fill(item.user_bio[: _BLURB_LENGTH * 2]), ()
    else:
        about, tags = Scene(item).fill((item.context or item.greeting)[: _BLURB_LENGTH * 2]), item.tags
    return {
        "id": name,
        "name": item.name,
        "picture": picture_route(shelf, name),
        "blurb": " ".join(about.split())[:_BLURB_LENGTH],
        "tags": tags,
    }
