"""Folding the messages that have left the context into a chat's "story so far"."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from plimsoll.characters.library import Library
from plimsoll.characters.scene import paragraphs
from plimsoll.chats.message import Message
from plimsoll.chats.pictures.sight import with_stand_ins
from plimsoll.chats.service import Chats
from plimsoll.chats.setup import scene_for
from plimsoll.chats.summaries import Summariser
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.work import Stage
from plimsoll.engine.backend import Backend
from plimsoll.prompts.renderer import Renderer

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Folding:
    """A chat's fold in progress, or its last."""

    stage: Stage | None = None  # None once it has ended
    error: str | None = None
    earlier: tuple[str, int] | None = None  # the story and its reach before, once they have been replaced


class Stories:
    """Any thread may call. A fold belongs to the server, and saves the story after each part."""

    def __init__(
        self, chats: Chats, backend: Callable[[], Backend], renderer: Renderer, library: Library
    ) -> None:
        self._chats = chats
        self._backend = backend
        self._renderer = renderer
        self._library = library
        self._lock = threading.Lock()
        self._foldings: dict[str, Folding] = {}
        self._cancels: dict[str, threading.Event] = {}

    def folding(self, chat_id: str) -> Folding:
        return self._foldings.get(chat_id, Folding())

    def fold(self, chat_id: str) -> None:
        """Returns at once."""
        backend = self._backend()
        self._chats.setup(chat_id)  # raises if there is no such chat
        with self._lock:
            if chat_id in self._cancels:
                return
            cancel = self._cancels[chat_id] = threading.Event()
            self._foldings[chat_id] = Folding(Stage("Waiting for the model"))
        threading.Thread(target=self._run, args=[chat_id, backend, cancel], name="fold", daemon=True).start()

    def stop(self, chat_id: str) -> None:
        if cancel := self._cancels.get(chat_id):
            cancel.set()

    def undo(self, chat_id: str) -> None:
        with self._lock:
            folding = self.folding(chat_id)
            if folding.earlier and not folding.stage:
                story, covers = folding.earlier
                self._chats.change_setup(chat_id, {"story": story, "story_covers": covers})
                del self._foldings[chat_id]

    def close(self) -> None:
        for chat_id in tuple(self._cancels):
            self.stop(chat_id)

    def _run(self, chat_id: str, backend: Backend, cancel: threading.Event) -> None:
        problem = None
        try:
            self._fold(chat_id, backend, cancel)
        except Cancelled:
            pass
        except PlimsollError as error:
            problem = str(error)
        except Exception as error:
            _log.exception("Folding a chat failed.")
            problem = f"Folding failed with {type(error).__name__}: {error}"
        with self._lock:
            self._foldings[chat_id] = replace(self.folding(chat_id), stage=None, error=problem)
            del self._cancels[chat_id]

    def _fold(self, chat_id: str, backend: Backend, cancel: threading.Event) -> None:
        model = backend.wait_until_ready(cancel)
        summariser = Summariser(model, backend, self._renderer, cancel)
        setup = self._chats.setup(chat_id)
        scene, earlier = scene_for(setup, self._library), (setup.story, setup.story_covers)
        names = {"user": scene.user_name, "assistant": scene.character_name, "system": "Note"}
        # A longer story can push more messages out, so this asks again after each part.
        while True:
            branch = self._chats.history(chat_id)
            reach = out_of_view(branch, self._chats.preview(chat_id, "", model, backend).unseen)
            first = setup.story_covers if setup.story.strip() else 0
            if first >= reach:
                return
            stage = Stage("Folding", max(first - earlier[1], 0) / max(reach - earlier[1], reach - first))
            self._foldings[chat_id] = replace(self.folding(chat_id), stage=stage)
            lines = [
                f"{names[each.role]}: {each.content}" for each in map(with_stand_ins, branch[first:reach])
            ]
            summary, taken = summariser.summarise(lines)
            story = summariser.shortened(paragraphs(setup.story, summary))
            if self._chats.setup(chat_id).story != setup.story:
                raise PlimsollError("The story was edited meanwhile, and the edit was kept. Fold again.")
            setup = self._chats.change_setup(chat_id, {"story": story, "story_covers": first + taken})
            self._foldings[chat_id] = replace(self.folding(chat_id), earlier=earlier)


def out_of_view(branch: Sequence[Message], unseen: Sequence[int]) -> int:
    """How many messages, from the first, lie before the turns that the model still sees."""
    left_out, reach = set(unseen), 0
    for place, message in enumerate(branch, 1):
        if message.id in left_out:
            reach = place
        elif with_stand_ins(message).content.strip() and not message.pinned:
            break
    return reach
