"""Jinja as chat templates expect it. Templates come from strangers, so this runs in a child process."""

import functools
import json
import os
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, NoReturn

import jinja2.exceptions
import jinja2.ext
import jinja2.nodes
import jinja2.parser
import jinja2.sandbox
import jinja2.utils

from plimsoll.prompts.outcome import Broken, Refused

_MOST_CHARACTERS = 32_000_000
_REASON_LENGTH = 300


class Sandbox:
    def __init__(self) -> None:
        self._compile = functools.lru_cache(maxsize=8)(_environment().from_string)

    def pid(self) -> int:
        return os.getpid()

    def render(self, source: str, variables: Mapping[str, Any]) -> str | Refused | Broken:
        try:
            template = self._compile(source)
        except Exception as error:
            return Broken(_describe(error))
        pieces, length = [], 0
        try:
            for piece in template.generate(variables):
                pieces.append(piece)
                length += len(piece)
                if length > _MOST_CHARACTERS:
                    return Broken(f"it wrote more than {_MOST_CHARACTERS:,} characters")
        except MemoryError:
            return Broken("it took too much memory")
        except Exception as error:
            return Refused(_describe(error))
        text = "".join(pieces)
        return text if text.strip() else Refused("it wrote nothing")


def _environment() -> jinja2.Environment:
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols, _GenerationBlock]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(
        raise_exception=_raise_exception,
        strftime_now=lambda pattern: datetime.now().strftime(pattern),
        dict=_DictMaker(),
        namespace=_make_namespace,
    )
    return environment


class _GenerationBlock(jinja2.ext.Extension):
    """`{% generation %}` marks the assistant's words for training. In a prompt it is just its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: jinja2.parser.Parser) -> jinja2.nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        # A call block, as in transformers, so that variables set inside it have the same scope.
        return jinja2.nodes.CallBlock(self.call_method("_body"), [], [], body, lineno=line)

    def _body(self, caller: Callable[[], str]) -> str:
        return caller()


class _DictMaker:
    """Stands in for the class, whose methods (`dict.update(message, ...)`) would get past the sandbox."""

    def __call__(self, /, *pairs: Any, **values: Any) -> dict[Any, Any]:
        return dict(*pairs, **values)

    def fromkeys(self, *arguments: Any) -> dict[Any, Any]:
        return dict.fromkeys(*arguments)


class _Namespace(jinja2.utils.Namespace):
    """Holds no names such as `__html__`, which Python and Jinja would call outside the sandbox's checks."""

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise jinja2.exceptions.SecurityError(f"a namespace cannot hold the name {name}")
        super().__setitem__(name, value)


def _make_namespace(*pairs: Any, **values: Any) -> _Namespace:
    namespace = _Namespace()
    for name, value in dict(*pairs, **values).items():
        namespace[name] = value
    return namespace


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own sorts keys and escapes for HTML, which no model was trained on."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _describe(error: Exception) -> str:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"line {error.lineno}: {error.message}"[:_REASON_LENGTH]
    return str(error)[:_REASON_LENGTH] or type(error).__name__
