"""Telling that a library has run out of memory. Most have no class of error for it, only words."""

import re

_SIGNS = re.compile(
    "|".join(
        (
            r"out of memory",  # PyTorch on CUDA and on Metal
            r"CUBLAS_STATUS_ALLOC_FAILED",
            r"Invalid buffer size",  # one tensor is more than Metal allows
            r"allocate memory",  # PyTorch on the CPU and on Metal, and the system
            r"\[(metal::)?malloc\]",  # MLX
            r"ErrorOutOfMemory",  # Metal itself, once the work has begun
        )
    )
)


def is_out_of_memory(error: Exception) -> bool:
    is_library_s = isinstance(error, RuntimeError | OSError)
    return isinstance(error, MemoryError) or (is_library_s and bool(_SIGNS.search(str(error))))
