"""The fields in a YAML file, a JSON file or a PNG card. A file's content says which it is, not its name."""

import base64
import json
from typing import Any, ClassVar

import yaml

from plimsoll.characters.pictures import PNG_SIGNATURE, is_picture, png_texts
from plimsoll.core.careful_yaml import CarefulLoader
from plimsoll.core.errors import PlimsollError

MOST_BYTES = 32_000_000
_NO_CARD = (
    "It is a picture with no character card in it. Cards are PNG files, and a site or an image editor "
    "may have removed this one's data. Get the original file."
)


class _WordsAsWritten(CarefulLoader):
    """Otherwise a character called No or 007 would be read as false or 7."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [pair for pair in pairs if pair[0].endswith((":null", ":merge"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_fields(content: bytes) -> dict[str, Any]:
    if content.startswith(PNG_SIGNATURE):
        content = _card_in(content)
    elif is_picture(content):
        raise PlimsollError(_NO_CARD)
    try:
        fields = _parse(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError:
        raise PlimsollError("It is not YAML or JSON in UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise PlimsollError("It is nested too deeply to be a character.") from None
    if not isinstance(fields, dict):
        raise PlimsollError("It must hold fields such as `name` and `greeting`, in YAML or JSON.")
    return {str(key): value for key, value in fields.items()}


def _card_in(png: bytes) -> bytes:
    texts = png_texts(png)
    if not (encoded := texts.get("ccv3") or texts.get("chara")):
        raise PlimsollError(_NO_CARD)
    try:
        return base64.b64decode(encoded + "==")  # some writers leave the padding out
    except ValueError:
        raise PlimsollError("The card in this picture is damaged. Get the original file.") from None


def _parse(text: str) -> object:
    is_json = text.lstrip().startswith("{")
    try:
        # JSON first: YAML takes neither its tabs nor its escaped emoji.
        return json.loads(text, strict=False)
    except ValueError as error:
        json_problem = (
            f"line {error.lineno}: {error.msg}" if isinstance(error, json.JSONDecodeError) else error
        )
    try:
        return yaml.load(text, _WordsAsWritten)
    except (yaml.YAMLError, ValueError) as error:
        if is_json:
            raise PlimsollError(f"It is not valid JSON ({json_problem}). Mend that.") from None
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            raise PlimsollError(
                f"It is not valid YAML (line {error.problem_mark.line + 1}: {error.problem}). "
                "A value that starts with {{ or *, or has a colon in it, needs quotes."
            ) from None
        raise PlimsollError("It is not YAML, JSON or a PNG card.") from None
