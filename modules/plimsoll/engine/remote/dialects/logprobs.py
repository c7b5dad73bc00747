"""Reads log-probabilities in both of OpenAI's forms."""

from typing import Any

from plimsoll.core.events import TokenLogprob
from plimsoll.engine.remote.dialects.shapes import list_in, text_in, within

NO_ID = -1  # few servers tell a token's id


def read_logprobs(given: Any) -> tuple[TokenLogprob, ...]:
    entries = given if isinstance(given, list) else list_in(given, "content") or _from_columns(given)
    return tuple(_token(entry) for entry in entries if isinstance(within(entry, "logprob"), int | float))


def _from_columns(given: Any) -> list[Any]:
    def others(place: int) -> list[Any]:
        top = within(given, "top_logprobs", place)
        return [{"token": k, "logprob": v} for k, v in top.items()] if isinstance(top, dict) else []

    return [
        {"token": token, "logprob": within(given, "token_logprobs", place), "top_logprobs": others(place)}
        for place, token in enumerate(list_in(given, "tokens"))
    ]


def _token(entry: Any) -> TokenLogprob:
    others = sorted(read_logprobs(list_in(entry, "top_logprobs")), key=lambda each: -each.logprob)
    piece = bytes(list_in(entry, "bytes")) or text_in(entry, "token").encode()
    token = entry["id"] if isinstance(entry.get("id"), int) else NO_ID
    return TokenLogprob(token, piece, entry["logprob"], tuple(others))
