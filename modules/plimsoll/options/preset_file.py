"""A preset's file: ours, which is also textgen's YAML, and textgen's older `.txt`."""

import ast
import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import yaml

from plimsoll.core.errors import PlimsollError
from plimsoll.options.sampling import SamplingOptions
from plimsoll.options.settings import read_yaml_mapping

SUFFIXES = (".yaml", ".yml", ".txt")
# These suit one task or one model, so a preset neither resets nor saves them. Its file may still name one.
REPLY_OPTIONS = frozenset(
    {"max_new_tokens", "min_length", "ban_eos_token", "seed", "stop", "logprobs"}
    | {"logit_bias", "custom_token_bans", "json_schema", "regex", "grammar"}
)
# The two whose default is not "off".
_OFF: Final[Mapping[str, Any]] = {"temperature": 1.0, "top_p": 1.0}
_LARGEST_FILE = 1024**2


@dataclass(frozen=True)
class Preset:
    name: str
    path: Path
    values: Mapping[str, Any]  # every sampler, those that the file leaves out being off
    description: str = ""  # the comment on its first line
    ignored: tuple[str, ...] = ()  # keys that are not options

    @property
    def notice(self) -> str | None:
        if not self.ignored:
            return None
        return f"Plimsoll has no option {', '.join(self.ignored)}, so that is left out of {self.path}."


def samplers_of(options: SamplingOptions) -> dict[str, Any]:
    """The part of the options that a preset stands for."""
    return options.model_dump(mode="json", exclude=set(REPLY_OPTIONS))


def read_preset(name: str, path: Path) -> Preset:
    """A failure's message names the file."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            raise PlimsollError(f"{path} is not a preset, which is a small text file.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise PlimsollError(f"Could not read {path}: {error.strerror}.") from None
    found = _assignments(text, path) if path.suffix.lower() == ".txt" else read_yaml_mapping(path)
    if not text.strip():
        raise PlimsollError(f"{path} is empty. A preset with every sampler off holds `{{}}`.")
    written = {key.strip().lower().replace("-", "_"): value for key, value in found.items()}
    written = _without_retired_keys(written)
    known = {key: value for key, value in written.items() if SamplingOptions.knows(key)}
    if written and not known:
        raise PlimsollError(f"{path} sets no sampling option: it has {', '.join(list(written)[:3])}.")
    try:
        options = SamplingOptions().updated(_OFF).updated(known)
    except PlimsollError as error:
        raise PlimsollError(f"In {path}, {error}") from None
    comment = re.match(r"#[ \t]*(.*)", text)
    return Preset(
        name,
        path,
        samplers_of(options) | options.given(),
        description=comment[1].strip()[:200] if comment else "",
        ignored=tuple(key for key in written if key not in known),
    )


def preset_text(options: SamplingOptions, earlier: Preset | None = None) -> str:
    """Only the samplers that are on, as textgen writes them, and what an earlier file had beside samplers."""
    off = samplers_of(SamplingOptions().updated(_OFF))
    values = {name: value for name, value in samplers_of(options).items() if value != off[name]}
    if earlier:
        values |= options.model_dump(mode="json", include=set(REPLY_OPTIONS & earlier.values.keys()))
    comment = f"# {earlier.description}\n" if earlier and earlier.description else ""
    return comment + yaml.safe_dump(values, allow_unicode=True, sort_keys=False)


def _assignments(text: str, path: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, word in re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=(.*)$", text):
        values[key] = word = word.strip().removesuffix(",")
        # Literals only, where textgen ran them as code. Anything else is refused by its option.
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            values[key] = ast.literal_eval(word)
    values.pop("tokens", None)
    if not any(map(SamplingOptions.knows, values)):
        raise PlimsollError(f"{path} must hold lines of the form `temperature=0.7`, in UTF-8.")
    return {"top_k": 50} | values  # what a missing one meant in this form


def _without_retired_keys(values: dict[str, Any]) -> dict[str, Any]:
    """For some days textgen had two other ways to write a dynamic temperature."""
    temperature = values.get("temperature", 1)
    if not isinstance(temperature, int | float):
        return values
    if "dynamic_temperature_low" in values:
        values |= {"dynatemp_low": values.pop("dynamic_temperature_low"), "dynatemp_high": temperature}
    if isinstance(values.get("dynatemp"), int | float) and (span := values.pop("dynatemp")):
        low, high = max(0, temperature - span), temperature + span
        values |= {"dynamic_temperature": True, "dynatemp_low": low, "dynatemp_high": high}
    return values
