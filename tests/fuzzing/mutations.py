"""Ways to damage a good input."""

import json
import struct

# Each line names the one before it nine times, so the last stands for 9**12 values.
MULTIPLYING_YAML = "\nn0: &n0 a\n" + "".join(
    f"n{level}: &n{level} [{', '.join([f'*n{level - 1}'] * 9)}]\n" for level in range(1, 13)
)
_TEXTS = [
    *("!!bool x", '!!int ""', "!!timestamp x", "!!binary é", "!!set {a}", "? [a]"),
    *("&a [*a]", "2026-13-45", "1e999", "NaN", "\\ud83d", "9" * 5000, MULTIPLYING_YAML),
    *("[", "{", '"', "\\", " ", "\n", "\0", ": ", "<tool_call>", "<think>", "```"),
]
_WORDS = [
    *map(str.encode, _TEXTS),
    *(struct.pack("<Q", number) for number in (0, 2**31, 2**32 - 1, 2**63, 2**64 - 1)),
    b"\xff\xfe",
]
_VALUES = [None, True, -1, 2**64, 1e308, "", "x", "\ud83d", [], [[]], [None], {}, {"": {}}]
_LONGEST_RUN = 200_000  # bytes, which is more than a long reply


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content) + 1)
        end = start + chance.choice([0, 1, 4, 8, 40])
        word, part = chance.choice(_WORDS), content[start:end]
        middle = chance.choice([b"", word, word, chance.randbytes(len(part))])
        if chance.random() < 0.04:
            repeated = chance.choice([word, part or word])
            middle = repeated * (_LONGEST_RUN // len(repeated))
        content = content[:start] + middle + (content[end:] if chance.random() < 0.9 else b"")
    return content


def with_another_value(content, chance):
    """Still well-formed, so that it gets past the library's parser to ours."""
    try:
        return json.dumps(_replaced(json.loads(content), chance)).encode()
    except ValueError:
        lines = content.split(b"\n")
        number = chance.randrange(len(lines))
        value = chance.choice([*_WORDS, *(json.dumps(each).encode() for each in _VALUES)])
        lines[number] = lines[number].partition(b":")[0] + b": " + value
        return b"\n".join(lines)


def _replaced(value, chance):
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.1:
        return chance.choice(_VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = _replaced(value[key], chance)
    return value
