"""A copy of a GGUF file that declares its tokens 8, 9 and 10 to be for filling in the middle."""

import struct

_UINT32 = 4
_ALIGNMENT = 32


def with_infill_tokens(source, target):
    def entry(key, value):
        return struct.pack("<Q", len(key)) + key + struct.pack("<II", _UINT32, value)

    names = enumerate((b"pre", b"suf", b"mid"), 8)
    added = b"".join(entry(b"tokenizer.ggml.fim_%s_token_id" % name, token) for token, name in names)
    added += entry(b"x" * (_ALIGNMENT - (len(added) + 16) % _ALIGNMENT), 0)  # so the tensors stay aligned
    data = source.read_bytes()
    start, entries = struct.unpack_from("<16sQ", data)
    target.write_bytes(struct.pack("<16sQ", start, entries + 4) + added + data[24:])
    return target
