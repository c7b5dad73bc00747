"""The settings that are numbers, each checked as it is used."""

from plimsoll.extension import Handle, Problem

SLOWEST, FASTEST = 0.25, 4.0
_MINUTES_IN_A_WEEK = 7 * 24 * 60


def speed(app: Handle) -> float:
    return _within(app.settings["speed"], SLOWEST, FASTEST, "The speed of the voice")


def idle_minutes(app: Handle) -> float:
    return _within(app.settings["idle_minutes"], 0, _MINUTES_IN_A_WEEK, "The idle minutes for speech")


def _within(value: object, least: float, most: float, title: str) -> float:
    if not (isinstance(value, int | float) and least <= value <= most):
        raise Problem(
            f"{title} must be from {least:g} to {most:g}, not {value}. Change it on the Extensions tab."
        )
    return value
