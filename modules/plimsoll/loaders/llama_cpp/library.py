"""llama.cpp itself: starting it, its log, its devices, and opening a file."""

import ctypes
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp

# ggml is reached through llama.cpp's own handle. `llama_cpp._ggml` opens a second copy, with its own devices.
from llama_cpp.llama_cpp import _lib as libllama

from plimsoll.core.errors import PlimsollError
from plimsoll.core.installation import Installation

_WARNING, _ERROR, _CONTINUED = 3, 4, 5  # ggml_log_level
_GPU, _INTEGRATED_GPU = 1, 2  # ggml_backend_dev_type
_METAL_PREAMBLE = re.compile(r"command buffer \d+ failed")  # the cause is in the line after it


@dataclass(frozen=True)
class Device:
    backend: str  # "cuda", "metal", "vulkan", ...
    description: str
    free_bytes: int
    integrated: bool
    total_bytes: int = 0


class Library:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.sizes: list[str] = []  # the lines in which it gives the size of a cache
        self.errors: list[str] = []
        self.muted = False
        self._level = 0
        self._callback = llama_cpp.llama_log_callback(self._on_log)
        # llama.cpp may call it for as long as the process lives, so it must never be freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._callback))
        self.listen()
        commit = ctypes.CFUNCTYPE(ctypes.c_char_p)(("ggml_commit", libllama))().decode()
        self.version = f"{llama_cpp.llama_version().decode()}+{commit}".removesuffix("+unknown")

    def listen(self) -> None:
        """For the errors of the next call. A process has one log, which a draft model uses too."""
        llama_cpp.llama_log_set(self._callback, None)
        self.errors.clear()

    def listen_to(self, set_log: Callable[[Any, None], None]) -> None:
        """For a library beside llama.cpp that has a log of its own."""
        set_log(self._callback, None)
        self.listen()

    def open_model(self, path: Path, parameters: Any) -> Any:
        no_devices = (ctypes.c_void_p * 1)()
        if not parameters.n_gpu_layers:  # a GPU would still be given buffers, and prompts to read
            parameters.devices = ctypes.addressof(no_devices)
        llama_cpp.llama_backend_init()
        self.listen()  # a back end that found no GPU has logged an error, which is not this file's
        if model := llama_cpp.llama_model_load_from_file(os.fsencode(path), parameters):
            return model
        if any("unknown" in line for line in self.errors):
            update = Installation.locate().upgrading("llama-cpp-python")
            advice = f"It probably needs a newer llama.cpp than this one: try `{update}`."
        elif any("alloc" in line or "memory" in line for line in self.errors):
            advice = "Use fewer GPU layers or a smaller quant."
        else:
            advice = "The file may be damaged; fetch or convert it again."
        raise self.failure(f"could not load {path.name}", advice)

    def failure(self, what: str, advice: str) -> PlimsollError:
        """With the first error that the library has logged since the last failure, which is the cause."""
        causes = [line for line in self.errors if not _METAL_PREAMBLE.search(line)] or self.errors
        reason = f": {causes[0].split(': ', 1)[-1].rstrip('.')}" if causes else ""
        self.errors.clear()
        return PlimsollError(f"llama.cpp {self.version} {what}{reason}. {advice}")

    def devices(self) -> list[Device]:
        """The GPUs that it will use: integrated ones only when there is no other."""
        llama_cpp.llama_backend_init()
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        found = []
        for index in range(_ggml("dev_count", size)()):
            device = _ggml("dev_get", pointer, size)(index)
            kind = _ggml("dev_type", ctypes.c_int, pointer)(device)
            free, total = size(), size()
            _ggml("dev_memory", None, pointer, pointer, pointer)(
                device, ctypes.byref(free), ctypes.byref(total)
            )
            registry = _ggml("dev_backend_reg", pointer, pointer)(device)
            backend = _ggml("reg_name", ctypes.c_char_p, pointer)(registry).decode().lower()
            description = _ggml("dev_description", ctypes.c_char_p, pointer)(device).decode()
            if kind in (_GPU, _INTEGRATED_GPU):
                backend = {"mtl": "metal"}.get(backend, backend)
                found.append(Device(backend, description, free.value, kind == _INTEGRATED_GPU, total.value))
        return [device for device in found if not device.integrated] or found

    def cpu_buffer_type(self) -> int:
        return int(_ggml("cpu_buffer_type", ctypes.c_void_p)())

    def _on_log(self, level: int, text: bytes, _: Any) -> None:
        self._level = self._level if level == _CONTINUED else level
        line = text.decode(errors="replace").strip()
        if ": size = " in line:
            self.sizes.append(line)
        if line and self._level in (_WARNING, _ERROR) and not self.muted:
            kept = self.errors if self._level == _ERROR else self.warnings
            if len(kept) < 1000:
                kept.append(line)
            print(line, file=sys.stderr)  # they are the last words, should it abort


def _ggml(name: str, result: Any, *arguments: Any) -> Any:
    """llama-cpp-python has no bindings for ggml's device functions."""
    return ctypes.CFUNCTYPE(result, *arguments)((f"ggml_backend_{name}", libllama))
