"""Readers, workers and loaders. Their code runs in a process of its own, so it is named and not passed.

A target is "module:name"; the module is in the extension's folder, or installed. Settings hold JSON's types.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Reader:
    """`target(settings, name, data)` turns a file's bytes into a text, or yields a text for each page."""

    endings: Sequence[str]  # such as ".epub"
    target: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Worker:
    """A model of any kind. `target(settings)` loads it, and gives the object that `Handle.call` reaches."""

    name: str
    target: str
    memory: int  # bytes at its peak, with its libraries
    settings: Mapping[str, Any] = field(default_factory=dict)
    idle_minutes: float = 0  # it leaves after so long without a call; 0 leaves that to --idle-timeout


@dataclass(frozen=True)
class Needs:
    """What a language model takes."""

    memory: int  # bytes at its peak, with its libraries and without its cache
    per_token: int = 0  # bytes of cache
    context: int | None = None  # the most tokens in one sequence


@dataclass(frozen=True)
class Vocabulary:
    pieces: Sequence[bytes]  # by id: what each token adds in the middle of a text, or a control token's name
    encode: Callable[[str], Sequence[int]]  # adds no start token; control tokens' names become their ids
    end_ids: Collection[int]  # they end a reply
    control_ids: Collection[int] = ()  # beside the start and end tokens, those that never show in a reply
    start_id: int | None = None  # goes before a raw text
    chat_template: str | None = None


@dataclass(frozen=True)
class Loader:
    """A way to run language models.

    `vocabulary(settings, path)` gives a Vocabulary. `model(settings, path, options)` gives a function
    `(tokens, start, cache)` that returns the logits after the last of `tokens`. `cache` is that sequence's
    own dictionary: what earlier calls left in it holds for `tokens[:start]`, and no further.
    """

    name: str  # for --loader
    needs: Callable[[Path], Needs | None]  # runs in the app; None for a model that it does not read
    vocabulary: str
    model: str
    endings: Sequence[str] = ()  # of files to list as models, beside those that Plimsoll knows
    settings: Mapping[str, Any] = field(default_factory=dict)
