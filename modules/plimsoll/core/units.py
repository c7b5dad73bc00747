"""Figures as people read them."""

import re

MIB = 1024**2
GIB = 1024**3


def format_bytes(count: float) -> str:
    if count >= GIB:
        return f"{count / GIB:.1f} GiB"
    if count >= MIB:
        return f"{count / MIB:.0f} MiB"
    return f"{count / 1024:.0f} KiB" if count >= 1024 else f"{count:.0f} B"


def parse_bytes(text: str) -> int:
    """Such as 10.6GiB, 8 GB or 512M. A bare letter is the binary unit. Raises ValueError."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d*)?) *(?:([KMGT])(I?B|I)?|B)?", text.strip().upper())
    if not match:
        raise ValueError("it must be a size such as 10.6GiB")
    base = 1000 if match[3] == "B" else 1024
    return int(float(match[1]) * base ** " KMGT".index(match[2] or " "))
