"""What the Model tab's list, load form and plan may ask for."""

from plimsoll.app import App
from plimsoll.core.errors import PlimsollError
from plimsoll.memory.advice import Advice
from plimsoll.web.live.feeds import Feeds
from plimsoll.web.live.remote import RemoteActions


class LoadActions(RemoteActions):
    _app: App
    _feeds: Feeds

    # A plain `dict`, since a signature is checked with isinstance.
    def on_plan(self, model: str, entered: dict) -> None:  # type: ignore[type-arg]
        self._feeds.plan.follow(model, entered)

    def on_pause_plan(self) -> None:
        self._feeds.plan.pause()

    def on_judge_models(self) -> None:
        self._feeds.verdicts.refresh()

    def on_load_as_entered(self, model: str, entered: dict) -> None:  # type: ignore[type-arg]
        if not model:
            raise PlimsollError("Choose a model from the list, or download one.")
        self._app.models.load(model, self._feeds.plan.choices.asked(self._app.catalog.find(model), entered))

    def on_load_alternative(self, label: str) -> None:
        self._load_alternative(self._feeds.plan.advice, label)

    def on_unload_guest(self, name: str) -> None:
        self._app.models.unload_guest(name)

    def on_load_instead(self, label: str) -> None:
        """One of the alternatives to a load that was refused."""
        statuses = self._app.engine.statuses()
        self._load_alternative(statuses[-1].advice if statuses else None, label)

    def _load_alternative(self, advice: Advice | None, label: str) -> None:
        offered = {each.label: each for each in advice.alternatives} if advice else {}
        if not advice or label not in offered:
            raise PlimsollError("The memory that is to be had has just changed. Choose again.")
        self._app.models.load_alternative(advice, offered[label])
