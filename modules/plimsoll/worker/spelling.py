"""How tokens are written in a reply."""

from collections.abc import Callable

from plimsoll.loaders.heavy import Tokenizer

Spelling = Callable[[int], bytes]


def spelling(tokenizer: Tokenizer, shown: frozenset[str] | None) -> Spelling:
    """Control tokens are left out, except those `shown`. None shows them all."""
    if shown is not None and not shown:
        return tokenizer.piece
    markers = {
        token: text.encode()
        for token, text in tokenizer.control_tokens.items()
        if shown is None or text in shown
    }
    return lambda token: markers.get(token) or tokenizer.piece(token)
