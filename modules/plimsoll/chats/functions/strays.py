"""Calls of functions that do not exist. The reply's parser leaves those in the text."""

from plimsoll.prompts.calls.call_format import CallFormat
from plimsoll.prompts.calls.described import DESCRIBED
from plimsoll.prompts.calls.families import GEMMA, GLM, LLAMA, MISTRAL, MISTRAL_LIST, QWEN_CODER
from plimsoll.prompts.calls.tools import NAME, Tool
from plimsoll.prompts.collector import Collector
from plimsoll.prompts.pieces import Call, join_pieces
from plimsoll.prompts.scanner import Scanner

_MARKED = (DESCRIBED, QWEN_CODER, GLM, LLAMA, MISTRAL, MISTRAL_LIST, GEMMA)  # the first also reads Hermes'


class _AnyTool(dict[str, Tool]):
    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(NAME.fullmatch(name))

    def __missing__(self, name: str) -> Tool:
        return Tool(name, "", {"type": "object", "properties": {}})


def take_strays(text: str) -> tuple[str, tuple[Call, ...]]:
    """The text without the calls that it ends with, and those. One in the middle is only being quoted."""
    for call_format in _MARKED:
        for trigger in filter(None, call_format.triggers):
            calls: tuple[Call, ...] = ()
            while (start := text.rfind(trigger)) >= 0 and (last := _read(text[start:], call_format)):
                text, calls = text[:start], last + calls
            if calls:
                return text, calls
    return text, ()


def _read(text: str, call_format: CallFormat) -> tuple[Call, ...]:
    scanner, found = Scanner(), Collector()
    scanner.text, scanner.ended = text, True
    try:
        next(call_format.read(scanner, found, _AnyTool()))  # with all of the text there, it never waits
    except StopIteration as end:
        if end.value and not text[scanner.position :].strip():
            found.keep_calls()
    return join_pieces(found.take()).calls
