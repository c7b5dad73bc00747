"""What a large request must not cost, without a server."""

import gc
import json
import sys
import threading

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import field_validator

from plimsoll.api import conversation
from plimsoll.api.bodies import JsonRoute
from plimsoll.api.conversation import MOST_PICTURES, Conversation, Part
from plimsoll.api.errors import ApiError
from plimsoll.api.fields import Body
from plimsoll.core.importing import collecting_seldom
from plimsoll.core.long_json import parse_json
from tests.support.pictures import noise

PICTURES = [noise(seed, (4, 4)) for seed in range(MOST_PICTURES + 2)]


def test_the_fields_of_a_large_body_are_checked_once_and_off_the_event_loop():
    checked_on = []

    class Said(Body):
        text: str

        @field_validator("text")
        @classmethod
        def note(cls, text):
            checked_on.append(threading.get_ident())
            return text

    api = FastAPI()
    api.router.route_class = JsonRoute

    @api.post("/")
    async def hear(body: Said):
        return [len(body.text), threading.get_ident()]

    length, loop = TestClient(api).post("/", json={"text": "a" * 100_000}).json()
    assert length == 100_000 and len(checked_on) == 1 and loop not in checked_on


def test_parsing_runs_python_code_at_each_object_which_lets_other_threads_in():
    content, events = json.dumps([{"a": "b"}] * 500).encode(), []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        parse_json(content)
    finally:
        sys.setprofile(None)
    assert events.count("call") >= 500


def test_later_collections_pass_over_what_was_imported_at_the_start():
    try:
        with collecting_seldom():
            imported = [[]]
        assert not any(each is imported for each in gc.get_objects())
    finally:
        gc.unfreeze()


@pytest.fixture
def read(monkeypatch):
    """The pictures that were decoded."""
    urls, real = [], conversation.read_data_url
    monkeypatch.setattr(conversation, "read_data_url", lambda url, name: urls.append(url) or real(url, name))
    return urls


def part(picture):
    return Part(type="image_url", image_url=picture.data_url)


def screenshots(pictures):
    talk = Conversation([])
    for picture in pictures:
        talk.add_result("call", [part(picture)])
    return talk


def test_too_many_pictures_are_refused_before_one_is_read(read):
    talk = Conversation([])
    talk.add_message("user", [part(each) for each in PICTURES[: MOST_PICTURES + 1]])
    with pytest.raises(ApiError, match="may have 100 pictures"):
        talk.read_pictures(None)
    assert read == []


def test_an_agent_s_oldest_screenshots_give_way_to_its_newest_and_to_the_user_s(read):
    talk = screenshots(PICTURES[:-1])
    talk.add_message("user", [part(PICTURES[-1])])
    assert talk.read_pictures(None) == PICTURES[2:] and len(read) == MOST_PICTURES
    contents = [each["content"] for each in talk.messages]
    assert contents == ["[An earlier picture was left out.]"] * 2 + [each.mark for each in PICTURES[2:]]
    assert len(talk.notices) == 1 and "100 pictures" in talk.notices[0]


def test_screenshots_are_not_read_for_a_model_that_cannot_see(read):
    talk = screenshots(PICTURES)
    assert talk.read_pictures("It cannot see.") == [] and read == []
    assert all("You can read only text" in each["content"] for each in talk.messages)


def test_a_damaged_screenshot_is_left_out():
    talk = screenshots(PICTURES[:1])
    talk.add_result("call", [Part(type="image_url", image_url="data:;base64,AAAA")])
    assert talk.read_pictures(None) == PICTURES[:1] and "left out" in talk.messages[1]["content"]
