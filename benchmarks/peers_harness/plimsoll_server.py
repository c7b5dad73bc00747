"""Plimsoll as a peer."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from page_start import SERVER

from peers_harness.client import fetch, openai_chat
from peers_harness.peer import SLOTS, Ask, PeerFailed, Reply, Setup
from peers_harness.server import Server, free_port
from plimsoll.worker.disk.tier import Policy


class PlimsollServer(Server):
    def __init__(self, name: str, setup: Setup, flags: Sequence[str] = ("--nowebui",)) -> None:
        super().__init__(name, setup)
        self._flags = flags
        (self.folder / "models").mkdir()
        for model in filter(None, (setup.model, setup.other_model)):
            (self.folder / "models" / model.name).symlink_to(model)

    def start(self) -> None:
        self.port, setup = free_port(), self.setup
        command = [sys.executable, SERVER, "--user-data-dir", self.folder, "--model", setup.model.name]
        command += ["--threads", str(setup.threads), "--n-ctx", str(setup.context), "--n-seq", str(SLOTS)]
        self._launch([*command, *self._flags], "/health", {"OPENEDAI_PORT": str(self.port)})

    def load(self, model: Path) -> None:
        fetch(self.port, "/v1/internal/model/load", {"model_name": model.name})
        if sum(listed["loaded"] for listed in fetch(self.port, "/v1/models")["data"]) != 1:
            raise PeerFailed("Both models are loaded, so this was no switch.")

    def ask(self, ask: Ask) -> Reply:
        reply = openai_chat(self.port, ask, {"ban_eos_token": True})
        if (reply.prompt_tokens or 0) - (reply.cached_tokens or 0) + reply.tokens >= Policy.shortest:
            self.rests_at = time.monotonic() + Policy.quiet_seconds  # it then writes its cache to disk
        return reply

    def count_tokens(self, text: str) -> int:
        return int(fetch(self.port, "/v1/internal/token-count", {"text": text})["length"])
