"""Extensions written as textgen's are, and what a user does with them."""

import sys
import textwrap

from tests.support.waiting import wait_for

QUESTION = "What is the capital of France?"
# The reply is then the prompt, to the letter.
ECHO = "def custom_generate_reply(question, *rest):\n    yield repr(question)"


def write_script(data, name, source, **files):
    """In the names of other files, `__` stands for a slash."""
    for path, text in {"script": source, **files}.items():
        file = data / "extensions" / name / f"{path.replace('__', '/')}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
    return data / "extensions" / name


def module_of(name):
    return sys.modules[f"extensions.{name}.script"]


def finished(app, chat_id):
    wait_for(lambda: app.chats.live(chat_id) is None, "the reply")
    return app.chats.messages(chat_id)[-1]


def ask(app, text=QUESTION, chat_id=None):
    chat_id = app.chats.send(chat_id, text)
    return chat_id, finished(app, chat_id)


def chat_with(app, **setup):
    chat_id = app.chats.create()
    app.chats.change_setup(chat_id, setup)
    app.greet(chat_id)
    return chat_id
