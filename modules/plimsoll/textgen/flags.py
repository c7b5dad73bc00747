"""From the words of textgen's command line to ours."""

import argparse
import re

from plimsoll.core.errors import PlimsollError
from plimsoll.textgen.flag_table import REFUSED, RESPELT, SHARED, UNUSED, Values
from plimsoll.textgen.loader_names import our_loader

API_EXTENSIONS = frozenset({"openai", "api"})
_EVERY_LAYER = 1_000_000


class Translation:
    """Of one command line. It remembers what it has left out."""

    def __init__(self) -> None:
        self._left_out: dict[str, str] = {}  # why, by flag

    def words_for(self, flag: str, value: str | None, rest: list[str]) -> list[str] | None:
        """What stands for a flag that is not ours; None if it is not textgen's either.

        `value` is what followed its `=`. Values that follow as words are taken from `rest`.
        """
        whole = _completed(flag)
        if whole in REFUSED:
            raise PlimsollError(f"{whole} is refused: {REFUSED[whole]}")
        if whole in RESPELT and value is None:
            option, meant = RESPELT[whole]
            rest.append(f"--{option}={meant}")  # last, since --cpu wins over a count of layers
            return []
        if whole in UNUSED:
            given = _take(whole, UNUSED[whole].values, rest) if value is None else [value]
            if whole == "--compress-pos-emb" and stretches(given[0]):
                return ["--rope-scaling=linear"]
            self._left_out[whole] = UNUSED[whole].why
            return []
        if whole != flag:
            return [whole if value is None else f"{whole}={value}"]
        return None

    def finish(self, arguments: argparse.Namespace) -> None:
        """For the flags that are ours, but take other values in textgen."""
        if named := getattr(arguments, "loader", None):
            arguments.loader = our_loader(named)
            if arguments.loader is None:
                del arguments.loader
                self._left_out[f"--loader {named}"] = "the model's files decide"
        if "n_gpu_layers" in arguments:
            arguments.n_gpu_layers = our_layers(arguments.n_gpu_layers)
        if "api" in arguments and API_EXTENSIONS & set(arguments.extensions):
            arguments.api = True
            arguments.extensions = [name for name in arguments.extensions if name not in API_EXTENSIONS]

    def notices(self) -> list[str]:
        """One for all that were left out, or none."""
        by_reason: dict[str, list[str]] = {"": []}
        for flag, why in self._left_out.items():
            by_reason.setdefault(why, []).append(flag)
        groups = [", ".join(flags) + (why and f" ({why})") for why, flags in by_reason.items() if flags]
        return [f"These textgen flags have no effect here: {'; '.join(groups)}."] if groups else []


def our_layers(count: object) -> object:
    """Old command lines ask for every layer with a billion, which is more than our option takes."""
    is_huge = re.fullmatch(r"[1-9]\d{6,}", str(count))
    return str(_EVERY_LAYER) if is_huge else count


def stretches(compress_pos_emb: object) -> bool:
    """Our linear scaling works its factor out from the context's length."""
    try:
        return float(str(compress_pos_emb)) > 1
    except ValueError:
        return False


def _completed(flag: str) -> str:
    """textgen's flags are a closed list, so no later flag of ours can make a prefix ambiguous."""
    matches = [known for known in (*SHARED, *RESPELT, *REFUSED, *UNUSED) if known.startswith(flag)]
    return matches[0] if len(matches) == 1 else flag


def _take(flag: str, values: Values, rest: list[str]) -> list[str]:
    # As in argparse, a word with a space in it is a value, and so is a negative number.
    available = next((at for at, word in enumerate(rest) if re.fullmatch(r"--?[a-zA-Z]\S*", word)), len(rest))
    if flag == "--extra-flags" and rest:
        available = 1
    if values in (1, "+") and not available:
        raise PlimsollError(f"{flag} needs a value. It has no effect here, so you can leave it out.")
    count = available if values == "+" else min(available, 0 if values == 0 else 1)
    return [rest.pop(0) for _ in range(count)]
