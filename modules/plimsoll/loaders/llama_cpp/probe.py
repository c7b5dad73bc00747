"""Whether llama.cpp starts, and which GPUs its build can reach."""

from plimsoll.loaders.light import Finding
from plimsoll.loaders.llama_cpp.library import Library


def probe() -> Finding:
    library = Library()
    devices = {device.backend: device for device in library.devices()}
    metal_limit = devices["metal"].total_bytes if "metal" in devices else None
    return Finding(tuple(devices), {"llama.cpp": library.version}, metal_limit)
