"""What the Chat tab may ask about documents."""

from dataclasses import asdict
from typing import Any

from plimsoll.app import App
from plimsoll.chats.attachments.excerpt import excerpt
from plimsoll.chats.pictures.tray import is_for_a_picture
from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from plimsoll.web.live.later import Later


class DocumentActions:
    _app: App
    _forecasting: Work | None = None

    def on_holds_attachment(self, ticket: str) -> bool:
        return self._app.attachments.tray.holds(ticket) or self._app.chats.unsent_pictures.holds(ticket)

    def on_detach(self, ticket: str) -> None:
        self._app.attachments.tray.remove(ticket)
        self._app.chats.unsent_pictures.remove(ticket)

    # `isinstance` checks the arguments, and takes no list[str].
    def on_forecast(self, chat: str | None, text: str, tickets: list) -> Later:  # type: ignore[type-arg]
        """A newer call cancels this one."""
        if self._forecasting:
            self._forecasting.cancel.set()
        work = self._forecasting = Work()

        def foretell() -> dict[str, Any] | None:
            forecast = self._app.attachments.forecast(chat, text, of_documents(tickets), work)
            return asdict(forecast) if forecast else None

        return Later(foretell)

    def on_lengthen_context(self, n_ctx: int) -> Later:
        return Later(lambda: self._app.attachments.lengthen_context(n_ctx))

    def on_read_everything(self, chat: str, message: int) -> None:
        self._app.attachments.read_everything(chat, message)

    def on_reading_passages(self, chat: str, reading: str) -> list[dict[str, Any]]:
        return list(map(asdict, self._app.attachments.record(chat, reading).outline().passages))

    def on_reading_notes(self, chat: str, reading: str, skip: int) -> list[dict[str, Any]]:
        return list(map(asdict, self._app.attachments.record(chat, reading).notes(skip)))

    def on_export_reading(self, chat: str, reading: str) -> Later:
        return Later(lambda: self._app.attachments.export(chat, reading))

    def on_excerpt(
        self, chat: str | None, key: str, start: int, end: int, claim: str, earlier: int, later: int
    ) -> Later:
        """Without a chat, `key` is the ticket of an attachment that is not sent yet."""
        attachments = self._app.attachments

        def cut() -> dict[str, Any]:
            document = attachments.document(chat, key) if chat else attachments.tray.get(key).document
            return asdict(excerpt(document, start, end, claim, earlier, later))

        return Later(cut)


def tickets_in(extras: dict[str, Any]) -> list[str]:
    tickets = extras.get("attachments", [])
    if not isinstance(tickets, list):
        raise PlimsollError("The attachments did not arrive whole. Reload the page.")
    return tickets


def of_documents(tickets: list[str]) -> list[str]:
    return [each for each in tickets if not is_for_a_picture(each)]
