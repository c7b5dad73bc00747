"""Whether llama.cpp starts, and which GPUs its build can reach."""

from plimsoll.core.hardware import Gpu
from plimsoll.loaders.light import Finding
from plimsoll.loaders.llama_cpp.library import Library


def probe() -> Finding:
    library = Library()
    devices = library.devices()
    return Finding(
        tuple(dict.fromkeys(device.backend for device in devices)),
        {"llama.cpp": library.version},
        next((device.total_bytes for device in devices if device.backend == "metal"), None),
        tuple(
            Gpu(device.backend, device.description, device.total_bytes, device.free_bytes, device.integrated)
            for device in devices
            if device.backend not in ("cuda", "metal")
        ),
    )
