"""Whether llama.cpp starts, and which GPUs its build can reach."""

from plimsoll.loaders.light import Finding
from plimsoll.loaders.llama_cpp.library import Library


def probe() -> Finding:
    library = Library()
    backends = dict.fromkeys(device.backend for device in library.devices())
    return Finding(tuple(backends), {"llama.cpp": library.version})
