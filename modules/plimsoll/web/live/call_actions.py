"""The user's answers to the model's function calls."""

from plimsoll.app import App
from plimsoll.web.live import call_views
from plimsoll.web.live.later import Later


class CallActions:
    _app: App

    def on_answer_call(self, ticket: str, approve: bool, always: bool) -> None:
        self._app.functions.approvals.answer(ticket, approve, always)

    def on_list_functions(self) -> Later:
        return Later(lambda: call_views.listing(self._app.functions))

    def on_revoke_function(self, key: str) -> None:
        self._app.functions.allowances.revoke(key)
