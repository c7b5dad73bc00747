"""Plimsoll as pip installs it, in a new environment away from the checkout.

Each takes minutes, so they run only when named: ./start.sh test tests/web/installed.py
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.conftest import CACHE
from tests.support.server import SERVER, serve
from tests.web.driving import GREEDY, QUESTION, open_tab, replies, send

CHECKOUT = SERVER.parent


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl")).as_uri()


def last_commit(folder):
    # The pip of Python 3.11 takes a URL without a host for a path.
    return CHECKOUT.as_uri().replace("file://", "git+file://localhost")


@pytest.fixture(params=[wheel, last_commit])
def program(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source, environment = request.param(tmp_path), tmp_path / "environment"
    compiled = sorted(CACHE.glob("llama-cpp-wheels/*/*.whl"), key=os.path.getmtime)[-1:]
    run(sys.executable, "-m", "venv", environment)
    run(environment / "bin/pip", "install", *compiled, f"plimsoll-webui[llama-cpp,transformers] @ {source}")
    yield environment / "bin/plimsoll"
    shutil.rmtree(environment)


def test_it_converts_a_model_and_chats_with_it(program, page, smollm_folder, tmp_path):
    data = tmp_path / "data"
    model = Path(run(program, "convert", smollm_folder, "--quant", "Q8_0", "--user-data-dir", data).strip())
    flags = ["--model", model, "--preset", "Precise", *GREEDY, "--extensions", "Playground"]
    with serve(*flags, data_dir=data, program=[program]) as server:
        page.goto(server.url)
        send(page, QUESTION)
        expect(replies(page, "done")).to_contain_text("Paris")
        open_tab(page, "Playground")
        expect(page.get_by_role("tab", name="Playground")).to_have_attribute("aria-selected", "true")
        page.close()
