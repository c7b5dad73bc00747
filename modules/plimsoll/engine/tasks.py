"""Downloads and conversions that go on in the background, whatever the page does."""

import itertools
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from plimsoll.catalog.hub.files import Gated
from plimsoll.core.errors import Cancelled, PlimsollError
from plimsoll.core.work import Stage, Work

_log = logging.getLogger(__name__)

TaskKind = Literal["download", "conversion"]


@dataclass(frozen=True)
class TaskStatus:
    id: int
    title: str
    state: Literal["running", "done", "cancelled", "failed"] = "running"
    stage: Stage | None = None
    message: str = ""  # the result or the error
    kind: TaskKind = "download"
    needs_token: bool = False  # it failed for want of one


class Tasks:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._statuses: dict[int, TaskStatus] = {}
        self._running: dict[int, tuple[Work, threading.Thread]] = {}

    def start(self, title: str, action: Callable[[Work], str], kind: TaskKind = "download") -> int:
        """`action` returns a sentence about its result. A task of the same title is joined or replaced."""
        with self._lock:
            for earlier in [status for status in self._statuses.values() if status.title == title]:
                if earlier.state == "running":
                    return earlier.id
                del self._statuses[earlier.id]
            task_id = next(self._ids)
            work = Work(lambda stage: self._update(task_id, stage=stage))
            thread = threading.Thread(target=self._run, args=[task_id, action, work], daemon=True)
            self._statuses[task_id] = TaskStatus(task_id, title, kind=kind)
            self._running[task_id] = (work, thread)
            thread.start()
        return task_id

    def statuses(self) -> list[TaskStatus]:
        with self._lock:
            return list(self._statuses.values())

    def dismiss(self, task_id: int) -> None:
        """Cancels a running task; forgets one that has ended."""
        with self._lock:
            if task_id in self._running:
                self._running[task_id][0].cancel.set()
            else:
                self._statuses.pop(task_id, None)

    def close(self) -> None:
        with self._lock:
            running = list(self._running.values())
        for work, _ in running:
            work.cancel.set()
        for _, thread in running:
            thread.join(timeout=2)

    def _update(self, task_id: int, **changes: Any) -> None:
        with self._lock:
            self._statuses[task_id] = replace(self._statuses[task_id], **changes)
            if "state" in changes:
                del self._running[task_id]

    def _run(self, task_id: int, action: Callable[[Work], str], work: Work) -> None:
        try:
            self._update(task_id, message=action(work), state="done")
        except Cancelled as error:
            self._update(task_id, message=str(error), state="cancelled")
        except PlimsollError as error:
            self._update(task_id, message=str(error), state="failed", needs_token=isinstance(error, Gated))
        except Exception as error:
            _log.exception("A background task failed.")
            self._update(task_id, message=f"{type(error).__name__}: {error}", state="failed")
