"""What the Chat tab may ask for."""

from typing import Any

from plimsoll.app import App
from plimsoll.chats import archive
from plimsoll.chats.editing import edit_message
from plimsoll.web.live import chat_models, chat_views
from plimsoll.web.live.document_actions import of_documents, tickets_in
from plimsoll.web.live.feeds import Feeds
from plimsoll.web.live.later import Later


class ChatActions:
    _app: App
    _feeds: Feeds

    def on_open_chat(self, chat: str | None) -> None:
        self._feeds.transcript.open(chat)
        self._feeds.setup.open(chat)
        self._app.saved_prompts.open(chat)

    def on_reveal_message(self, chat: str, message: int) -> None:
        """For a search's hit, which may be far up, or in a version that is not on show."""
        if all(each.id != message for each in self._app.chats.messages(chat, 1, since=message)):
            self._app.chats.select(chat, message)
        self._feeds.transcript.reach(message)

    def on_show_earlier(self) -> None:
        self._feeds.transcript.show_earlier()

    def on_show_more_chats(self) -> None:
        self._feeds.chat_list.show_more()

    def on_search_chats(self, query: str) -> list[dict[str, Any]]:
        return [chat_views.hit(each) for each in self._app.chats.search(query)]

    def on_create_chat(self, temporary: bool) -> str:
        return self._app.chats.create(temporary=temporary)

    def on_rename_chat(self, chat: str, title: str) -> None:
        self._app.chats.rename(chat, title)

    def on_pin_chat(self, chat: str, pinned: bool) -> None:
        self._app.chats.pin(chat, pinned)

    def on_delete_chat(self, chat: str) -> None:
        self._app.chats.delete(chat)

    def on_restore_chat(self, chat: str) -> None:
        self._app.chats.restore(chat)

    def on_export_chats(self, chat: str | None, markdown: bool) -> Later:
        write = archive.as_markdown if markdown else archive.as_json
        return Later(lambda: "".join(write(self._app.chats.export(chat))))

    def on_set_thinking(self, chat: str, thinking: bool | None) -> None:
        self._app.chats.change_setup(chat, {"thinking": thinking})

    # `isinstance` checks the arguments, and takes no dict[str, Any].
    def on_send(self, chat: str | None, text: str, begin: str, after: int | None, extras: dict) -> str:  # type: ignore[type-arg]
        self._feeds.transcript.trim()
        tickets, tray = tickets_in(extras), self._app.chats.unsent_pictures
        chat = self._app.attachments.send(
            chat, text, of_documents(tickets), begin, after, tray.among(tickets)
        )
        for ticket in tickets:
            tray.remove(ticket)
        return chat

    def on_model_choices(self) -> Later:
        return Later(lambda: chat_models.choices(self._app))

    def on_answering_models(self, second: str | None) -> Later:
        return Later(lambda: chat_models.answering(self._app, second))

    def on_stop(self, chat: str) -> None:
        self._app.chats.stop(chat)

    def on_regenerate(self, chat: str, message: int | None, begin: str) -> None:
        self._app.chats.regenerate(chat, message, begin)

    def on_continue_reply(self, chat: str, message: int | None) -> None:
        self._app.chats.continue_reply(chat, message)

    def on_impersonate(self, chat: str, begin: str) -> int:
        return self._app.chats.impersonate(chat, begin)

    def on_edit_message(self, chat: str, message: int, text: str) -> None:
        edit_message(self._app.chats, self._app.extensions, chat, message, text)

    def on_edit_and_send(self, chat: str, message: int, text: str, begin: str) -> None:
        self._app.chats.edit_and_send(chat, message, text, begin)

    def on_select_version(self, chat: str, message: int) -> None:
        self._app.chats.select(chat, message)

    def on_pin_message(self, chat: str, message: int, pinned: bool) -> None:
        self._app.chats.pin_message(chat, message, pinned)

    def on_delete_message(self, chat: str, message: int) -> None:
        self._app.chats.delete_message(chat, message)

    def on_restore_message(self, chat: str, message: int) -> None:
        self._app.chats.restore_message(chat, message)

    def on_branch_off(self, chat: str, message: int) -> str:
        return self._app.chats.branch_off(chat, message)
