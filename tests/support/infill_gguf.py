"""Copies of a GGUF file with more in its header."""

import struct

_UINT32 = 4
_ALIGNMENT = 32


def with_infill_tokens(source, target):
    """Its tokens 8, 9 and 10 are for filling in the middle."""
    names = enumerate((b"pre", b"suf", b"mid"), 8)
    return with_numbers(source, target, {b"tokenizer.ggml.fim_%s_token_id" % name: at for at, name in names})


def with_numbers(source, target, numbers):
    def entry(key, value):
        return struct.pack("<Q", len(key)) + key + struct.pack("<II", _UINT32, value)

    added = b"".join(entry(key, value) for key, value in numbers.items())
    added += entry(b"x" * (_ALIGNMENT - (len(added) + 16) % _ALIGNMENT), 0)  # so the tensors stay aligned
    data = source.read_bytes()
    start, entries = struct.unpack_from("<16sQ", data)
    target.write_bytes(struct.pack("<16sQ", start, entries + len(numbers) + 1) + added + data[24:])
    return target
