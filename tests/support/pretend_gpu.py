"""Loads a model beside a GPU that is ggml's CPU device under another type, and prints what was asked of it.

A device cannot be taken back, so this is a program: python -m tests.support.pretend_gpu FILE GPU_LAYERS
"""

import ctypes
import json
import sys
from pathlib import Path

from llama_cpp.llama_cpp import _lib as libllama

from plimsoll.core.model import ModelFacts
from plimsoll.core.units import GIB
from plimsoll.loaders.llama_cpp.dry_run import DryRun
from plimsoll.loaders.llama_cpp.tokenizer import open_tokenizer
from tests.support.in_process import Runner, load_model

POINTER, SIZE = ctypes.c_void_p, ctypes.POINTER(ctypes.c_size_t)
WORDS, GET_MEMORY, GET_TYPE, INIT_BACKEND = 17, 2, 3, 5  # of ggml_backend_device, in ggml-backend-impl.h


def main(path, gpu_layers):
    asked = set()
    cpu = ctypes.CFUNCTYPE(POINTER, ctypes.c_int)(("ggml_backend_dev_by_type", libllama))(0)
    device = (POINTER * WORDS).from_buffer_copy(ctypes.string_at(cpu, WORDS * ctypes.sizeof(POINTER)))
    starter = ctypes.CFUNCTYPE(POINTER, POINTER, POINTER)
    start_cpu = starter(device[INIT_BACKEND])

    @ctypes.CFUNCTYPE(None, POINTER, SIZE, SIZE)
    def get_memory(_, free, total):
        asked.add("memory")
        free[0] = total[0] = 8 * GIB

    @starter
    def init_backend(_, parameters):
        asked.add("start")
        return start_cpu(cpu, parameters)

    get_type = ctypes.CFUNCTYPE(ctypes.c_int, POINTER)(lambda _: 1)
    for at, function in ((GET_MEMORY, get_memory), (GET_TYPE, get_type), (INIT_BACKEND, init_backend)):
        device[at] = ctypes.cast(function, POINTER)
    ctypes.CFUNCTYPE(None, POINTER)(("ggml_backend_device_register", libllama))(device)

    open_tokenizer(path)
    DryRun().caches(path)
    model = load_model("llama.cpp", ModelFacts("m", path, "gguf"), n_ctx=256, n_gpu_layers=gpu_layers)
    reply = Runner(model).run([5, 6, 7], max_new_tokens=2, ban_eos_token=True)
    print(json.dumps([sorted(asked), bool(model.report.options.n_gpu_layers), len(reply.tokens)]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
