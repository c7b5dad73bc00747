"""The one server that is connected, and its models' places in the pool."""

import threading
from collections.abc import Callable, Mapping

from plimsoll.core.errors import PlimsollError, UnknownModel
from plimsoll.core.wording import some_of
from plimsoll.engine.backend import LoadedModel
from plimsoll.engine.listing import Listing
from plimsoll.engine.pool import Engine
from plimsoll.engine.remote.address import Address
from plimsoll.engine.remote.backend import RemoteBackend, remote_facts
from plimsoll.engine.remote.link import Link
from plimsoll.engine.remote.server import Server
from plimsoll.options.load import LoadOptions

_MOST_NAMED = 20


class Connection:
    """Connecting sends no text and chooses no model. Any thread may call."""

    def __init__(self, engine: Engine, with_template: Callable[[LoadedModel], LoadedModel]) -> None:
        self.server: Server | None = None
        self.options = LoadOptions()  # for its models, unless they are given others
        self._engine = engine
        self._with_template = with_template
        self.flagged_keys: dict[str, str] = {}  # by URL, so that none goes to another server
        self._key = ""  # of `server`
        self._attempt = threading.Event()

    def connect(self, url: str, key: str = "") -> Server:
        """Waits for the list of models. Without a key, the one that is known for this URL is used."""
        address = Address.parse(url)
        with self._engine.lock:
            self._attempt.set()
            self._attempt = cancel = threading.Event()
            before = self.server if self.server and self.server.address == address else None
            key = key.strip() or (self._key if before else self.flagged_keys.get(address.url, ""))
            # The replies in progress go on when a server is only asked for its models again.
            stays = before is not None and key == self._key
        link = before.dialect.link if before and stays else Link(address, key)
        try:
            server = Server.at(link, cancel)
            with self._engine.lock:
                if cancel.is_set():
                    raise PlimsollError("Connecting was stopped.")
                if not stays:
                    self._drop()
                self.server, self._key = server, key
        except BaseException:
            if not stays:
                link.close()
            raise
        return server

    def stop_connecting(self) -> None:
        self._attempt.set()

    def disconnect(self) -> None:
        with self._engine.lock:
            self._attempt.set()
            self._drop()

    def chosen(self) -> RemoteBackend | None:
        return backend if isinstance(backend := self._engine.current(), RemoteBackend) else None

    def has(self, full_name: str) -> bool:
        return bool((server := self.server) and server.model_called(full_name))

    def listings(self) -> list[Listing]:
        if not (server := self.server):
            return []
        loaded = {each.model_id: model for each in self._backends() if (model := each.status().model)}

        def listing(name: str) -> Listing:
            facts, n_ctx = remote_facts(server, name), loaded[name].n_ctx if name in loaded else None
            return Listing(facts.name, "language", name in loaded, n_ctx, n_ctx, facts)

        return list(map(listing, server.entries))

    def model_meant(self, name: str) -> str | None:
        """Without its host, a name counts only while the user has chosen to send text there."""
        if not (server := self.server):
            return None
        return server.model_called(name) or (name if self.chosen() and name in server.entries else None)

    def choose(self, name: str | None, changes: Mapping[str, object] | None = None) -> RemoteBackend:
        """Makes it the page's model. No name means the server's only one."""
        with self._engine.lock:
            server = self._connected()
            backend = self._make(server, _one_of(server, name), self.options.updated(changes or {}))
            self._engine.add(backend)
        backend.start()
        return backend

    def backend_of(self, model: str) -> RemoteBackend:
        """The one in the pool, or a new guest. The caller holds the engine's lock."""
        for backend in reversed(self._backends()):
            if backend.model_id == model and backend.status().state != "failed":
                return backend
        server = self._connected()
        guest = self._make(server, _one_of(server, model), self.options)
        self._engine.add_guest(guest)
        guest.start()
        return guest

    def _connected(self) -> Server:
        if not self.server:
            raise UnknownModel("No remote server is connected. Connect to one on the Model tab.")
        return self.server

    def _make(self, server: Server, model: str, options: LoadOptions) -> RemoteBackend:
        return RemoteBackend(server, model, options, self._with_template, self._engine.replace_older)

    def _backends(self) -> list[RemoteBackend]:
        return [worker for worker in self._engine.workers() if isinstance(worker, RemoteBackend)]

    def _drop(self) -> None:
        for backend in self._backends():
            self._engine.remove(backend)
        if self.server:
            self.server.dialect.link.close()
        self.server, self._key = None, ""


def _one_of(server: Server, name: str | None) -> str:
    models = list(server.entries)
    if not name and len(models) == 1:
        return models[0]
    for meant in (name, server.model_called(name or ""), f"{name}:latest"):  # the last as Ollama takes it
        if meant in server.entries:
            return str(meant)
    trouble = f"has no model “{name}”" if name else f"has {len(models):,} models"
    raise UnknownModel(
        f"{server.address.host} {trouble}. Choose one with --model or on the Model tab: "
        f"{some_of(models, _MOST_NAMED)}."
    )
