"""Each library's way of running out of memory ends a reply with the same plain line."""

import pytest

from tests.sampling.scripted import ScriptedModel
from tests.support.in_process import Runner


def failure_after(error):
    def script(tokens):
        raise error

    return Runner(ScriptedModel(script, 3)).run([1]).failure


@pytest.mark.parametrize(
    "words",
    [
        "CUDA out of memory. Tried to allocate 20.00 MiB.",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "MPS backend out of memory (MPS allocated: 17.9 GiB",
        "Invalid buffer size: 14.00 GiB",
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4000000000000 bytes.",
        "[metal::malloc] Attempting to allocate 17179869184 bytes",
        "[malloc] Unable to allocate 17179869184 bytes.",
        "[METAL] Command buffer execution failed: Insufficient Memory "
        "(00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory).",
    ],
)
def test_the_cause_and_the_cure_are_named(words):
    assert failure_after(RuntimeError(words)) == failure_after(MemoryError())
    assert "ran out of memory" in failure_after(MemoryError())


def test_another_error_keeps_its_words():
    assert failure_after(RuntimeError("shapes differ")) == "RuntimeError: shapes differ"
