"""The peers by name. Each starts when it is first wanted, and runs until the end."""

import contextlib
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from peers_harness import texts
from peers_harness.bare_loop import BareLoop
from peers_harness.llama_server import LlamaServer, ngram_flags
from peers_harness.ollama_server import OllamaServer
from peers_harness.peer import Ask, Peer, Setup
from peers_harness.plimsoll_server import PlimsollServer
from peers_harness.server import Server

PLIMSOLL, NO_DRAFTING, BARE = "plimsoll", "no-drafting", "bare-loop"
LLAMA, OLLAMA = "llama-server", "ollama"
# The tokens that must match, and those then drafted. The best length depends on the computer.
NGRAMS = {"llama-ngram-7": (3, 7), "llama-ngram-15": (3, 15)}
NAMES = (PLIMSOLL, NO_DRAFTING, BARE, LLAMA, *NGRAMS, OLLAMA)

_WARM_UP = Ask(texts.story(-1), 8)
_GLANCE_SECONDS, _MOST_GLANCES = 0.1, 50
_IDLE_CPU_SECONDS = 0.015  # in a glance: one tick of the system's clock


@dataclass(frozen=True)
class Programs:
    llama_server: Path | None
    ollama: Path | None

    def missing_flag(self, name: str) -> str | None:
        if name in (LLAMA, *NGRAMS) and not self.llama_server:
            return "--llama-server"
        return "--ollama" if name == OLLAMA and not self.ollama else None


class Lineup:
    def __init__(self, setup: Setup, programs: Programs, held: contextlib.ExitStack) -> None:
        self.setup = setup
        self._programs = programs
        self._held = held
        self._servers: dict[str, Server] = {}

    def peer(self, name: str) -> Peer:
        return self._bare_loop if name == BARE else self.server(name)

    def server(self, name: str) -> Server:
        if name not in self._servers:
            self._servers[name] = self._new_server(name)
            self._held.callback(self._servers[name].stop)
        if not (server := self._servers[name]).running:
            server.start()
            server.ask(_WARM_UP)
        return server

    def count_tokens(self, text: str) -> int:
        plimsoll = self.server(PLIMSOLL)
        assert isinstance(plimsoll, PlimsollServer)
        return plimsoll.count_tokens(text)

    def settle(self) -> None:
        """Lets what a server does after a reply, such as saving its cache, end before another's turn."""
        for server in self._servers.values():
            time.sleep(max(0, server.rests_at - time.monotonic()))
        for _ in range(_MOST_GLANCES):
            before = self._cpu_seconds()
            time.sleep(_GLANCE_SECONDS)
            if self._cpu_seconds() - before < _IDLE_CPU_SECONDS:
                return

    def _cpu_seconds(self) -> float:
        return sum(server.cpu_seconds() for server in self._servers.values())

    @cached_property
    def _bare_loop(self) -> BareLoop:
        loop = self._held.enter_context(contextlib.closing(BareLoop(self.setup)))
        loop.ask(_WARM_UP)
        return loop

    def _new_server(self, name: str) -> Server:
        if name == PLIMSOLL:
            return PlimsollServer(name, self.setup)
        if name == NO_DRAFTING:
            return PlimsollServer(name, self.setup, ["--nowebui", "--no-drafting"])
        if name == OLLAMA:
            assert self._programs.ollama
            return OllamaServer(name, self.setup, self._programs.ollama)
        assert self._programs.llama_server
        flags = ngram_flags(*NGRAMS[name]) if name in NGRAMS else []
        return LlamaServer(name, self.setup, self._programs.llama_server, flags)
