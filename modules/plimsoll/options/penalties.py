"""Options that favour or hold back particular tokens."""

import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from plimsoll.options.declare import About, Options
from plimsoll.options.distribution import advanced


def _breakers(items: tuple[str, ...]) -> tuple[str, ...]:
    """Presets hold them in one string: a JSON list, with or without its brackets."""
    items = tuple(item for item in items if item)
    if len(items) != 1 or not re.match(r'\s*(\[\s*\]\s*$|\[?\s*".*")', items[0], re.DOTALL):
        return items
    text = items[0].strip()
    try:
        listed = json.loads(text if text.startswith("[") else f"[{text}]", strict=False)
    except json.JSONDecodeError:
        listed = None
    if listed is None or not all(isinstance(item, str) for item in listed):
        raise ValueError(r'it must be quoted strings split by commas, such as "\n", ":"')
    return _breakers(tuple(listed))


def _token_list(value: Any) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    words = re.findall(r"[^\s,\[\]]+", "" if value is None else text)
    if not all(re.fullmatch("[0-9]{1,10}", word) for word in words):
        raise ValueError("it must be token ids split by commas, such as 13, 198")
    return ", ".join(words)


def _mapping(value: Any) -> Any:
    if not isinstance(value, str):
        return {} if value is None else value
    try:
        return json.loads(value.strip() or "{}")
    except json.JSONDecodeError:
        raise ValueError('it must be JSON that maps token ids to numbers, such as {"198": -5}') from None


_Factor = Annotated[float, Field(ge=0.01, le=100)]
_Amount = Annotated[float, Field(ge=-100, le=100)]


class PenaltyOptions(Options):
    repetition_penalty: Annotated[
        _Factor,
        About(
            "Repetition penalty",
            "Above 1 holds back tokens that have already appeared; 1 is off.",
            aliases=("repeat_penalty",),
            slider=(1, 1.5, 0.01),
        ),
    ] = 1.0
    presence_penalty: Annotated[
        _Amount,
        advanced(
            "Presence penalty",
            "Subtracted once from the logit of a token that has appeared; 0 is off.",
            (0, 2, 0.05),
            "additive_repetition_penalty",
        ),
    ] = 0.0
    frequency_penalty: Annotated[
        _Amount,
        advanced(
            "Frequency penalty", "Subtracted for each time that a token has appeared; 0 is off.", (0, 2, 0.05)
        ),
    ] = 0.0
    repetition_penalty_range: Annotated[
        int,
        Field(ge=0),
        About(
            "Penalty range",
            "How many of the last tokens, prompt included, the three penalties and DRY look at; 0 is all.",
            spellings={-1: 0},
            slider=(0, 4096, 64),
            advanced=True,
        ),
    ] = 1024
    dry_multiplier: Annotated[
        float,
        Field(ge=0, le=100),
        advanced("DRY multiplier", "Holds back a token that would extend a repeat; 0 is off.", (0, 5, 0.05)),
    ] = 0.0
    dry_base: Annotated[
        float,
        Field(ge=1, le=100),
        advanced("DRY base", "DRY's penalty grows by this factor with each repeated token.", (1, 4, 0.05)),
    ] = 1.75
    dry_allowed_length: Annotated[
        int,
        Field(ge=1, le=1000),
        advanced("DRY allowed length", "The longest repeat that costs nothing.", (1, 20, 1)),
    ] = 2
    dry_sequence_breakers: Annotated[
        tuple[str, ...],
        AfterValidator(_breakers),
        advanced("DRY sequence breakers", "DRY counts no repeat across one of these strings."),
    ] = ("\n", ":", '"', "*")
    encoder_repetition_penalty: Annotated[
        _Factor,
        advanced("Prompt preference", "Above 1 favours the prompt's tokens; 1 is off.", (0.8, 1.5, 0.01)),
    ] = 1.0
    no_repeat_ngram_size: Annotated[
        int,
        Field(ge=0, le=1000),
        advanced("No repeated n-gram", "No run of this many tokens may appear twice; 0 is off.", (0, 20, 1)),
    ] = 0
    logit_bias: Annotated[
        dict[Annotated[int, Field(ge=0)], _Amount],
        BeforeValidator(_mapping),
        advanced("Logit bias", 'Added to these tokens\' logits, from -100 to 100: {"198": -5}.'),
    ] = {}  # noqa: RUF012 (pydantic copies it)
    custom_token_bans: Annotated[
        str,
        BeforeValidator(_token_list),
        advanced("Banned tokens", "Token ids that are never written, split by commas."),
    ] = ""

    @property
    def banned_tokens(self) -> list[int]:
        return [int(word) for word in self.custom_token_bans.split(",") if word]
