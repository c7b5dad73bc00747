import argparse
import signal
import socket
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
import pytest

from plimsoll.cli.commands import serve as serve_command
from plimsoll.cli.ports import API, bind
from plimsoll.core.folders import Folders
from tests.support.server import plimsoll, serve
from tests.support.waiting import wait_for


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_app_stops_everything_and_prints_nothing(tmp_path, smollm_gguf, stop):
    with serve("--model", smollm_gguf, "--n_ctx", 256, data_dir=tmp_path) as server:
        children = psutil.Process(server.process.pid).children(recursive=True)
        before = server.log()
        server.process.send_signal(stop)
        assert server.process.wait(60) == (-stop if stop == signal.SIGKILL else 0)
        assert len(children) >= 2 and wait_for(lambda: all(map(gone, children)))
        assert server.log() == before


def test_stopping_during_a_long_reply_is_no_fault(tmp_path, smollm_gguf):
    body = {
        "prompt": "Once",
        "stream": True,
        "ban_eos_token": True,
        "max_tokens": 999,
        "max_tokens_second": 1,
    }
    with (
        serve("--model", smollm_gguf, "--nowebui", "--api-port", 0, data_dir=tmp_path) as server,
        httpx.stream(
            "POST", f"{server.url}/v1/completions", json=body, trust_env=False, timeout=600
        ) as reply,
    ):
        lines = reply.iter_lines()
        assert next(filter(lambda line: line.startswith("data: "), lines))
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log() and "ERROR" not in server.log(), server.log()


def test_start_up_is_quiet_stays_on_loopback_and_keeps_model_libraries_out_of_the_app(
    tmp_path, smollm_folder
):
    with serve("--model", smollm_folder, "--loader", "transformers", data_dir=tmp_path) as server:
        starts = sorted(line.split()[0] for line in server.log().splitlines())
        assert starts == ["Loaded", "Plimsoll"], server.log()
        assert {link.laddr.ip for link in psutil.Process(server.process.pid).net_connections()} == {
            "127.0.0.1"
        }
        if psutil.LINUX:
            libraries = Path(f"/proc/{server.process.pid}/maps").read_text()
            assert not [
                name for name in ("libtorch", "libllama", "libmlx", "/tokenizers/") if name in libraries
            ]
            assert "libtorch" in Path(f"/proc/{server.worker_pid()}/maps").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "no-such-model", "--listen-port", 0], "no-such-model"),
        (["--n-ctx", "many"], "n_ctx cannot be 'many'"),
        (["--n-cxt", 5], "Did you mean --n-ctx?"),
        (["--listen-port", 99999], "between 0 and 65535"),
        (["docter"], "Did you mean doctor?"),
    ],
)
def test_a_mistake_is_a_plain_line_and_a_failure(tmp_path, arguments, words):
    result = plimsoll(*arguments, data_dir=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr and len(result.stderr.splitlines()) == 1


def test_a_named_port_that_is_taken_stops_it_and_a_default_one_does_not(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = plimsoll("--listen-port", port, data_dir=tmp_path)
        assert result.returncode == 1 and f"Port {port} is taken" in result.stderr
        with bind(replace(API, default_port=port), "127.0.0.1", None) as listener:
            assert listener.getsockname()[1] > port


@pytest.mark.parametrize(
    ("platform", "environment", "expected"),
    [
        ("darwin", {}, True),
        ("darwin", {"SSH_CONNECTION": "…"}, False),
        ("linux", {"WAYLAND_DISPLAY": "wayland-0"}, True),
        ("linux", {}, False),
    ],
)
def test_a_browser_opens_only_on_a_desktop(platform, environment, expected):
    assert serve_command.on_a_desktop(platform, environment) == expected


def test_the_browser_is_sent_to_the_page(tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1" >&2\n')
    browser.chmod(0o755)
    with serve("--auto-launch", data_dir=tmp_path, env={"BROWSER": str(browser)}) as server:
        assert wait_for(lambda: f"opened {server.url}" in server.log())


def test_a_default_port_is_passed_over_if_localhost_could_lead_to_another_program(caplog):
    try:
        taken = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("needs IPv6")
    port = taken.getsockname()[1]
    with taken, caplog.at_level("INFO", "plimsoll"):
        with bind(replace(API, default_port=port), "127.0.0.1", None) as listener:
            assert f"Port {port} is taken, so the API uses {listener.getsockname()[1]}." in caplog.text
        with bind(API, "127.0.0.1", port) as listener:
            assert listener.getsockname()[1] == port


@pytest.mark.parametrize(("flags", "started"), [([], ["example"]), (["--no-extensions"], [])])
def test_a_start_can_leave_the_saved_extensions_off(tmp_path, monkeypatch, flags, started):
    (tmp_path / "settings.yaml").write_text("extensions: [example]")
    names = []
    monkeypatch.setattr(
        serve_command, "_serve", lambda app, *_: names.extend(each.name for each in app.extensions.chosen())
    )
    parser = argparse.ArgumentParser()
    serve_command.add_arguments(parser)
    serve_command.run(parser.parse_args(["--listen-port", "0", *flags]), Folders.locate(tmp_path))
    assert names == started and "example" in (tmp_path / "settings.yaml").read_text()
