"""Ollama as a peer, with a home and a store of its own."""

import json
import os
import subprocess
from pathlib import Path

from peers_harness.client import fetch, timed_lines, with_text
from peers_harness.peer import SLOTS, Arrival, Ask, PeerFailed, Reply, Setup
from peers_harness.server import Server, free_port


class OllamaServer(Server):
    def __init__(self, name: str, setup: Setup, program: Path) -> None:
        super().__init__(name, setup)
        self._program = program
        self._imported: dict[Path, str] = {}
        self._loaded = ""
        self._load_options = {"num_thread": setup.threads, "num_ctx": setup.context}

    def start(self) -> None:
        self.port = free_port()
        self._launch([self._program, "serve"], "/api/version", self._environment())
        self.load(self.setup.model)

    def load(self, model: Path) -> None:
        self._loaded = self._imported.get(model) or self._import(model)
        fetch(self.port, "/api/chat", {"model": self._loaded, "messages": [], "options": self._load_options})

    def ask(self, ask: Ask) -> Reply:
        """By its own API, since its OpenAI route lacks top-k. Neither can forbid the end token."""
        options = {**self._load_options, **ask.sampling, "num_predict": ask.tokens}
        body = {"model": self._loaded, "messages": ask.chat, "options": options}
        sent_at, lines = timed_lines(self.port, "/api/chat", body)
        reply = Reply(sent_at)
        for at, line in lines:
            frame = json.loads(line)
            if "error" in frame:
                raise PeerFailed(frame["error"])
            if text := frame["message"]["content"]:
                reply.arrivals.append(Arrival(at, text))
            if frame["done"]:
                reply.tokens, reply.prompt_tokens = frame.get("eval_count", 0), frame.get("prompt_eval_count")
        return with_text(reply)

    def _import(self, model: Path) -> str:
        name, recipe = f"model-{len(self._imported)}", self.folder / "Modelfile"
        recipe.write_text(f'FROM "{model}"\n')
        done = subprocess.run(
            [self._program, "create", name, "--file", recipe],
            env=os.environ | self._environment(),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise PeerFailed(f"It could not import {model.name}: {done.stderr[-300:]}")
        self._imported[model] = name
        return name

    def _environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.folder),
            "OLLAMA_HOST": f"127.0.0.1:{self.port}",
            "OLLAMA_MODELS": str(self.folder / "models"),
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_MAX_LOADED_MODELS": "1",
            "OLLAMA_NUM_PARALLEL": str(SLOTS),
        }
