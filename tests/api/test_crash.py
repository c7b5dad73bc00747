import os
import signal

import anthropic
import openai
import pytest

from tests.api.wire import QUESTION

ENDLESS = {"model": "", "stream": True, "extra_body": {"ban_eos_token": True}}


def test_a_crash_mid_stream_is_an_error_that_each_client_raises_and_the_next_request_works(
    server, client, claude
):
    streams = [
        (client.chat.completions.create(messages=QUESTION, **ENDLESS), openai.APIError),
        (client.completions.create(prompt="One, two,", max_tokens=4000, **ENDLESS), openai.APIError),
        (client.responses.create(input=QUESTION, **ENDLESS), openai.APIError),
        (claude.messages.create(messages=QUESTION, max_tokens=4000, **ENDLESS), anthropic.APIStatusError),
    ]
    os.kill(server.running.worker_pid(), signal.SIGKILL)
    for stream, error in streams:
        with pytest.raises(error, match="process"):
            list(stream)
    assert "Paris" in client.responses.create(model="", input=QUESTION, max_output_tokens=12).output_text
