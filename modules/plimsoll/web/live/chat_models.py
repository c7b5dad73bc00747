"""What the composer must say of the models that the next message goes to. Looking never starts a load."""

import contextlib

from plimsoll.app import App
from plimsoll.chats.pictures.sight import known_blindness
from plimsoll.core.errors import PlimsollError
from plimsoll.engine.backend import BackendStatus
from plimsoll.web.live.views import View


def choices(app: App) -> list[View]:
    return [{"name": each.name, "host": each.remote_host} for each in app.models.choices()]


def answering(app: App, second: str | None) -> list[View | None]:
    """The loaded model, and the second one."""
    hosts = {each.name: each.remote_host for each in app.models.choices()}

    def describe(status: BackendStatus) -> View:
        name, blindness = status.name, known_blindness(status)
        return {"name": name, "host": hosts.get(name), "blindness": blindness, "isListed": name in hosts}

    backend, remembered = app.engine.current(), app.models.remembered
    first = backend.status() if backend else _status_of(app, remembered)
    return [describe(status) if status else None for status in (first, _status_of(app, second))]


def _status_of(app: App, name: str | None) -> BackendStatus | None:
    if not name:
        return None
    facts = None
    with contextlib.suppress(PlimsollError):
        facts = app.catalog.named(name)
    return app.seats.status_of(name) or BackendStatus(name, "closed", facts=facts)
