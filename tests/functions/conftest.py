import json
import threading
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

from plimsoll.characters.library import Library
from plimsoll.chats.database import Database
from plimsoll.chats.extended import ExtendedPlanner
from plimsoll.chats.functions.record import rounds_in
from plimsoll.chats.functions.service import Functions
from plimsoll.chats.service import Chats
from plimsoll.chats.turn import plan_turn
from plimsoll.engine.saved_prompts import SavedPrompts
from plimsoll.options.load import LoadOptions
from plimsoll.options.parameters import Sampling
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import SettingsStore
from plimsoll.plugins.extensions import Extensions
from plimsoll.prompts.renderer import Renderer
from tests.chats.conftest import PuppetBackend
from tests.support.extensions import write_extension
from tests.support.waiting import wait_for

# Its handle is a list, of the functions that it is to offer.
OFFERS = """
@hook
def functions(app):
    return list(app)
"""


def calling(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def calls_of(message):
    rounds = rounds_in(message.extras, is_live=message.state == "streaming")
    return [call for each in rounds for call in each.calls]


def question_in(chats, chat_id):
    def asking():
        live = chats.live(chat_id)
        assert live, chats.messages(chat_id)[-1]
        return next((call for call in calls_of(live) if call.state == "asking"), None)

    return wait_for(asking, "a question")


def reply_in(chats, chat_id):
    wait_for(lambda: chats.live(chat_id) is None, "the reply")
    return chats.messages(chat_id)[-1]


class Backend(PuppetBackend):
    def __init__(self):
        super().__init__()
        tokenizer = replace(self.model.tokenizer, control_markers=frozenset({"<|im_end|>"}))
        self.model = replace(self.model, options=LoadOptions(n_ctx=4000), tokenizer=tokenizer)

    def wait_until_ready(self, cancel=None):
        return super().wait_until_ready(cancel or threading.Event())


class Bench:
    """Real chats, extensions and templates, around a model whose words the test gives."""

    def __init__(self, folders, renderer):
        self.folders, self.backend, self.sampling = folders, Backend(), SamplingOptions()
        self.offers = {}
        folders.data.mkdir(exist_ok=True)
        settings, library = SettingsStore(folders.settings), Library(folders.data)
        self.extensions = Extensions(folders, settings, lambda extension: self.offers[extension.name])
        self.functions = Functions(self.extensions, folders)
        planner = self.functions.planner(partial(plan_turn, renderer=renderer, library=library))
        self._database = Database(folders.database)
        self.chats = Chats(
            self._database,
            lambda: self.backend,
            ExtendedPlanner(planner, self.extensions, library),
            lambda model: Sampling(self.sampling, "Calm"),
            saved_prompts=SavedPrompts(folders.prompt_cache, settings),
        )

    def offer(self, *functions, extension="tools", source=""):
        self.offers.setdefault(extension, [])[:] = functions
        write_extension(self.folders.data, extension, OFFERS + source)
        self.extensions.start([extension])

    def ask(self, *replies, chat_id=None):
        """Sends a message, and has the model write each of these in turn."""
        self.chat_id = self.chats.send(chat_id, "Go on")
        for reply in replies:
            self.backend.answer(reply)

    def question(self):
        return question_in(self.chats, self.chat_id)

    def answer(self, approve=True, always=False):
        self.functions.approvals.answer(self.question().ticket, approve, always)

    def allow_all(self):
        for each in self.functions.on_offer().functions.values():
            self.functions.allowances.allow(each)

    def reply(self, last_words=None):
        if last_words is not None:
            self.backend.answer(last_words)
        return reply_in(self.chats, self.chat_id)

    @property
    def prompt(self):
        return self.backend.requests[-1].prompt.text

    def close(self):
        self.chats.close()
        self._database.close()


@pytest.fixture(scope="package")
def renderer():
    with closing(Renderer()) as renderer:
        yield renderer


@pytest.fixture
def bench(folders, renderer):
    with closing(Bench(folders, renderer)) as bench:
        yield bench
