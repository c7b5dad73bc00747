"""How tokens are written as text."""

import itertools
from collections.abc import Callable, Sequence

from plimsoll.core.errors import PlimsollError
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


def spell_all(tokenizer: Tokenizer, tokens: Sequence[int]) -> list[bytes]:
    size = tokenizer.size
    if stray := [token for token in tokens if not 0 <= token < size]:
        raise PlimsollError(f"This model has no token {stray[0]}: its ids run from 0 to {size - 1:,}.")
    return list(map(spelling(tokenizer, None), tokens))


def decode(tokenizer: Tokenizer, tokens: Sequence[int], skip_special_tokens: bool) -> str:
    """As a whole text: without the space that SentencePiece puts before one."""
    pieces = spell_all(tokenizer, tokens)
    is_text = [token not in tokenizer.control_tokens for token in tokens]
    if any(is_text) and b"".join(map(tokenizer.piece, tokenizer.encode("a", False))) == b" a":
        first = is_text.index(True)
        pieces[first] = pieces[first].removeprefix(b" ")
    kept = itertools.compress(pieces, is_text) if skip_special_tokens else pieces
    return b"".join(kept).decode(errors="replace")
