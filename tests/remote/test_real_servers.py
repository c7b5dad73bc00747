"""A real model behind a real server on loopback: another Plimsoll always, and others that are installed."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from plimsoll.core.prompt import Prompt
from plimsoll.core.reply_form import Grammar
from plimsoll.engine.next_tokens import next_tokens
from tests.remote.conftest import KEY
from tests.support.server import serve
from tests.support.waiting import wait_for

CONTEXT = 512
GREEDY = {"temperature": 0, "max_new_tokens": 10}
QUESTION = {"role": "user", "content": "What is the capital of France?"}
# The one that Ollama picks by itself cannot go on from a begun answer.
OLLAMA_CHATML = """{{ range $i, $m := .Messages }}{{ if $i }}<|im_end|>
{{ end }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if and (eq .Role "user") (eq (len (slice $.Messages $i)) 1) }}<|im_end|>
<|im_start|>assistant
{{ end }}{{ end }}"""


def program(name):
    variable = f"PLIMSOLL_TEST_{name.upper().replace('-', '_')}"
    return (
        os.environ.get(variable)
        or shutil.which(name)
        or pytest.skip(f"needs {name} on the PATH or in {variable}")
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, url, env=None):
    process = subprocess.Popen(list(map(str, command)), env=env, stdin=subprocess.DEVNULL)

    def answers():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False, timeout=60).is_success

    try:
        wait_for(answers, command[0])
        yield
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def another_plimsoll(gguf, folder):
    flags = ["--nowebui", "--api-port", 0, "--api-key", KEY, "--n-ctx", CONTEXT, "--threads", 1]
    with serve("--model", gguf, *flags, data_dir=folder) as server:
        yield server.api_url, gguf.name


@contextmanager
def llama_server(gguf, folder):
    port = free_port()
    flags = ["--host", "127.0.0.1", "--port", port, "--api-key", KEY, "-c", CONTEXT, "-t", 1]
    with running([program("llama-server"), "-m", gguf, *flags], f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}", None


@contextmanager
def ollama(gguf, folder):
    host = f"127.0.0.1:{free_port()}"
    env = os.environ | {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_HOST": host}
    env |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    recipe = folder / "Modelfile"
    recipe.write_text(f'FROM {gguf}\nPARAMETER num_thread 1\nTEMPLATE """{OLLAMA_CHATML}"""')
    with running([program("ollama"), "serve"], f"http://{host}", env):
        subprocess.run([program("ollama"), "create", "small", "-f", recipe], env=env, check=True)
        yield f"http://{host}/v1", None


@pytest.mark.parametrize(
    ("start", "title"), [(another_plimsoll, "Plimsoll"), (llama_server, "llama-server"), (ollama, "Ollama")]
)
def test_a_real_server(user, smollm_gguf, tmp_path, start, title):
    with start(smollm_gguf, tmp_path) as (url, name):
        model = user.connect(url, KEY, name)
        assert (model.n_ctx, model.device) == (CONTEXT, f"{model.remote.host} ({title})")

        reply = user.chat([QUESTION], GREEDY | {"top_k": 5, "repetition_penalty": 1.01})
        assert "Paris" in reply.text and reply.done.notices == () and reply.done.usage.prompt_tokens > 10
        begun = {"role": "assistant", "content": "The capital of France is"}
        assert user.chat([QUESTION, begun], GREEDY, continue_last=True).text.startswith(" Paris")
        schema = Grammar("json_schema", '{"type": "string", "enum": ["north", "south"]}')
        assert json.loads(user.chat([QUESTION], GREEDY, grammar=schema).text) in ("north", "south")

        reply = user.complete("1, 2, 3,", **GREEDY | {"max_new_tokens": 3})
        assert (reply.text, reply.done.reason, reply.done.usage.reply_tokens) == (" 4,", "length", 3)
        likeliest = [each.piece.decode() for each in next_tokens(user.backend, Prompt("Once upon a"), 3)]
        assert likeliest[0] == user.complete("Once upon a", temperature=0, max_new_tokens=1).text
        assert " time" in likeliest

        job = user.submit("1, 2, 3,", temperature=0)
        for event in job:
            job.cancel()
            ending = event
        assert ending.reason == "cancelled"

        # It fits by the estimate, and has twice as many tokens.
        refusal = user.complete(" zq xj" * 200).events[-1]
        assert refusal.refused and "now leaves more room" in refusal.message
