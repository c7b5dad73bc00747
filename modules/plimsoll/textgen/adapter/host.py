"""What the parts that serve one script have in common."""

import copy
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plimsoll.extension import Context, Handle
from plimsoll.textgen.adapter.reply import Reply
from plimsoll.textgen.adapter.state import State, empty_chat_state, options_state


class Host:
    def __init__(self, folder: Path, handle: Handle) -> None:
        self.folder = folder
        self.handle = handle
        self.notify = handle.notify
        self.started = time.time()
        self._thread = threading.local()
        self._last_chat = empty_chat_state()

    @property
    def data_folder(self) -> Path:
        return self.handle.folder.parents[1]

    @property
    def reply(self) -> Reply | None:
        """The one whose hook is running on this thread."""
        return getattr(self._thread, "reply", None)

    @contextmanager
    def in_hook(self, context: Context) -> Iterator[Reply]:
        reply = Reply.entering_hook(context, self.handle.model)
        if context.surface == "chat":
            self._last_chat = {key: reply.state.get(key, value) for key, value in empty_chat_state().items()}
        self._thread.reply = reply
        try:
            yield reply
        except GeneratorExit:  # a reply that was stopped
            raise
        except BaseException:
            reply.undo_hook()  # or the next extension would fail on what this one left
            raise
        finally:
            self._thread.reply = None

    def state(self) -> State:
        """Outside a reply: the page's options, and the chat as one of this script's hooks last saw it."""
        return copy.deepcopy(self._last_chat) | options_state(self.handle.options(), self.handle.model)
