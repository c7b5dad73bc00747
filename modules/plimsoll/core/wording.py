"""Lists and values as they stand in a sentence or a label."""

from collections.abc import Sequence


def some_of(names: Sequence[str], most: int) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def value_in_words(value: object) -> str:
    """An option's value."""
    if isinstance(value, bool):
        return "On" if value else "Off"
    if value is None:
        return "Automatic"
    if isinstance(value, tuple):
        return ", ".join(value) or "None"
    return f"{value:,}" if isinstance(value, int) else str(value)
