"""Getting each column its model: both at once if they fit in memory together, and otherwise in turn."""

import threading
from collections.abc import Callable

from plimsoll.core.errors import Cancelled, ModelsBusy
from plimsoll.engine.backend import Backend, BackendStatus, LoadedModel
from plimsoll.engine.job import Job, Request
from plimsoll.engine.lease import Lease
from plimsoll.engine.models import Models
from plimsoll.engine.pool import Engine

_RETRY_SECONDS = 0.2


class Seat:
    """A reply's hold on its model. Until it is left, the other's model waits for room and takes none away."""

    def __init__(
        self,
        take: Callable[[threading.Event | None], Lease],
        status: Callable[[], BackendStatus],
        lease: Lease | None = None,
    ) -> None:
        self.neighbour: Seat | None = None
        self._take = take
        self._status_meanwhile = status
        self._lease = lease
        self._lock = threading.Lock()
        self._is_ready = self._is_left = False

    @property
    def backend(self) -> Backend:
        """Once it is ready."""
        assert self._lease
        return self._lease.backend

    @property
    def is_in_use(self) -> bool:
        return self._is_ready and not self._is_left

    def status(self) -> BackendStatus:
        return self._lease.backend.status() if self._lease else self._status_meanwhile()

    def wait_until_ready(self, cancel: threading.Event | None = None) -> LoadedModel:
        """A load gives up on a busy model after a while, but the neighbour's reply is waited out."""
        while True:
            had_to_wait = self._is_neighbour_writing()
            try:
                model = self._held(cancel).backend.wait_until_ready(cancel)
            except ModelsBusy:
                if not (had_to_wait or self._is_neighbour_writing()):
                    raise
                if (cancel or threading.Event()).wait(_RETRY_SECONDS):
                    raise Cancelled("Stopped.") from None
            else:
                self._is_ready = True
                return model

    def submit(self, request: Request) -> Job:
        return self.backend.submit(request)

    def leave(self) -> None:
        with self._lock:
            self._is_left, lease = True, self._lease
        if lease:
            lease.release()

    def _is_neighbour_writing(self) -> bool:
        return bool(self.neighbour and self.neighbour.is_in_use)

    def _held(self, cancel: threading.Event | None) -> Lease:
        lease = self._lease or self._take(cancel)
        with self._lock:
            self._lease, is_too_late = lease, self._is_left
        if is_too_late:
            lease.release()
            raise Cancelled("Stopped.")
        return lease


class Seats:
    def __init__(self, models: Models, engine: Engine) -> None:
        self._models = models
        self._engine = engine

    def pair(self, backend: Backend, second_model: str) -> tuple[Seat, Seat]:
        """The back end is held from now on, so that the second model cannot push it out."""
        lease = Lease(self._engine, backend, 1, None)
        first, second = Seat(lambda cancel: lease, backend.status, lease), self.named(second_model)
        first.neighbour, second.neighbour = second, first
        return first, second

    def named(self, name: str) -> Seat:
        """The model is found and loaded when it is first waited for."""

        def status() -> BackendStatus:
            return self.status_of(name) or BackendStatus(name, "ready")

        return Seat(lambda cancel: self._models.use(name, cancel, exactly=True), status)

    def status_of(self, name: str) -> BackendStatus | None:
        """If it is loaded or loading."""
        return next((each for each in reversed(self._engine.all_statuses()) if each.name == name), None)

    def host_of(self, name: str) -> str | None:
        """Where its text goes, if that leaves this computer."""
        return next((each.remote_host for each in self._models.choices() if each.name == name), None)
