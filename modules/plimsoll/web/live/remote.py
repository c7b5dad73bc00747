"""The Model tab's remote server: what the page is told, and what it may ask for. The key never comes back."""

from typing import Any

from plimsoll.app import App
from plimsoll.engine.remote.unhonoured import all_unhonoured, unhonoured
from plimsoll.options.sampling import SamplingOptions
from plimsoll.web.live.later import Later


class RemoteActions:
    _app: App

    def on_connect_remote(self, url: str, key: str) -> Later:
        def connect() -> None:
            remote = self._app.models.remote
            before, server = remote.server, remote.connect(url, key)
            # Refreshing the list must not move the text of a user who has since loaded a local model.
            is_refresh = before is not None and before.dialect.link is server.dialect.link
            if len(server.entries) == 1 and not (is_refresh or remote.chosen()):
                remote.choose(None)
            self._app.settings.update(remote_url=server.address.url)

        return Later(connect)

    def on_stop_connecting(self) -> None:
        self._app.models.remote.stop_connecting()

    def on_disconnect_remote(self) -> None:
        self._app.models.remote.disconnect()

    def on_use_remote(self, model: str, context: str) -> None:
        self._app.models.remote.choose(model, {"n_ctx": context.replace(",", "").strip() or None})


def describe_remote(app: App) -> dict[str, Any]:
    remote = app.models.remote
    if not (server := remote.server):
        return {"url": app.settings.current.remote_url or "", "host": None}
    chosen, honoured = remote.chosen(), server.dialect.options
    return {
        "url": server.address.url,
        "host": server.address.host,
        "kind": server.dialect.title,
        "hasKey": server.dialect.link.has_key,
        "models": list(server.entries),
        "chosen": chosen and chosen.model_id,
        "context": (chosen or remote).options.n_ctx,
        "unhonoured": _labels(all_unhonoured(honoured)),
        "unhonouredNow": _labels(unhonoured(app.parameters.for_page(None).options, honoured)),
    }


def _labels(names: list[str]) -> list[str]:
    declared = SamplingOptions.declared()
    return [declared[name].about.label for name in names]
