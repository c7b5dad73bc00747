"""Importing from textgen, and the files that can be dropped into the data folder."""

from typing import Any

from plimsoll.app import App
from plimsoll.core.work import Work
from plimsoll.options.grammar_files import GrammarFiles
from plimsoll.web.live.feeds import Feeds
from plimsoll.web.live.later import Later
from plimsoll.web.live.notebook_actions import refresh_notebooks


class ImportActions:
    _app: App
    _feeds: Feeds

    def on_import_textgen(self, path: str) -> Later:
        app = self._app

        def bring_over() -> list[dict[str, Any]]:
            from plimsoll.textgen.importing.move import Home
            from plimsoll.textgen.importing.run import import_textgen

            report = import_textgen(path, Home(app.folders, app.settings, app.catalog, app.templates), Work())
            app.chats.notice_changes(report.chat_ids)
            app.parameters.choices += 1
            refresh_notebooks(self._feeds)
            return [{"title": title, "lines": lines} for title, lines in report.sections()]

        return Later(bring_over)

    def on_list_grammars(self) -> dict[str, Any]:
        files = GrammarFiles(self._app.folders.data)
        return {"names": files.names(), "folder": str(files.folder)}

    def on_read_grammar(self, name: str) -> Later:
        return Later(lambda: GrammarFiles(self._app.folders.data).read(name))
