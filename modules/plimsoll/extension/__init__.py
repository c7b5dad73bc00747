"""Everything that an extension may import from Plimsoll. These names stay; the rest is private."""

from plimsoll.core.errors import PlimsollError as Problem
from plimsoll.extension.handle import Handle, Model, Stream
from plimsoll.extension.hooks import hook
from plimsoll.extension.logits import Tokenizer, Tokens
from plimsoll.extension.providers import Loader, Needs, Reader, Vocabulary, Worker
from plimsoll.extension.values import Changed, Context, Function, LogitsProcessor, Message, Setting, View

__all__ = [
    "Changed",
    "Context",
    "Function",
    "Handle",
    "Loader",
    "LogitsProcessor",
    "Message",
    "Model",
    "Needs",
    "Problem",
    "Reader",
    "Setting",
    "Stream",
    "Tokenizer",
    "Tokens",
    "View",
    "Vocabulary",
    "Worker",
    "hook",
]
