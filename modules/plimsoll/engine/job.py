"""A request, and the handle on it while it runs."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from plimsoll.core.events import Done, Event, Failed, ProcessorFailed, WorkerEvent
from plimsoll.core.prompt import Prompt
from plimsoll.core.reply_form import ReplyForm
from plimsoll.options.sampling import SamplingOptions
from plimsoll.worker.protocol import Processor, Survey


@dataclass(frozen=True)
class Request:
    prompt: Prompt | Sequence[int]
    sampling: SamplingOptions
    form: ReplyForm = field(default_factory=ReplyForm)
    survey: Survey | None = None
    owner: str | None = None  # from `SavedPrompts.admit`; without one, its state never reaches the disk
    processors: tuple[Processor, ...] = ()


class Job:
    """Iterate over it, in one thread, for its events. The last is always a Done or a Failed."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        # Called in the reader's thread, so that an extension's teardown cannot hold up other jobs' events.
        self.on_fault: Callable[[ProcessorFailed], None] = lambda fault: None
        self._on_cancel: Callable[[], None] = lambda: None
        self._events: queue.SimpleQueue[WorkerEvent] = queue.SimpleQueue()

    def cancel(self) -> None:
        """From any thread, at any time. The job then ends with the reason "cancelled"."""
        self.cancelled.set()
        self._on_cancel()

    def when_cancelled(self, action: Callable[[], None]) -> None:
        """For the back end. `action` runs at once if the job is already cancelled, and may run twice."""
        self._on_cancel = action
        if self.cancelled.is_set():
            action()

    def emit(self, event: WorkerEvent) -> None:
        """For the back end."""
        self._events.put(event)

    def __iter__(self) -> Iterator[Event]:
        event = None
        try:
            while not isinstance(event, Done | Failed):
                event = self._events.get()
                if isinstance(event, ProcessorFailed):
                    self.on_fault(event)
                else:
                    yield event
        finally:
            if not isinstance(event, Done | Failed):
                self.cancel()  # nobody reads it any more
