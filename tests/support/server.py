"""The real program, started as a user starts it."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import uvicorn

from tests.support.waiting import wait_for

SERVER = Path(__file__).resolve().parents[2] / "server.py"


def plimsoll(*args, data_dir, env=None, stdin=None):
    """Runs a command to its end."""
    command = [sys.executable, SERVER, *map(str, args), "--user-data-dir", data_dir]
    return subprocess.run(
        command, capture_output=True, text=True, input=stdin, env=os.environ | (env or {}), timeout=600
    )


def worker_pids(parent):
    children = psutil.Process(parent).children()
    return [
        child.pid
        for child in children
        if child.status() != "zombie" and "worker.main" in " ".join(child.cmdline())
    ]


@dataclass
class Server:
    process: subprocess.Popen
    log_path: Path
    url: str = ""

    def log(self):
        return self.log_path.read_text()

    @property
    def api_url(self):
        return re.search(r"The API is at (\S+)/v1", self.log())[1]

    def worker_pid(self):
        return wait_for(lambda: worker_pids(self.process.pid), "a worker")[0]


@contextmanager
def serve(*args, data_dir, env=None, program=(sys.executable, SERVER)):
    """Yields once /health answers 200, which is after any --model has loaded."""
    command = [*program, "--listen-port", "0", "--user-data-dir", data_dir, *map(str, args)]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | (env or {})
        )
        server = Server(process, Path(log.name))

        def healthy():
            assert process.poll() is None, server.log()
            if found := re.search(r"https?://127\.0\.0\.1:\d+", server.log()):
                server.url = found[0]
                return (
                    httpx.get(f"{server.url}/health", trust_env=False, timeout=60, verify=False).status_code
                    == 200
                )

        try:
            wait_for(healthy, "the server")
            yield server
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def serving(site, port=0):
    """An application on a thread of this process, for a test that reaches into its App."""
    server = uvicorn.Server(uvicorn.Config(site, log_level="warning"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            # With no time limit set, this ends only if open pages do not hold the server up.
            server.should_exit = True
            wait_for(lambda: not thread.is_alive(), "the server's end")
