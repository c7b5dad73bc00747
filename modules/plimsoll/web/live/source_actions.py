"""What a page may ask for that brings models or takes them away. A part of `Actions`."""

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.core.model import ModelFacts
from plimsoll.core.units import format_bytes
from plimsoll.core.work import Work
from plimsoll.web.live import source_views
from plimsoll.web.live.feeds import Feeds
from plimsoll.web.live.later import Later


class SourceActions:
    _app: App
    _feeds: Feeds

    def on_look_up(self, text: str) -> Later:
        return Later(lambda: source_views.look_up(self._app, text))

    def on_download(self, spec: str) -> None:
        self._app.tasks.start(spec, lambda work: _outcome(self._app.catalog.download(spec, work)))

    def on_set_token(self, token: str) -> Later:
        def sign_in() -> str:
            account = self._app.hub.set_token(token)
            self._feeds.sources.refresh()
            return account

        return Later(sign_in)

    def on_forget_token(self) -> None:
        self._app.hub.forget_token()
        self._feeds.sources.refresh()

    def on_delete_model(self, name: str) -> Later:
        def delete() -> str:
            freed = self._app.hub.delete(name)
            for task in self._app.tasks.statuses():
                if task.message == _ready(name):
                    self._app.tasks.dismiss(task.id)
            return self._after_deleting(freed)

        return Later(delete)

    def on_delete_unfinished(self) -> Later:
        return Later(lambda: self._after_deleting(self._app.hub.delete_unfinished()))

    def on_clear_prompt_cache(self) -> Later:
        return Later(lambda: format_bytes(self._app.saved_prompts.clear()))

    # `isinstance` checks the arguments, and JSON has one kind of number.
    def on_limit_prompt_cache(self, gib: int | float) -> Later:
        return Later(lambda: self._app.saved_prompts.set_limit(gib))

    def on_conversions(self, name: str) -> list[source_views.View]:
        return source_views.conversions(self._app, name)

    def on_convert(self, name: str, to: str, quant: str) -> None:
        catalog = self._app.catalog
        converters = {"gguf": catalog.convert, "mlx": catalog.convert_to_mlx}
        if to not in converters:
            raise PlimsollError("A model can be converted to GGUF or to MLX. Choose one of them.")
        # By its path, so that a model that has gone meanwhile is not fetched from the hub.
        source = str(catalog.find(name).path)

        def convert(work: Work) -> str:
            return _outcome(converters[to](source, None, quant or None, work))

        self._app.tasks.start(f"{name} to {to.upper()} {quant}".strip(), convert, "conversion")

    def on_add_folder(self, path: str) -> Later:
        return Later(lambda: self._app.catalog.add_folder(path))  # which counts the folders in it

    def _after_deleting(self, freed_bytes: int) -> str:
        self._feeds.library.refresh()
        self._feeds.sources.refresh()
        return format_bytes(freed_bytes)


def _outcome(facts: ModelFacts) -> str:
    if facts.problem:
        return f"{facts.name} is here, but cannot be loaded. {facts.problem}"
    return _ready(facts.name)


def _ready(name: str) -> str:
    return f"{name} is ready to load."
