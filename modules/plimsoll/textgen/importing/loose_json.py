"""Values of a log's JSON, which may be missing or of any kind."""

import json
from collections.abc import Mapping
from typing import Any

from plimsoll.core.text import whole_characters


def as_text(value: object) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return whole_characters(text)


def as_mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def as_mappings(value: object) -> list[Mapping[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
