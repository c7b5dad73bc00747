from contextlib import closing

import pytest

from plimsoll.core.prompt import TokenizerInfo
from plimsoll.prompts.exchange import prepare_exchange
from plimsoll.prompts.renderer import Renderer
from tests.support.pictures import noise

PICTURE = noise(1)
STRINGS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
PARTS = (
    "{% for m in messages %}[{{ m.role }}]{% for part in m.content %}"
    "{% if part.type == 'image' %}<image>{% else %}{{ part.text }}{% endif %}{% endfor %}{% endfor %}"
)
PICTURES_FIRST = (
    "{% for m in messages %}[{{ m.role }}]"
    "{% for part in m.content | selectattr('type', 'eq', 'image') %}<image>{% endfor %}"
    "{% for part in m.content | selectattr('type', 'eq', 'text') %}{{ part.text }}{% endfor %}{% endfor %}"
)


@pytest.fixture(scope="module")
def render():
    with closing(Renderer()) as renderer:
        yield lambda template, *messages: prepare_exchange(renderer, TokenizerInfo(template), messages).chat


@pytest.mark.parametrize("template", [STRINGS, STRINGS + "{# image #}", PARTS, PICTURES_FIRST])
def test_whatever_form_a_template_wants_the_words_and_the_picture_arrive(render, template):
    asked = {"role": "user", "content": "What is <image>?", "pictures": (PICTURE,)}
    chat = render(
        template, asked, {"role": "assistant", "content": "A tag."}, {"role": "user", "content": "So?"}
    )
    assert chat.prompt.text == f"[user]{PICTURE.mark}What is <image>?[assistant]A tag.[user]So?"
    assert (chat.prompt.pictures, chat.notes) == ((PICTURE,), ())


def test_a_picture_that_the_template_drops_is_told_of(render):
    last_only = "{{ messages[-1].content }}"
    chat = render(
        last_only, {"role": "user", "pictures": (PICTURE,)}, {"role": "assistant", "content": "Yes"}
    )
    assert not chat.prompt.pictures and "did not see" in chat.notes[0]
