"""What each kind of server takes beyond OpenAI's protocol, and how to tell which one is there."""

import contextlib
import threading
from collections.abc import Sequence

from plimsoll.core.errors import PlimsollError
from plimsoll.engine.remote.dialects.llama_server import LlamaServer
from plimsoll.engine.remote.dialects.ollama import Ollama
from plimsoll.engine.remote.dialects.openai import Dialect
from plimsoll.engine.remote.dialects.own import Plimsoll
from plimsoll.engine.remote.dialects.shapes import Json
from plimsoll.engine.remote.dialects.vllm import Vllm
from plimsoll.engine.remote.link import Link

_BY_OWNER = {"llamacpp": LlamaServer, "vllm": Vllm, "plimsoll": Plimsoll}


def recognise(link: Link, entries: Sequence[Json], cancel: threading.Event) -> Dialect:
    """By the entries of its list of models."""
    owners = {str(entry.get("owned_by")) for entry in entries}
    if len(owners) == 1 and (kind := _BY_OWNER.get(owners.pop())):
        return kind(link)
    with contextlib.suppress(PlimsollError):
        if link.ask(f"{link.address.root}/", cancel, retries=False) == "Ollama is running":
            return Ollama(link)
    return Dialect(link)
