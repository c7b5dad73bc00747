"""A row's result, and its form in the output file."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from plimsoll.batches.rows import JSON_LINES, TABLES, Row

_LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_COLUMNS = ("text", "finish_reason", "error")


@dataclass(frozen=True)
class Result:
    text: str = ""
    token_ids: list[int] = field(default_factory=list)
    finish_reason: Literal["stop", "length", "error"] = "stop"
    error: str | None = None
    logprobs: list[float] | None = None


class OutputFormat:
    """By the output's ending. JSON Lines and tables repeat the input's fields, to match rows by."""

    def __init__(self, output: Path, rows: Sequence[Row]) -> None:
        self._suffix = output.suffix.lower()
        self._names = list(dict.fromkeys(name for row in rows for name in _inputs(row)))

    def header(self) -> str:
        # Spreadsheets take a file without a BOM for a legacy encoding.
        return "\ufeff" + self._cells([*self._names, *_COLUMNS]) if self._suffix in TABLES else ""

    def line(self, row: Row, result: Result) -> str:
        if self._suffix in JSON_LINES:
            values = {name: value for name, value in asdict(result).items() if value is not None}
            text = json.dumps(_inputs(row) | values, ensure_ascii=False)
            return _LINE_BREAK.sub(lambda found: json.dumps(found[0])[1:-1], text) + "\n"
        if self._suffix in TABLES:
            inputs = _inputs(row)
            return self._cells([*map(inputs.get, self._names), *(getattr(result, name) for name in _COLUMNS)])
        return _LINE_BREAK.sub(r"\\n", result.text) + "\n"

    def _cells(self, values: list[Any]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter="\t" if self._suffix == ".tsv" else ",").writerow(
            json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
            for value in values
        )
        return line.getvalue()


def _inputs(row: Row) -> dict[str, Any]:
    fields = row.fields or {"prompt": row.prompt}
    return {f"input_{name}" if name in Result.__dataclass_fields__ else name: fields[name] for name in fields}
