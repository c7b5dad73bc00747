"""A copy of a GGUF model that claims to be trained on a longer context."""

import struct

_KEY = b"llama.context_length" + struct.pack("<I", 4)  # the type of a 32-bit number


def with_trained_context(source, target, tokens):
    data = source.read_bytes()
    at = data.index(_KEY) + len(_KEY)
    target.write_bytes(data[:at] + struct.pack("<I", tokens) + data[at + 4 :])
    return target
