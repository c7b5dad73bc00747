"""Hands inputs to the running program, as the page and an API client do. A refusal raises Refused."""

import contextlib
import json
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2
from soak_harness.page import PATIENCE_SECONDS, Page, Refused
from soak_harness.program import Program

from limits_harness.inputs import Json, unique

HELLO = [{"role": "user", "content": "Hello"}]


class User:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._http = httpx2.Client(timeout=PATIENCE_SECONDS, trust_env=False, limits=httpx2.Limits())
        self.page = Page(program.page, set(), random.Random(0))

    def attach(self, name: str, content: bytes, plan: bool = False) -> None:
        """With `plan`, the text is also counted and split, as for the line under the message box."""
        ticket = self._post(f"{self._program.page}/documents?name={name}", content)["ticket"]
        if plan:
            assert self.page.call("forecast", chat=None, text="Sum it up.", tickets=[ticket])
        self.page.call("detach", ticket=ticket)

    def type_and_send(self, text: str) -> None:
        self.page.call("measure_context", chat=None, draft=text, with_text=False, tickets=[])
        self.page.call("forecast", chat=None, text=text, tickets=[])
        chat = self.page.call("send", chat=None, text=text, begin="", after=None, extras={})
        self.page.call("stop", chat=chat)  # the reading is the model's work
        self._see_the_end(chat)

    def write_in_the_notebook(self, text: str) -> None:
        page = self.page
        document = page.call("open_notebook", document=page.call("create_notebook"))
        revision = page.wait_for("notebook", lambda news: news["id"] == document)["revision"]
        page.news.pop("notebookTokens", None)
        writing = {"text": text, "generated": [], "typist": ""}
        saved = page.call("save_notebook", document=document, revision=revision, **writing)
        page.wait_for("notebookTokens", lambda news: news.get("count", 0) > len(text) / 10)
        page.call("continue_notebook", document=document, revision=saved["revision"], at=len(text))
        page.wait_for("notebook", lambda news: news["seen"] and not news["running"])
        page.call("delete_notebook", document=document)

    def meet(self, card: str) -> None:
        name = self.page.call("import_speaker", kind="character", file_name="card.json", content=card)
        chat = self.page.call("create_chat", temporary=True)
        self.page.call("change_setup", chat=chat, changes={"character": name, "mode": "chat-instruct"})
        context = self.page.call("measure_context", chat=chat, draft="Hello", with_text=False, tickets=[])
        assert context["tokens"], context

    def import_chats(self, content: bytes) -> None:
        assert not self._post(f"{self._program.page}/chats/import", content)["problems"]

    def run_batch(self, content: str) -> None:
        name = f"{unique()}.txt"
        self.page.call("run_batch", name=name, content=content, output_format="txt", options={})
        ended = self.page.wait_for("batch", lambda news: news["name"] == name and not news["running"])
        assert ended["summary"], ended

    def count_tokens(self, body: bytes) -> None:
        """All that a request costs before the model reads it."""
        self._post(f"{self._program.api}/v1/messages/count_tokens", body)

    def ask(self, body: bytes) -> None:
        self._post(f"{self._program.api}/v1/chat/completions", body)

    def ask_at_once(self, bodies: list[bytes]) -> None:
        with ThreadPoolExecutor(len(bodies)) as pool:
            list(pool.map(self.ask, bodies))

    @contextlib.contextmanager
    def filling_the_queue(self, places: int) -> Iterator[None]:
        slow = {"messages": HELLO, "n": places, "max_tokens": 1, "max_tokens_second": 0.01, "stream": True}
        with self._http.stream("POST", f"{self._program.api}/v1/chat/completions", json=slow) as response:
            response.raise_for_status()
            yield

    def _see_the_end(self, chat: str) -> None:
        def has_ended(news: Json) -> bool:
            standing = news.get("outline", {}).get("standing", {})
            return standing.get("chat") == chat and not standing["running"]

        self.page.call("open_chat", chat=chat)
        self.page.wait_for("transcript", has_ended)

    def _post(self, address: str, content: bytes) -> Any:
        answer = self._http.post(address, content=content).json()
        if error := answer.get("error"):
            raise Refused(json.dumps(error))
        return answer
