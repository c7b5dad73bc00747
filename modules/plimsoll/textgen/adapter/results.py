"""What a script's listener returns, on its way to Gradio."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_SHOW_FILES = ("audio", "image", "video", "file", "gallery", "downloadbutton")


def convert_each(result: Any, outputs: Sequence[Any], convert: Callable[[Any, Any], Any]) -> Any:
    """`convert` gets each output and its value, in whichever of Gradio's forms the result has them."""
    if isinstance(result, dict) and result and all(key in outputs for key in result):
        return {output: convert(output, value) for output, value in result.items()}
    if len(outputs) == 1:
        return convert(outputs[0], result)
    if outputs and is_skip(result):
        return [convert(output, dict(result)) for output in outputs]
    if outputs and isinstance(result, tuple | list) and len(result) >= len(outputs):
        return [convert(output, value) for output, value in zip(outputs, result, strict=False)]
    return result  # if something is wrong with it, Gradio will say so


def is_update(value: Any) -> bool:
    return isinstance(value, dict) and value.get("__type__") == "update"


def is_skip(value: Any) -> bool:
    return is_update(value) and len(value) == 1


def with_files_cached(output: Any, value: Any, folder: Path) -> Any:
    """Gradio refuses files outside the working directory, where a script's folder was in textgen."""
    if output.get_block_name() not in _SHOW_FILES:
        return value
    if is_update(value) and "value" in value:
        return value | {"value": with_files_cached(output, value["value"], folder)}
    if type(value) in (list, tuple):
        return type(value)(with_files_cached(output, each, folder) for each in value)
    if isinstance(value, str | Path) and (path := Path(value)).is_relative_to(folder):
        is_own = path.resolve().is_relative_to(folder.resolve()) and path.is_file()
        return output.move_resource_to_block_cache(path) if is_own else value
    return value
