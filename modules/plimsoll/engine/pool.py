"""The back ends that are loaded or loading."""

import threading

from plimsoll.engine.backend import Backend, BackendStatus


class Engine:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: list[Backend] = []  # oldest first

    def add(self, backend: Backend) -> None:
        """It supersedes other loads. The others serve until it calls `make_room_for`."""
        with self._lock:
            superseded = [other for other in self._pool if other.status().state in ("loading", "failed")]
            self._pool = [other for other in self._pool if other not in superseded] + [backend]
        for other in superseded:
            other.close()

    def make_room_for(self, backend: Backend) -> None:
        with self._lock:
            older = self._pool[: self._pool.index(backend)] if backend in self._pool else []
        for other in older:
            self.remove(other)

    def remove(self, backend: Backend) -> None:
        with self._lock:
            self._pool = [other for other in self._pool if other is not backend]
        backend.close()

    def current(self) -> Backend | None:
        """The newest that has not failed to load."""
        return next((backend for backend in reversed(self._pool) if backend.status().state != "failed"), None)

    def backends(self) -> list[Backend]:
        return list(self._pool)

    def statuses(self) -> list[BackendStatus]:
        """Oldest first. A load that failed stays here until the next one."""
        return [backend.status() for backend in self._pool]

    def close(self) -> None:
        for backend in self._pool:
            self.remove(backend)
