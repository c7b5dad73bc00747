"""llama.cpp's own server as a peer."""

from collections.abc import Sequence
from pathlib import Path

from peers_harness.client import openai_chat
from peers_harness.peer import SLOTS, Ask, Reply, Setup
from peers_harness.server import Server, free_port


def ngram_flags(match: int, draft: int) -> list[str]:
    """Not `--spec-default`, whose table outlasts a request: from the second round on it knows the reply."""
    sizes = ["--spec-ngram-simple-size-n", str(match), "--spec-ngram-simple-size-m", str(draft)]
    return ["--spec-type", "ngram-simple", *sizes]


class LlamaServer(Server):
    def __init__(self, name: str, setup: Setup, program: Path, flags: Sequence[str] = ()) -> None:
        super().__init__(name, setup)
        self._program = program
        self._flags = flags

    def start(self) -> None:
        self.load(self.setup.model)

    def load(self, model: Path) -> None:
        """A process holds one model. Its router switches in the same way."""
        self.stop()
        self.port = free_port()
        command = [self._program, "--model", model, "--host", "127.0.0.1", "--port", self.port, "--offline"]
        command += ["--threads", self.setup.threads, "--ctx-size", self.setup.context]
        # Its slots share the context by default, but not once their number is given.
        command += ["--parallel", SLOTS, "--kv-unified"]
        self._launch([*command, *self._flags], "/health", {})

    def ask(self, ask: Ask) -> Reply:
        # It would apply the temperature last, and Plimsoll applies it first.
        order = ["top_k", "temperature", "top_p"]
        return openai_chat(self.port, ask, {"ignore_eos": True, "samplers": order})
