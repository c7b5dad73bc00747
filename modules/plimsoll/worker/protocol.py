"""The messages between the app and a worker.

The app sends Load first. The worker answers with Stages, then Loaded or LoadFailed. After that each Generate
gets Reports with its id, the last of which holds a Done or a Failed. A Flush gets Flushing, then Flushed.
A Measure gets Measured.
"""

from dataclasses import dataclass, field
from pathlib import Path

from plimsoll.core.events import WorkerEvent
from plimsoll.core.extension_code import ExtensionCode
from plimsoll.core.hardware import Hardware
from plimsoll.core.model import ModelFacts
from plimsoll.core.picture import Picture
from plimsoll.core.reply_form import ReplyForm
from plimsoll.core.work import Stage
from plimsoll.loaders.heavy import LoadReport
from plimsoll.loaders.sight import Layout, Size
from plimsoll.options.load import LoadOptions
from plimsoll.options.sampling import SamplingOptions


@dataclass(frozen=True)
class Load:
    package: str  # the loader's
    facts: ModelFacts
    options: LoadOptions
    hardware: Hardware
    cache_folder: Path | None = None  # for what can be measured again
    draft: tuple[ModelFacts, LoadOptions] | None = None  # a draft model, for the same loader
    prompt_cache: Path | None = None  # the folder of the prefix cache's disk tier
    token_bytes: float = 0  # about what the state of one token takes
    window: int | None = None  # a sliding window, beyond which an export leaves tokens out
    spare_tokens: int | None = None  # of cache beyond the context's that there is memory for, if it is known


@dataclass(frozen=True)
class Survey:
    """Asks for the likeliest next tokens in place of a reply. They come as Done's logprobs."""

    count: int
    after_samplers: bool = False
    # If given, it follows these tokens instead, and reports each with `count` alternatives.
    along: tuple[int, ...] = ()


@dataclass(frozen=True)
class Processor:
    """An extension's logits processor."""

    code: ExtensionCode
    settings: str = "{}"  # JSON
    revision: int = 0  # when it changes, the extension's files are read again


@dataclass(frozen=True)
class Generate:
    id: int
    prompt: tuple[int, ...]
    sampling: SamplingOptions
    seed: int
    form: ReplyForm = field(default_factory=ReplyForm)
    survey: Survey | None = None
    owner: str | None = None  # whose state it is on disk; with None it never gets there
    processors: tuple[Processor, ...] = ()
    pictures: tuple[Picture, ...] = ()  # those whose cells are in the prompt


@dataclass(frozen=True)
class Measure:
    """Asks what a picture of this size becomes."""

    size: Size


@dataclass(frozen=True)
class Measured:
    size: Size
    layout: Layout | str  # or why there is none


@dataclass(frozen=True)
class Cancel:
    id: int


@dataclass(frozen=True)
class DropCaches:
    """Forget all that no running request needs."""


@dataclass(frozen=True)
class ReadAhead:
    """Bring this owner's state from the disk when there is nothing else to do."""

    owner: str


@dataclass(frozen=True)
class Flush:
    """Save what is worth saving, as the process is about to be ended."""


@dataclass(frozen=True)
class Flushing:
    pass


@dataclass(frozen=True)
class Flushed:
    pass


@dataclass(frozen=True)
class Loaded:
    report: LoadReport


@dataclass(frozen=True)
class LoadFailed:
    message: str


@dataclass(frozen=True)
class Report:
    id: int
    event: WorkerEvent


Command = Load | Generate | Cancel | DropCaches | ReadAhead | Flush | Measure
Answer = Stage | Loaded | LoadFailed | Report | Flushing | Flushed | Measured
