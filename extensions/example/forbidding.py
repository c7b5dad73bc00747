"""A logits processor. It runs in the model's process, so it has a module of its own."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plimsoll.extension import Tokenizer, Tokens


def forbid_characters(
    settings: Mapping[str, Any], tokenizer: Tokenizer
) -> Callable[[Tokens, NDArray[np.float32]], None]:
    unwanted = set(settings["characters"].encode())
    forbidden = np.array([bool(unwanted & set(tokenizer.piece(token))) for token in range(tokenizer.size)])

    def process(tokens: Tokens, logits: NDArray[np.float32]) -> None:
        logits[forbidden] = -np.inf

    return process
