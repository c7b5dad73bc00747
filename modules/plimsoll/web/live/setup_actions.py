"""What the Set-up panel, the library, the template editor and the context meter may ask for."""

import base64
from typing import Any

from plimsoll.app import App
from plimsoll.characters.shelf import Shelf
from plimsoll.chats.setup import picture_route
from plimsoll.core.errors import NoModel, PlimsollError
from plimsoll.engine.backend import LoadedModel
from plimsoll.web.live import setup_views
from plimsoll.web.live.later import Later


class SetupActions:
    """`kind` is "character" or "persona". `isinstance` checks the arguments, and takes no dict[str, Any]."""

    _app: App

    def on_change_setup(self, chat: str, changes: dict) -> None:  # type: ignore[type-arg]
        self._app.chats.change_setup(chat, changes)
        if changes.keys() & {"character", "persona"}:
            self._app.greet(chat)

    def on_use_setup_for_new_chats(self, chat: str) -> None:
        self._app.settings.update(new_chat=self._app.chats.setup(chat).reusable())

    def on_measure_context(self, chat: str | None, draft: str, with_text: bool, tickets: list) -> Later:  # type: ignore[type-arg]
        pictures = self._app.chats.unsent_pictures.among(tickets)
        return Later(lambda: setup_views.context(self._app, chat, draft, with_text, pictures))

    def on_fold_story(self, chat: str) -> None:
        self._app.stories.fold(chat)

    def on_stop_folding(self, chat: str) -> None:
        self._app.stories.stop(chat)

    def on_undo_folding(self, chat: str) -> None:
        self._app.stories.undo(chat)

    def on_list_speakers(self, kind: str) -> Later:
        return Later(lambda: setup_views.shelf_listing(self._shelf(kind)))

    def on_read_speaker(self, kind: str, name: str) -> dict[str, Any]:
        shelf = self._shelf(kind)
        return {"fields": shelf.get(name).model_dump(mode="json"), "picture": picture_route(shelf, name)}

    def on_save_speaker(self, kind: str, name: str | None, fields: dict, picture: str | None) -> str:  # type: ignore[type-arg]
        return self._shelf(kind).save(name, fields, None if picture is None else _decoded(picture))

    def on_import_speaker(self, kind: str, file_name: str, content: str) -> Later:
        return Later(lambda: self._shelf(kind).add(file_name, _decoded(content)))

    def on_delete_speaker(self, kind: str, name: str) -> None:
        self._shelf(kind).delete(name)

    def on_list_templates(self) -> dict[str, Any]:
        model, templates = self._loaded_model(), self._app.templates
        offer = templates.offer()
        return {
            "model": model.facts.name,
            "own": model.own_template,
            "inUse": model.tokenizer.chat_template,
            "sources": offer.sources,
            "problems": offer.problems,
            "folder": str(templates.folder),
        }

    def on_try_template(self, source: str) -> Later:
        return Later(lambda: self._app.templates.sample(self._loaded_model(), source).prompt.text)

    def on_choose_template(self, model: str, source: str | None) -> Later:
        if (loaded := self._loaded_model()).facts.name != model:
            raise PlimsollError(
                f"{model} is no longer the loaded model. Load it again to change its template."
            )
        return Later(lambda: self._app.templates.choose(loaded, source))

    def _shelf(self, kind: str) -> Shelf[Any]:
        return self._app.library.personas if kind == "persona" else self._app.library.characters

    def _loaded_model(self) -> LoadedModel:
        if not (running := setup_views.loaded(self._app)):
            raise NoModel
        return running[1]


def _decoded(content: str) -> bytes:
    try:
        return base64.b64decode(content, validate=True)
    except ValueError:
        raise PlimsollError("The file did not arrive whole. Choose it again.") from None
