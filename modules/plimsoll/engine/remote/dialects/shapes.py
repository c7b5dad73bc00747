"""A request and its answer, as they are for every kind of server."""

from dataclasses import dataclass
from typing import Any

from plimsoll.core.events import Progress, TokenLogprob
from plimsoll.core.reply_form import Grammar
from plimsoll.core.text import whole_characters
from plimsoll.engine.remote.transcript import Conversation
from plimsoll.options.sampling import SamplingOptions

Json = dict[str, Any]


@dataclass(frozen=True)
class Traits:
    """Of a model, as far as its server tells."""

    n_ctx: int | None = None
    sees: bool | None = None
    can_switch_thinking: bool = False
    shares_context: bool = False  # its requests fail if together they outgrow it
    size_bytes: int = 0


@dataclass(frozen=True)
class Asked:
    model: str
    traits: Traits
    n_ctx: int
    prompt: Conversation | str
    prompt_tokens: int  # by estimate
    sampling: SamplingOptions
    seed: int
    grammar: Grammar | None


@dataclass(frozen=True)
class Chunk:
    text: str = ""
    reasoning: str = ""
    logprobs: tuple[TokenLogprob, ...] = ()
    finish: str = ""
    progress: Progress | None = None
    prompt_tokens: int = 0
    cached_tokens: int = 0
    reply_tokens: int = 0
    notices: tuple[str, ...] = ()


def within(value: Any, *path: str | int) -> Any:
    """None where a server has left something out, or given it another shape."""
    for step in path:
        try:
            value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return None
    return value


def count_in(value: Any, *path: str | int) -> int:
    found = within(value, *path)
    return found if type(found) is int and found > 0 else 0


def text_in(value: Any, *path: str | int) -> str:
    found = within(value, *path)
    return whole_characters(found) if isinstance(found, str) else ""


def list_in(value: Any, *path: str | int) -> list[Any]:
    found = within(value, *path)
    return found if isinstance(found, list) else []
