"""Reading the rows of a text, JSON Lines or CSV file."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions
from plimsoll.prompts.chat import ChatMessage

JSON_LINES = (".jsonl", ".ndjson")
TABLES = (".csv", ".tsv")
_ROLES = ("system", "developer", "user", "assistant", "tool")


@dataclass(frozen=True)
class Row:
    line: int  # where it starts in the file
    prompt: str = ""
    messages: tuple[ChatMessage, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)  # all its columns or keys
    problem: str | None = None

    def sampling(self) -> dict[str, Any]:
        """Its fields that are named like sampling options."""
        named = {re.sub(r"[\s-]+", "_", name.strip().lower()): value for name, value in self.fields.items()}
        return {
            name: value
            for name, value in named.items()
            if SamplingOptions.knows(name) and value not in ("", None)
        }


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32, with or without a BOM
    except OSError as error:
        raise PlimsollError(f"Could not read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PlimsollError(f"{path.name} is not UTF-8 text (see line {line}). Save it as UTF-8.") from None
    return re.sub("\r\n?", "\n", text)


def parse_rows(text: str, name: str, column: str) -> list[Row]:
    """The ending of `name` tells the format. A bad row is returned with its problem."""
    suffix = Path(name).suffix.lower()
    # Not splitlines, which also splits at characters that may stand inside a line.
    lines = list(enumerate(text.removesuffix("\n").split("\n"), 1))
    if suffix == ".json":
        raise PlimsollError(f"{name} should be JSON Lines, one object on each line, and end in .jsonl.")
    if suffix in JSON_LINES:
        rows = [_json_row(number, line, column) for number, line in lines if line.strip()]
    elif suffix in TABLES:
        rows = list(_table_rows(text, name, column))
    else:
        rows = [Row(number, line) for number, line in lines] if text.strip() else []
    if not rows:
        raise PlimsollError(f"{name} has no prompts in it.")
    return rows


def _json_row(number: int, line: str, column: str) -> Row:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        return Row(number, problem=f"It is not valid JSON ({getattr(error, 'msg', 'too large')}).")
    if not isinstance(fields, dict):
        return Row(number, problem=f'It must be an object with "{column}" or "messages".')
    prompt, messages = fields.get(column), fields.get("messages")
    if (prompt is None) == (messages is None):
        return Row(number, fields=fields, problem=f'It must have either "{column}" or "messages".')
    if isinstance(prompt, str):
        return Row(number, prompt, fields=fields)
    if messages is None:
        return Row(number, fields=fields, problem=f'"{column}" must be a string.')
    if isinstance(messages, list) and messages and all(map(_is_message, messages)):
        return Row(number, messages=tuple(messages), fields=fields)
    return Row(
        number,
        fields=fields,
        problem=f'Each message needs a "content" text and a "role": {", ".join(_ROLES)}.',
    )


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and value.get("role") in _ROLES and isinstance(value.get("content"), str)


def _table_rows(text: str, name: str, column: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text).readlines()
    header_at, delimiter, header = _find_header(lines, name, column)
    prompt_at = [cell.strip().casefold() for cell in header].index(column.casefold())
    reader = csv.reader(lines[header_at + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = header_at + reader.line_num + 2
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            last = header_at + reader.line_num + 1
            if last > number:  # it has swallowed the rows after it
                raise PlimsollError(
                    f"{name} has a quotation mark that opens on line {number} and is not closed. Close it."
                ) from None
            yield Row(number, problem=f"Its quotation marks do not pair up ({error}).")
            continue
        fields = dict(zip(header, cells, strict=False))
        if any(cell.strip() for cell in cells[len(header) :]):
            problem = f"It has {len(cells)} cells, but the header has {len(header)}. Put the text in quotes."
            yield Row(number, fields=fields, problem=problem)
        elif any(cell.strip() for cell in cells):
            yield Row(number, cells[prompt_at] if prompt_at < len(cells) else "", fields=fields)


def _find_header(lines: list[str], name: str, column: str) -> tuple[int, str, list[str]]:
    """The first line that names the column, since a title may stand above it; its delimiter; its cells."""
    delimiters = "\t,;|" if name.lower().endswith(".tsv") else ",;\t|"
    for index, line in enumerate(lines[:20]):
        for delimiter in delimiters:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if column.casefold() in [cell.strip().casefold() for cell in cells]:
                return index, delimiter, _distinct(cells)
    first = lines[0].strip()[:80] if lines else ""
    raise PlimsollError(
        f"{name} has no column named “{column}”; its first line is “{first}”. "
        "Add a header line, or name the column with --column."
    )


def _distinct(names: list[str]) -> list[str]:
    return [f"{name}_{index + 1}" if name in names[:index] else name for index, name in enumerate(names)]
