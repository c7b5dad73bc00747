"""The rows of the table, with their targets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from peers_harness import texts
from peers_harness.lineup import BARE, LLAMA, NGRAMS, NO_DRAFTING, OLLAMA, PLIMSOLL
from peers_harness.work import API, PAGE, Turn, Work

LEVEL = 0.95
SPEED, WAIT, GROWTH = "tokens/s", "ms", "times"


@dataclass(frozen=True)
class Match:
    theirs: str
    bar: float | None = LEVEL
    ours: str = PLIMSOLL


_SERVERS = (Match(LLAMA), Match(OLLAMA))


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    rounds: int
    work: Callable[[Work, str, int], Turn]
    matches: tuple[Match, ...] = _SERVERS
    prompt: Literal["fresh", "cached", "any"] = "any"
    same_text: bool = False

    def ratio(self, ours: float, theirs: float) -> float:
        """Above 1 when ours is ahead."""
        return ours / theirs if self.unit == SPEED else theirs / ours


_EDITING = (Match(LLAMA, 1.5), *map(Match, NGRAMS), Match(OLLAMA, None))
_COMING_BACK = (Match(LLAMA, 10), Match(OLLAMA, None))

# In the order that they run. Those that share the long chat stand together, so that it is read once.
ROWS = {
    "decode": Row("Decode, one stream", SPEED, 7, Work.decode, (Match(BARE), *_SERVERS)),
    "drafting": Row(
        "Decode of free prose, with drafting and without",
        SPEED,
        16,
        Work.decode,
        (Match(NO_DRAFTING, 0.98),),
    ),
    "busy-core": Row("Decode while half of a core is taken", SPEED, 3, Work.decode_beside_busy_core),
    "four": Row("Four requests at once", SPEED, 3, partial(Work.at_once, requests=4)),
    "eight": Row("Eight requests at once", SPEED, 3, partial(Work.at_once, requests=8)),
    "edit-text": Row(
        "Editing a text", SPEED, 3, partial(Work.edit, chat=texts.TEXT_EDIT), _EDITING, "cached", True
    ),
    "edit-code": Row(
        "Editing code", SPEED, 3, partial(Work.edit, chat=texts.CODE_EDIT), _EDITING, "cached", True
    ),
    # A long reply repeats itself, so drafting could hide a growing cost.
    "long-reply": Row(
        "Growth of a token's cost over ten times the usual reply",
        GROWTH,
        2,
        Work.long_reply,
        (Match(BARE), Match(BARE, ours=NO_DRAFTING)),
    ),
    "read": Row("Reading a fresh prompt", SPEED, 3, Work.read, prompt="fresh"),
    "follow-up": Row("First token of a follow-up", WAIT, 7, Work.follow_up, prompt="cached"),
    "regenerate": Row("First token of a regenerate", WAIT, 9, Work.regenerate, prompt="cached"),
    "restart": Row("First token after a restart, from when it is ready", WAIT, 2, Work.restart, _COMING_BACK),
    "switch": Row(
        "First token after a model switch, from when it is ready", WAIT, 2, Work.switch, _COMING_BACK
    ),
    "browser": Row(
        "Decode in the browser, in a chat of 200 messages",
        SPEED,
        3,
        Work.in_browser,
        (Match(API, 0.8, PAGE),),
    ),
}
