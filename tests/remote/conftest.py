from contextlib import closing
from dataclasses import dataclass

import pytest

from plimsoll.app import App
from plimsoll.core.folders import Folders
from plimsoll.core.prompt import Prompt
from plimsoll.engine.job import Request
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.exchange import prepare_exchange
from tests.conftest import CACHE
from tests.remote.mock_server import MockServer
from tests.support.in_process import Reply

KEY = "sk-never-to-be-shown"
HELLO = ({"role": "user", "content": "Hello"},)


@dataclass
class User:
    app: App

    def connect(self, url, key="", model=None, **options):
        self.app.models.remote.connect(url, key)
        self.backend = self.app.models.remote.choose(model, options)
        return self.backend.wait_until_ready()

    def submit(self, text="Once", **sampling):
        return self.backend.submit(Request(Prompt(text), SamplingOptions().updated(sampling)))

    def complete(self, text="Once", **sampling):
        return Reply(list(self.submit(text, **sampling)))

    def chat(self, messages=HELLO, sampling=None, **how):
        """The reply, with its `pieces` as a chat reads them."""
        exchange = prepare_exchange(self.app.renderer, self.backend.status().model.tokenizer, messages, **how)
        ids = self.backend.encode(exchange.chat.prompt)  # as batches and the API submit it
        options = SamplingOptions().updated(sampling or {})
        reply, parser = (
            Reply(list(self.backend.submit(Request(ids, options, exchange.form)))),
            exchange.new_parser(),
        )
        reply.pieces = [*parser.feed(reply.text), *parser.finish()]
        return reply


@pytest.fixture(scope="package")
def shared_app(tmp_path_factory):
    with closing(App(Folders(data=tmp_path_factory.mktemp("data"), cache=CACHE))) as app:
        yield app


@pytest.fixture
def user(shared_app):
    yield User(shared_app)
    shared_app.models.remote.disconnect()
    shared_app.models.unload_all()


@pytest.fixture
def mock(user):
    """Its only model is chosen."""
    with MockServer(key=KEY, max_model_len=2048) as server:
        user.connect(server.url, KEY)
        yield server
